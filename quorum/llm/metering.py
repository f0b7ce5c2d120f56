"""Pays for calls: holds the worst case before each is sent, and charges its usage afterwards."""

import logging
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from operator import attrgetter

from quorum.config.judge import Endpoint, JudgeConfig
from quorum.core.text import well_formed
from quorum.llm.budget import Budget
from quorum.llm.journal import Journal
from quorum.llm.prices import PriceList
from quorum.llm.providers.base import Fault, Reply, Request, Usage
from quorum.llm.tokens import least_input, least_tokens, worst_usage
from quorum.records.calls import Call, Hold
from quorum.records.judgments import Stopped

log = logging.getLogger(__name__)

# Takes a reply and the key of its Call. Returns what is wrong with the reply, if anything.
Reader = Callable[[Reply, str], str | None]

# More than any model's context.
_MOST_TOKENS = 20_000_000
_ABSURD = Fault("server", "The reply reports more tokens than any call can use.", answered=True)
_counts = attrgetter(*(field.name for field in fields(Usage)))


class Meter:
    """The accounts of one judge or hosted candidate. `batch`: its calls have the batch price."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        journal: Journal | None = None,
        budget: Budget | None = None,
        batch: bool = False,
    ) -> None:
        self.name = name
        self.endpoint = endpoint
        self.journal = journal or Journal(None)
        self.budget = budget
        self._batch = batch
        self._prices = PriceList(endpoint, batch)
        self._owner = endpoint.fingerprint if isinstance(endpoint, JudgeConfig) else name
        # Above 1 once a server has billed more than the worst case, as by ignoring the cap.
        self._overrun = 1.0
        # The factor that each hold was raised by since then, by its key.
        self._raised_by: dict[str, float] = {}
        self._has_warned = False

    def hold(self, request: Request) -> Hold:
        """A new call's key and worst case, which is 0 where the price is unknown."""
        key, usd = uuid.uuid4().hex, self._prices.cost(worst_usage(request))
        if self._overrun > 1:
            self._raised_by[key] = self._overrun
        return Hold(
            key=key,
            provider=self.name,
            owner=self._owner,
            usd=(usd or 0) * self._overrun,
            least_input_tokens=least_input(request),
        )

    async def reserve(self, holds: Sequence[Hold]) -> int | Stopped:
        """How many of these calls the budget allows now. It waits until the first one fits."""
        return await self.budget.reserve(holds) if self.budget else len(holds)

    async def settle(self, calls: Iterable[Call]) -> None:
        """Replaces the calls' holds with what they cost."""
        await self._settle({call.key: (call.usd or 0) + call.held_usd for call in calls})

    async def release(self, holds: Iterable[Hold]) -> None:
        """Frees the holds of calls that never went out."""
        await self._settle({hold.key: None for hold in holds})

    async def forfeit(self, holds: Iterable[Hold]) -> None:
        """Counts the holds as spent, as the calls' cost is not known."""
        await self._settle({hold.key: hold.usd for hold in holds})

    async def _settle(self, costs: dict[str, float | None]) -> None:
        if self.budget:
            await self.budget.settle(costs)

    def checked(self, hold: Hold, result: Reply | Fault) -> Reply | Fault:
        """The result, less its usage if that is implausible. Absurd usage makes it a fault."""
        if isinstance(result, Fault) or not result.billed:
            return result
        if (usage := result.usage) is not None:
            if not all(count <= _MOST_TOKENS for count in _counts(usage)):
                return _ABSURD
            if _is_credible(usage, hold, result):
                return result
        if hold.usd and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s sent a reply whose token counts are absent or cannot be true. "
                "Such calls count at their worst case.",
                self.name,
            )
        return replace(result, usage=None)

    def record(
        self,
        hold: Hold,
        result: Reply | Fault,
        n_items: int,
        retry: int,
        seconds: float,
        read: Reader | None = None,
    ) -> Call:
        """Prices a `checked` result, has `read` read it, and stores the call."""
        call = Call(
            key=hold.key,
            provider=self.name,
            model=self.endpoint.model,
            n_items=n_items,
            retry=retry,
            batch=self._batch,
            seconds=seconds,
        )
        if isinstance(result, Fault):
            call.usd = self._prices.cost(Usage())
            call.held_usd = hold.usd if result.may_be_billed else 0
            call.error = well_formed(f"{result.kind}: {result.message}")
        else:
            call.model_version = result.model_version
            call.raw_reply = well_formed(result.text or result.reasoning or "")
            call.error = read(result, call.key) if read else None
            self._charge(call, hold, result.usage)
        self.journal.add([call])
        return call

    def _charge(self, call: Call, hold: Hold, usage: Usage | None) -> None:
        if usage is None:
            call.held_usd = hold.usd
        usage = usage or Usage()
        call.input_tokens, call.cached_tokens = usage.input_tokens, usage.cached_tokens
        call.output_tokens, call.thinking_tokens = usage.output_tokens, usage.thinking_tokens
        call.usd = self._prices.cost(usage)
        worst_case = hold.usd / self._raised_by.pop(hold.key, 1)
        if call.usd and 0 < hold.usd < call.usd:
            self._overrun = max(self._overrun, 1.1 * call.usd / worst_case)


def _is_credible(usage: Usage, hold: Hold, reply: Reply) -> bool:
    """Whether the counts fit each other, and are enough for the text sent and received."""
    return (
        min(_counts(usage)) >= 0
        and usage.input_tokens >= max(hold.least_input_tokens, usage.cached_tokens, 1)
        and usage.output_tokens >= least_tokens(reply.text, reply.reasoning)
        and usage.output_tokens >= usage.thinking_tokens
        # A reply that ran into its cap has used some of it.
        and (usage.output_tokens > 0 or reply.stop != "truncated")
    )
