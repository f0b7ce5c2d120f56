"""Sends a request through the rate limiter and the budget, retries it, and records each attempt."""

import asyncio
import logging
import math
import random
from collections.abc import Collection, Hashable
from dataclasses import dataclass

from quorum.llm.breaker import CircuitBreaker, Rejections
from quorum.llm.limiter import Limiter, Slot
from quorum.llm.metering import Meter, Reader
from quorum.llm.providers.base import Fault, Provider, Reply, Request
from quorum.llm.tokens import typical_input
from quorum.records.calls import Hold
from quorum.records.judgments import Missing, Stopped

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


class Sender:
    """Sends an endpoint's requests until it is stopped: a Caller at once, a Batcher in batches."""

    def __init__(self, meter: Meter, has_stored_answers: bool) -> None:
        self._meter = meter
        self._name = meter.name
        self._pack = getattr(meter.endpoint, "pack", 1)
        self.rejections = Rejections(self._pack, has_stored_answers)
        self.stopped: Stopped | None = None

    def stop(self, reason: str) -> None:
        """Calls in flight finish; every other request returns Stopped."""
        self.stopped = self.stopped or Stopped(reason)

    def _stop_if_store_failed(self) -> None:
        """Nothing is paid for that could not be stored."""
        if error := self._meter.journal.error:
            self.stop(str(error))


class Caller(Sender):
    """Build it inside a running event loop. It never raises for a provider's fault."""

    def __init__(
        self,
        meter: Meter,
        provider: Provider,
        limiter: Limiter | None = None,
        has_stored_answers: bool = False,
    ) -> None:
        super().__init__(meter, has_stored_answers)
        self._provider = provider
        self._limiter = limiter or Limiter()
        self._limiter.configure(meter.endpoint)
        self._breaker = CircuitBreaker(self._pack)
        self._has_warned = False
        # The requests that may yet succeed, and those of them that are with the provider.
        self._open = self._sending = 0
        # Set when a request succeeds, none is left open, or the caller stops.
        self._changed = asyncio.Event()
        self._time = asyncio.get_running_loop().time
        self._waits: set[asyncio.Timeout] = set()

    def stop(self, reason: str) -> None:
        if self.stopped is None:
            super().stop(reason)
            for wait in self._waits:
                wait.reschedule(-math.inf)
            self._notify()

    async def call(
        self,
        request: Request,
        items: Collection[Hashable] = (),
        attempts: Attempts | None = None,
        read: Reader | None = None,
    ) -> Reply | Missing | Stopped:
        """The reply, or Missing as "too_long", "rejected", "transport" or "rate_limited".

        `items` identify what the request is about. A request about several is Missing after one
        or two transport faults, so that it can be split and its parts sent with `attempts`.
        """
        self._open += 1
        try:
            result = await self._retried(
                request, items or (object(),), attempts or Attempts(), read
            )
        finally:
            self._open -= 1
            if not self._open:
                self._notify()
        return await self._rejected(result, items) if isinstance(result, Fault) else result

    async def _rejected(self, fault: Fault, items: Collection[Hashable]) -> Missing | Stopped:
        """An item is missing only once the other requests have shown that it alone is to blame."""
        if len(items) <= 1:
            rejected_at = self._time()
            while self._open and not self.stopped and self._breaker.last_good_start < rejected_at:
                await self._changed.wait()
            if not self.rejections.is_proven:
                self.stop(f"{self._name}: {fault.message}")
            if not (self.stopped or self._has_warned):
                self._has_warned = True
                log.warning("%s leaves out an item: %s", self._name, fault.message)
        return self.stopped or Missing("rejected")

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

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
                call = self._meter.record(hold, outcome, len(items), attempts.calls, seconds, read)
            attempts.calls += 1
            self._observe(result, items, attempts, started)
        finally:
            self._limiter.release(slot, result)
        if hold.usd:
            await self._meter.settle([call])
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
        self._stop_if_store_failed()
        if self._meter.budget and hold.usd and not self.stopped:
            if isinstance(granted := await self._meter.reserve([hold]), Stopped):
                return granted
            await self._limiter.unpaused()
            if self.stopped:
                await self._meter.release([hold])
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
        """Tells the breakers of a result, and pauses or stops as they then advise."""
        breaker, now = self._breaker, self._time()
        if isinstance(result, Reply):
            breaker.succeeded(started, now)
            self.rejections.succeeded()
            self._notify()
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
