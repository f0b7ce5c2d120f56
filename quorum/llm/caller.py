"""Sends a request through the rate limiter and the budget, retries it, and records each attempt."""

import asyncio
import logging
import math
import random
from collections.abc import Collection, Hashable
from dataclasses import dataclass

from quorum.config.judge import Endpoint
from quorum.llm.breaker import CircuitBreaker, Rejections
from quorum.llm.budget import Budget
from quorum.llm.limiter import Limiter, Slot
from quorum.llm.metering import Meter, Reader
from quorum.llm.providers.base import Fault, Provider, Reply, Request
from quorum.llm.tokens import typical_input
from quorum.records.calls import Hold
from quorum.records.judgments import Missing, Stopped
from quorum.store import Writer

log = logging.getLogger(__name__)

# A request is given up after this many failures while other requests were succeeding.
_MOST_FAILURES = 8
_MOST_THROTTLES = 30
_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 3.0
_INTERRUPTED = Fault("dropped", "the run ended before the reply came")


@dataclass(slots=True)
class Attempts:
    """What has happened to a request so far. The parts of a split request each get a copy."""

    calls: int = 0
    # Transport failures: when the first came, and how many look like the request's own fault.
    first_failure: float = math.inf
    strikes: int = 0


class Caller:
    """Build it inside a running event loop. It never raises for a provider's fault."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        provider: Provider,
        writer: Writer | None = None,
        budget: Budget | None = None,
        limiter: Limiter | None = None,
        has_stored_answers: bool = False,
    ) -> None:
        self._name = name
        self._provider = provider
        self._writer = writer
        self._budget = budget
        self._meter = Meter(name, endpoint)
        self._limiter = limiter or Limiter()
        self._limiter.configure(endpoint)
        pack = getattr(endpoint, "pack", 1)
        self._breaker = CircuitBreaker(pack)
        self.rejections = Rejections(pack, has_stored_answers)
        self._has_warned = False
        # Requests that may yet succeed, those of them on the wire, and the wait for their news.
        self._open = self._sending = 0
        self._news = asyncio.Event()
        self._time = asyncio.get_running_loop().time
        self._waits: set[asyncio.Timeout] = set()
        self.stopped: Stopped | None = None

    def stop(self, reason: str) -> None:
        """Calls in flight finish; every other request returns Stopped."""
        if self.stopped is None:
            self.stopped = Stopped(reason)
            for wait in self._waits:
                wait.reschedule(-math.inf)
            self._tell()

    async def call(
        self,
        request: Request,
        items: Collection[Hashable] = (),
        attempts: Attempts | None = None,
        read: Reader | None = None,
    ) -> Reply | Missing | Stopped:
        """The reply, whatever its `stop`; or Missing as too_long, rejected, transport or
        rate_limited.

        `items` identify what the request is about. With several, a transport fault is
        Missing after a try or two, so that the request can be split and its parts sent with
        `attempts`.
        """
        self._open += 1
        try:
            result = await self._retried(
                request, items or (object(),), attempts or Attempts(), read
            )
        finally:
            self._open -= 1
            if not self._open:
                self._tell()
        return await self._rejected(result, items) if isinstance(result, Fault) else result

    async def _rejected(self, fault: Fault, items: Collection[Hashable]) -> Missing | Stopped:
        """An item is missing only once the other requests have shown that it alone is to blame."""
        if len(items) <= 1:
            rejected_at = self._time()
            while self._open and not self.stopped and self._breaker.last_good_start < rejected_at:
                await self._news.wait()
            if not self.rejections.is_proven:
                self.stop(f"{self._name}: {fault.message}")
            if not (self.stopped or self._has_warned):
                self._has_warned = True
                log.warning("%s leaves out an item: %s", self._name, fault.message)
        return self.stopped or Missing("rejected")

    def _tell(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def _retried(
        self,
        request: Request,
        items: Collection[Hashable],
        attempts: Attempts,
        read: Reader | None,
    ) -> Reply | Fault | Missing | Stopped:
        """A Fault is a fatal one that this request alone may have caused."""
        failures = throttles = 0
        while throttles < _MOST_THROTTLES:
            result = await self._attempt(request, items, attempts, read)
            if not isinstance(result, Fault):
                return result
            if result.kind == "too_long":
                return Missing("too_long")
            if self.stopped:
                return self.stopped
            if result.kind == "fatal":
                return result
            if result.kind == "rate_limit":
                throttles += 1
                continue
            failures += 1
            if len(items) == 1 and attempts.strikes >= _MOST_FAILURES:
                return Missing("transport")
            await self._back_off(attempts, result)
            suspicious = failures > 1 or attempts.strikes or self._breaker.is_failing
            if len(items) > 1 and suspicious and result.kind != "unreachable":
                return Missing("transport")
        return Missing("rate_limited")

    async def _attempt(
        self,
        request: Request,
        items: Collection[Hashable],
        attempts: Attempts,
        read: Reader | None,
    ) -> Reply | Fault | Missing | Stopped:
        slot = await self._slot(
            typical_input(request) + request.max_tokens // 4, attempts.calls > 0
        )
        if isinstance(slot, Stopped):
            return slot
        result: Reply | Fault | None = None
        try:
            if self._breaker.failed_items.issuperset(items):
                return Missing("transport")
            hold = self._meter.hold(request)
            if refusal := await self._reserve(hold):
                return refusal
            started = self._time()
            try:
                result = self._meter.checked(hold, await self._send(request))
            finally:
                outcome = result or _INTERRUPTED
                seconds = self._time() - started
                call = self._meter.call(hold, outcome, len(items), attempts.calls, seconds, read)
                if self._writer:
                    self._writer.add([call])
            attempts.calls += 1
            self._observe(result, items, attempts, started)
        finally:
            self._limiter.release(slot, result)
        if self._budget and hold.usd:
            await self._budget.settle({hold.key: (call.usd or 0) + call.held_usd})
        return result

    async def _slot(self, tokens: int, repeat: bool) -> Slot | Stopped:
        if self.stopped:
            return self.stopped
        try:
            # `stop` ends the wait through this, however long the queue or the pause.
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                return await self._limiter.acquire(tokens, repeat)
        except TimeoutError:
            assert self.stopped
            return self.stopped
        finally:
            self._waits.discard(wait)

    async def _reserve(self, hold: Hold) -> Stopped | None:
        if self._writer and self._writer.error:
            self.stop(str(self._writer.error))
        if self._budget and hold.usd and not self.stopped:
            granted = await self._budget.reserve([hold])
            if isinstance(granted, Stopped):
                return granted
            await self._limiter.unpaused()
            if self.stopped:
                await self._budget.settle({hold.key: None})
        return self.stopped

    async def _send(self, request: Request) -> Reply | Fault:
        self._sending += 1
        try:
            return await self._provider.send(request)
        finally:
            self._sending -= 1

    def _observe(
        self,
        result: Reply | Fault,
        items: Collection[Hashable],
        attempts: Attempts,
        started: float,
    ) -> None:
        breaker, now = self._breaker, self._time()
        if isinstance(result, Reply):
            breaker.succeeded(started, now)
            self.rejections.succeeded()
            self._tell()
            return
        if result.kind == "fatal":
            if self.rejections.is_conclusive(result, items, alone=not self._sending):
                self.stop(f"{self._name}: {result.message}")
            elif self.rejections.is_in_doubt:
                # Rejections come back sooner than answers, so only a call by itself is a fair test.
                self._limiter.probe_after(0)
        elif result.kind == "rate_limit":
            breaker.throttled(result.retry_after or 0, now)
        elif result.kind != "too_long":
            # Only a success since this request first failed shifts the blame to the request.
            blameless = breaker.is_open or result.kind == "unreachable"
            if breaker.last_good_start > attempts.first_failure and not blameless:
                attempts.strikes += 1
            else:
                breaker.failed(items, result.kind != "unreachable", now)
            attempts.first_failure = min(attempts.first_failure, now)
            if breaker.is_open:
                self._limiter.probe_after(max(breaker.pause(now), _hint(result)))
        if breaker.is_down:
            self.stop(
                f"{self._name} keeps failing: {result.message.rstrip('.')}. "
                "Check the provider's status, its address and your limits, then run again."
            )

    async def _back_off(self, attempts: Attempts, fault: Fault) -> None:
        longest = min(_FIRST_BACKOFF * 2 ** min(attempts.calls - 1, 10), _LONGEST_BACKOFF)
        await asyncio.sleep(_hint(fault) + random.uniform(longest / 2, longest))


def _hint(fault: Fault) -> float:
    """The wait that a failing server asks for, unless that would stall the run."""
    return min(fault.retry_after or 0, 60)
