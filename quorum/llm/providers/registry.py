"""The registry of providers, and the look-up of their keys and addresses. It imports no SDK."""

import os
import re
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from quorum.config.judge import Endpoint, JudgeConfig
from quorum.config.model_ids import ModelId
from quorum.core.errors import QuorumError, invalid
from quorum.core.proxies import check_proxies
from quorum.core.registry import Registry, imported
from quorum.llm.naming import setting, title
from quorum.llm.providers.base import BatchProvider
from quorum.llm.providers.clouds import Aws, Azure, Cloud, GoogleCloud
from quorum.llm.providers.masking import MaskedProvider

E = TypeVar("E", bound=Endpoint)
_OPENAI_REGION = re.compile(r"https://([a-z]{2})\.api\.openai\.com(/|$)")


@dataclass(frozen=True, slots=True)
class BatchLimits:
    """The most that one batch may hold. `bytes` counts its requests as ASCII-escaped JSON."""

    requests: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Registration:
    """A provider's class and defaults. An entry point in `quorum.providers` names one."""

    # "module:Class", imported on first use.
    target: str
    # None: the user must give `base_url`.
    url: str | None = None
    url_env: str | None = None
    # The first of these that is set holds the key. Empty: no key is needed.
    key_envs: tuple[str, ...] = ()
    # The provider's id in genai-prices.
    price_id: str | None = None
    # None: it has no batch API.
    batch: BatchLimits | None = None
    # False: the model runs inside the job, so it has no address and no key.
    is_remote: bool = True
    # For a provider in the user's cloud account, which gives the address and may need no key.
    cloud: Cloud | None = None
    # A second variable for the address, which holds where `url_env` is not set.
    other_url_env: str | None = None
    # What it takes of a candidate's sampling, beside temperature, top_p and max_tokens.
    sampling: tuple[str, ...] = ()


# Batch sizes leave a fifth of each provider's limit for the envelope around a request.
_BUILT_IN = {
    "anthropic": Registration(
        "quorum.llm.providers.anthropic:Anthropic",
        url="https://api.anthropic.com",
        url_env="ANTHROPIC_BASE_URL",
        key_envs=("ANTHROPIC_API_KEY",),
        sampling=("top_k", "stop"),
        price_id="anthropic",
        batch=BatchLimits(requests=100_000, bytes=200_000_000),
    ),
    "gemini": Registration(
        "quorum.llm.providers.gemini:Gemini",
        url="https://generativelanguage.googleapis.com",
        url_env="GOOGLE_GEMINI_BASE_URL",
        key_envs=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        sampling=("top_k", "stop"),
        price_id="google",
        batch=BatchLimits(requests=10_000, bytes=16_000_000),
    ),
    "openai": Registration(
        "quorum.llm.providers.openai:OpenAI",
        url="https://api.openai.com/v1",
        url_env="OPENAI_BASE_URL",
        key_envs=("OPENAI_API_KEY",),
        sampling=("stop",),
        price_id="openai",
        batch=BatchLimits(requests=50_000, bytes=160_000_000),
    ),
    "local": Registration(
        "quorum.llm.providers.local:Local",
        sampling=("top_k", "min_p", "repetition_penalty", "stop"),
    ),
    "engine": Registration("quorum.execution.engine_judge:StandaloneProvider", is_remote=False),
    "azure_openai": Registration(
        "quorum.llm.providers.azure:AzureOpenAI",
        url_env="AZURE_OPENAI_ENDPOINT",
        key_envs=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        sampling=("stop",),
        price_id="azure",
        cloud=Azure(),
    ),
    "bedrock": Registration(
        "quorum.llm.providers.bedrock:Bedrock",
        url_env="ANTHROPIC_BEDROCK_BASE_URL",
        other_url_env="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        key_envs=("AWS_BEARER_TOKEN_BEDROCK",),
        sampling=("top_k", "stop"),
        price_id="aws",
        cloud=Aws(),
    ),
    "vertex": Registration(
        "quorum.llm.providers.vertex:vertex",
        url_env="GOOGLE_VERTEX_BASE_URL",
        other_url_env="ANTHROPIC_VERTEX_BASE_URL",
        sampling=("top_k", "stop"),
        price_id="google",
        cloud=GoogleCloud(),
    ),
}
PROVIDERS = Registry[Registration]("provider", "quorum.providers", _BUILT_IN)


