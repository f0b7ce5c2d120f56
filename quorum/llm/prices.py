"""Prices of calls in US dollars. An unknown price is None, never zero."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

from quorum.config.judge import Endpoint, JudgeConfig
from quorum.core.errors import QuorumError
from quorum.llm.providers.base import Usage
from quorum.llm.providers.clouds import REGIONAL_SURCHARGE, bedrock_geography
from quorum.llm.providers.registry import PROVIDERS, openai_region

_BATCH_SHARE = 0.5
_CACHE_WRITE_SURCHARGE = 1.25
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float
    cache_write: float


# Rates for prompts of more than so many tokens, the longest prompts first.
_Tiers = tuple[tuple[int, Rates], ...]

# Used until genai-prices lists the model.
_UNLISTED = {("anthropic", "claude-sonnet-5-6"): Rates(2, 10, cached=0.2, cache_write=2.5)}


class PriceList:
    """An endpoint's prices, looked up once a day. `batch`: those of its batch API."""

    def __init__(self, endpoint: Endpoint, batch: bool = False) -> None:
        self._tiers_on = lru_cache(maxsize=1)(partial(_tiers, endpoint))
        self._share = _BATCH_SHARE if batch else 1

    def rates(self, input_tokens: int = 0) -> Rates | None:
        """Today's rates for a prompt of this size, before any discount for batches."""
        tiers, surcharge = self._tiers_on(int(time.time() // _SECONDS_A_DAY))
        rate = next((rate for start, rate in tiers if input_tokens > start), None)
        return (
            Rates(*(usd * surcharge for usd in astuple(rate))) if rate and surcharge != 1 else rate
        )

    def cost(self, usage: Usage) -> float | None:
        if (rate := self.rates(usage.input_tokens)) is None:
            return None
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        microdollars = (
            fresh * rate.input
            + usage.cached_tokens * rate.cached
            + usage.cache_write_tokens * rate.cache_write
            + usage.output_tokens * rate.output
        )
        return microdollars / 1e6 * self._share


def _tiers(endpoint: Endpoint, day: int) -> tuple[_Tiers, float]:
    """The configured rates, else the seller's, else the maker's, and the region's surcharge."""
    if price := endpoint.price:
        # It says nothing of caching, so assume no discount and the usual surcharge.
        written = price.input * _CACHE_WRITE_SURCHARGE
        return ((-1, Rates(price.input, price.output, price.input, written)),), 1
    entry, model = PROVIDERS.get(endpoint.provider), endpoint.model_id
    if entry is None:
        return (), 1
    url = endpoint.base_url or os.environ.get(entry.url_env or "", "")
    seller = "openrouter" if urlsplit(url).hostname == "openrouter.ai" else entry.price_id
    name = endpoint.base_model or endpoint.model
    is_regional = openai_region(url) or bedrock_geography(name) not in (None, "global")
    surcharge = REGIONAL_SURCHARGE if is_regional else 1
    surcharge = entry.cloud.surcharge(endpoint) if entry.cloud else surcharge
    if seller and (tiers := _listed(seller, name, day)):
        # AWS lists its regional rates under ids of their own.
        return tiers, 1 if seller == "aws" else surcharge
    # A plug-in that names no price list may serve the maker's model at any price.
    is_reseller = seller or endpoint.provider == "local"
    return _listed(model.maker, model.plain, day) if model.maker and is_reseller else (), surcharge


def require_prices(endpoints: Mapping[str, Endpoint] | Iterable[JudgeConfig]) -> None:
    """Refuses a budget over judges, or hosted candidates by name, whose price is unknown."""
    named = (
        endpoints.items() if isinstance(endpoints, Mapping) else ((j.name, j) for j in endpoints)
    )
    for name, endpoint in named:
        if PriceList(endpoint).rates():
            continue
        fix = (
            f"Set judge.{name}.price.input=... and judge.{name}.price.output=..."
            if isinstance(endpoint, JudgeConfig)
            else "Add `price: {input: ..., output: ...}` to its endpoint"
        )
        raise QuorumError(
            f"budget_usd cannot be enforced, as the price of {endpoint.model} ({name}) is unknown. "
            f"{fix} (US dollars per million tokens; 0 for a free server), "
            "or for a deployment or an alias its base_model."
        )


@lru_cache(maxsize=256)
def _listed(price_id: str, model: str, day: int) -> _Tiers:
    """The model's rates in genai-prices, whose look-up is too slow to repeat for every call."""
    import genai_prices

    when = datetime.fromtimestamp(day * _SECONDS_A_DAY, UTC)
    try:
        listed = genai_prices.calc_price(
            genai_prices.Usage(), model, provider_id=price_id, genai_request_timestamp=when
        ).model_price
    except LookupError:
        return ((-1, rate),) if (rate := _UNLISTED.get((price_id, model.replace(".", "-")))) else ()
    units = ("input", "output", "cache_read", "cache_write")
    fresh, output, cached, written = (vars(listed).get(f"{unit}_mtok") for unit in units)
    if fresh is None or output is None:
        return ()
    prices = (fresh, output, cached or fresh, written or fresh)
    starts = {-1} | {tier.start for price in prices for tier in getattr(price, "tiers", ())}
    return tuple(
        (start, Rates(*(_above(price, start) for price in prices)))
        for start in sorted(starts, reverse=True)
    )


def _above(price: Any, tokens: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= tokens]
    return float(reached[-1] if reached else getattr(price, "base", price))