def registration(provider: str) -> Registration:
    entry = PROVIDERS.find(provider)
    if not isinstance(entry, Registration):
        raise QuorumError(
            f"The entry point of the provider {provider} names {type(entry).__name__}. "
            "Point it at a Registration."
        )
    return entry


def require_batch_api(judge: JudgeConfig) -> None:
    """Refuses `batch=true` for a provider that takes no batches."""
    if judge.batch and not registration(judge.provider).batch:
        raise QuorumError(
            f"The provider {judge.provider} has no batch API. Set judge.{judge.name}.batch=false."
        )


def with_environment(endpoint: E) -> E:
    """The endpoint with the address and the key's variable that this process would use.

    Actors on a cluster do not inherit the environment, so they are given this and the key.
    """
    entry = registration(endpoint.provider)
    if not entry.is_remote:
        return endpoint
    endpoint = endpoint.model_copy(update={"base_url": endpoint.base_url or usual_url(endpoint)})
    if entry.cloud:
        endpoint = entry.cloud.located(endpoint)
    if endpoint.base_url is None:
        raise QuorumError(
            f"{title(endpoint)} needs the address of its server. "
            f"Set {setting(endpoint, 'base_url')}, for example to http://localhost:8000/v1."
        )
    variable = endpoint.api_key_env
    if variable is None and entry.key_envs and (entry.cloud or is_own_address(endpoint)):
        # A cloud has other credentials where no key is set.
        usual = None if entry.cloud else entry.key_envs[0]
        variable = next(filter(os.environ.get, entry.key_envs), usual)
    return endpoint.model_copy(update={"api_key_env": variable})


def is_own_address(endpoint: Endpoint) -> bool:
    """Whether the provider's key may go there.

    Only the judge of the provider's own name takes it to another address, such as a proxy.
    """
    return (
        getattr(endpoint, "name", None) == endpoint.provider
        or endpoint.base_url in (usual_url(endpoint), registration(endpoint.provider).url)
        or (endpoint.provider == "openai" and bool(openai_region(endpoint.base_url)))
    )


def other_address(endpoint: Endpoint) -> str | None:
    """Where calls go, unless that is the provider's own API. It looks for no credentials."""
    url = endpoint.base_url or usual_url(endpoint)
    is_regional = endpoint.provider == "openai" and openai_region(url)
    return None if is_regional or url == registration(endpoint.provider).url else url


def is_dated_at_maker(endpoint: Endpoint) -> bool:
    """Whether it is a snapshot on its maker's own API, which does not change."""
    entry, model = registration(endpoint.provider), ModelId.of(endpoint.provider, endpoint.model)
    is_maker = entry.price_id == model.maker and not (entry.cloud or other_address(endpoint))
    return model.is_dated and is_maker


def openai_region(url: str | None) -> str | None:
    """The region of one of OpenAI's addresses for data residency, such as "eu"."""
    match = _OPENAI_REGION.match(url or "")
    return match[1] if match else None


def api_key_for(endpoint: Endpoint) -> str | None:
    """None where no key is to be sent. Raises if a call could not even be attempted."""
    endpoint = with_environment(endpoint)
    check_proxies()
    variable = endpoint.api_key_env
    if variable is None:
        if cloud := registration(endpoint.provider).cloud:
            cloud.credentials(endpoint)
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise QuorumError(
            f"{title(endpoint)} needs an API key, and {variable} is not set. "
            f"Run `export {variable}=...` first."
        )
    if not (key.isascii() and key.isprintable()):
        raise QuorumError(f"{variable} holds a character that no API key has. Copy the key again.")
    return key


def build_provider(endpoint: Endpoint, api_key: str | None) -> BatchProvider:
    """Its `submit` and `collect` work only where the registration has a `batch`."""
    provider_class = imported(
        registration(endpoint.provider).target, f"The provider {endpoint.provider}"
    )
    return MaskedProvider(provider_class(with_environment(endpoint), api_key), api_key)


def usual_url(endpoint: Endpoint) -> str | None:
    """The address that holds where `base_url` is not set."""
    entry = registration(endpoint.provider)
    variables = filter(None, (entry.url_env, entry.other_url_env))
    if not (variable := next((v for v in variables if os.environ.get(v, "").strip()), None)):
        return entry.url
    url = os.environ[variable]
    try:
        return Endpoint(provider=endpoint.provider, model=endpoint.model, base_url=url).base_url
    except ValidationError as error:
        problem = invalid(variable, error)
    # Pydantic's error quotes the URL, so it must not be chained.
    raise problem
