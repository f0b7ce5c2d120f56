"""The client-side rate limiter: configured limits, those in headers, and those found from 429s."""

import asyncio
import math
import random
from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass

from quorum.config.judge import Endpoint
from quorum.llm.providers.base import Fault, Reply

_LONGEST_BLIND_PAUSE = 30.0
_WIDEST_SPREAD = 0.02
_TIMER_RESOLUTION = 0.001
_FIRST_WINDOW = 12
_SLOW_SECONDS = 2.0
# Calls reach a server less evenly than they leave, so a stated limit is not used to the last call.
_STATED_SHARE = 0.99
_LATE_TIMER_SECONDS = 0.015


@dataclass(frozen=True, slots=True)
class Slot:
    """Permission to make one call now."""

    tokens: int
    started: float
    # What it is expected to take from a limit on output tokens.
    output_tokens: float = 0


_Queue = deque[tuple[asyncio.Future[Slot], int]]


class Limiter:
    """Concurrency, requests and tokens per minute. Calls start in the order in which they asked.

    One call goes out alone until one has succeeded, so a bad key or an empty account costs one.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._concurrency = math.inf
        # How many calls may be in flight now. It grows to `_concurrency` as calls succeed.
        self._window = 1.0
        # A call that was accepted before a run of 429s does not show that it is over.
        self._narrowed_at = -math.inf
        self._in_flight = 0
        self._tokens_in_flight = 0
        self._requests = _PerMinuteLimit()
        self._tokens = _PerMinuteLimit()
        self._output = _PerMinuteLimit()
        self._limits = self._requests, self._tokens, self._output
        self._usual_output = 0.0
        self._pace = _AdaptiveRate()
        self._latency = 0.0
        self._free_at = -math.inf
        self._paused_until = -math.inf
        self._throttles_in_a_row = 0
        self._last_throttle = -math.inf
        # First tries and repeats take turns, so that neither can hold the other up.
        self._queues: tuple[_Queue, _Queue] = deque(), deque()
        self._repeats_turn = False
        self._timer: asyncio.TimerHandle | None = None

    def configure(self, endpoint: Endpoint) -> None:
        """Where several endpoints share this limiter, the lowest of each limit holds."""
        self._concurrency = min(self._concurrency, endpoint.concurrency)
        if getattr(endpoint, "engine_model", None):
            # An engine has no key or account to try first, and would idle through one call.
            self._window = self._concurrency
        self._requests.configure(endpoint.rpm)
        self._tokens.configure(endpoint.tpm)

    @property
    def is_limiting(self) -> bool:
        """Whether calls wait for a limit that is stated, or that a recent 429 has shown."""
        now = self._loop.time()
        is_stated = any(limit.free_at > now for limit in self._limits)
        return bool(self._timer) and (is_stated or now < self._last_throttle + 60)

    async def acquire(self, tokens: int, repeat: bool = False) -> Slot:
        granted: asyncio.Future[Slot] = self._loop.create_future()
        self._queues[repeat].append((granted, tokens))
        if self._timer is None:
            self._dispatch()
        try:
            return await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                self.release(granted.result(), None)
            raise

    async def unpaused(self) -> None:
        """For a caller that was held up between getting its slot and using it."""
        while (wait := self._paused_until - self._loop.time()) > 0:
            await asyncio.sleep(wait)

    def release(self, slot: Slot, result: Reply | Fault | None) -> None:
        """Frees the slot and learns from the result, which is None if no call was made."""
        self._in_flight -= 1
        self._tokens_in_flight -= slot.tokens
        if isinstance(result, Reply):
            self._answered(slot, result)
        elif result and result.kind == "rate_limit":
            self._throttled(slot, result)
        if result:
            limits = result.limits
            self._requests.learn(limits.rpm, limits.requests_remaining, self._in_flight)
            self._tokens.learn(limits.tpm, limits.tokens_remaining, self._tokens_in_flight)
            expected = self._in_flight * self._usual_output
            self._output.learn(limits.output_tpm, limits.output_remaining, expected)
        self._dispatch()

    def probe_after(self, seconds: float) -> None:
        """Pauses, then lets one call out at a time until one succeeds."""
        self._window = 1
        self._pause(seconds)

    def _pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, self._loop.time() + seconds)

    def _answered(self, slot: Slot, reply: Reply) -> None:
        seconds = self._loop.time() - slot.started
        # Doubling with each round trip would take minutes where calls are slow.
        at_once = seconds > _SLOW_SECONDS or math.isfinite(self._requests.per_second)
        window = math.inf if at_once else max(self._window + 1, _FIRST_WINDOW)
        if slot.started >= self._narrowed_at:
            self._window = min(window, self._concurrency)
        self._latency += (seconds - self._latency) / (8 if self._latency else 1)
        if reply.usage:
            self._tokens.correct(reply.usage.input_tokens + reply.usage.output_tokens - slot.tokens)
            output = reply.usage.output_tokens
            self._output.correct(output - slot.output_tokens)
            self._usual_output += (output - self._usual_output) / (8 if self._usual_output else 1)

    def _throttled(self, slot: Slot, fault: Fault) -> None:
        now = self._loop.time()
        self._tokens.correct(-slot.tokens)
        self._output.correct(-slot.output_tokens)
        self._pace.withdraw(slot.started)
        were_bursting = [limit.stop_bursting() for limit in self._limits]
        if not any(were_bursting):
            other_pace = min(self._requests.per_second, 1 / max(self._spread, 1e-4))
            self._pace.slow_down(slot.started, now, other_pace, fault.retry_after or 0)
        if slot.started >= self._last_throttle:
            if self._pace.accepted_between(self._last_throttle, slot.started):
                self._throttles_in_a_row = 0
            self._last_throttle = now
            self._throttles_in_a_row += 1
        blind = min(0.05 * (2 ** min(self._throttles_in_a_row - 1, 10) - 1), _LONGEST_BLIND_PAUSE)
        # The jitter keeps two jobs on one key from waking together.
        self._pause(max(fault.retry_after or 0, blind) + random.uniform(0, 0.01 + blind / 4))
        if self._throttles_in_a_row >= 4:
            self._window, self._narrowed_at = 1, now

    def _dispatch(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._in_flight < self._window and (queue := self._next_queue()):
            now = self._loop.time()
            due = max(self._paused_until, self._free_at, *(each.free_at for each in self._limits))
            if due > now + 1e-9:
                self._timer = self._loop.call_at(due, self._dispatch)
                return
            granted, tokens = queue.popleft()
            self._repeats_turn = queue is self._queues[False]
            self._start(tokens, now)
            granted.set_result(Slot(tokens, now, self._usual_output))

    def _next_queue(self) -> _Queue | None:
        for queue in (self._queues[self._repeats_turn], self._queues[not self._repeats_turn]):
            while queue and queue[0][0].cancelled():
                queue.popleft()
            if queue:
                return queue
        return None

    def _start(self, tokens: int, now: float) -> None:
        self._in_flight += 1
        self._tokens_in_flight += tokens
        self._requests.take(1, now)
        self._tokens.take(tokens, now)
        self._output.take(self._usual_output, now)
        self._pace.sent(now)
        gap = max(self._spread, 1 / self._pace.per_second(now))
        self._free_at = _next_start(self._free_at, now, gap)

    @property
    def _spread(self) -> float:
        """The least gap between calls: a burst would be throttled whole before a 429 is back."""
        spread = min(self._latency / (4 * self._concurrency), _WIDEST_SPREAD)
        return spread if spread >= _TIMER_RESOLUTION else 0


class Limiters:
    """One limiter for each quota: providers count calls by endpoint, key and model."""

    def __init__(self) -> None:
        self._by_quota: dict[tuple[str | None, ...], Limiter] = {}

    def shared_by(self, endpoint: Endpoint, api_key: str | None) -> Limiter:
        quota = (endpoint.provider, endpoint.base_url, endpoint.project, endpoint.model, api_key)
        if quota not in self._by_quota:
            self._by_quota[quota] = Limiter()
        return self._by_quota[quota]

    def limited(self) -> list[str]:
        """The models whose calls wait for a rate limit."""
        return [str(model) for (*_, model, _), each in self._by_quota.items() if each.is_limiting]


def _next_start(due: float, now: float, gap: float) -> float:
    """Time lost to a late timer is made up for; time spent idle is not."""
    return (due if now - due < _LATE_TIMER_SECONDS else now) + gap


class _PerMinuteLimit:
    """A limit per minute, on requests or on tokens, spread evenly over the minute."""

    def __init__(self) -> None:
        self._configured = math.inf
        self._learned = math.inf
        # What the provider says is left, which may be used at once.
        self._spare = 0.0
        self._may_burst = True
        self.free_at = -math.inf

    @property
    def per_second(self) -> float:
        return _STATED_SHARE * min(self._configured, self._learned) / 60

    def configure(self, per_minute: float | None) -> None:
        self._configured = min(self._configured, per_minute or math.inf)

    def learn(self, per_minute: float | None, remaining: float | None, in_flight: float) -> None:
        if per_minute is None or per_minute <= 0:
            return
        self._learned = per_minute
        if remaining is not None and self._may_burst:
            # A fifth stays for other jobs on the key, and for calls the count does not show yet.
            self._spare = remaining - in_flight - per_minute / 5

    def stop_bursting(self) -> bool:
        """For a provider that enforces its limit over less than a minute. True if that is news."""
        was_bursting = self._may_burst and self._spare > 0
        if was_bursting:
            self._may_burst, self._spare = False, 0
        return was_bursting

    def take(self, amount: float, now: float) -> None:
        if amount <= self._spare:
            self._spare -= amount
            rate = _STATED_SHARE * self._configured / 60
        else:
            rate = self.per_second
        self.free_at = _next_start(self.free_at, now, amount / rate)

    def correct(self, excess: float) -> None:
        """Accounts for a call that used more than was taken for it, or less."""
        rate = _STATED_SHARE * self._configured / 60 if self._spare > 0 else self.per_second
        self.free_at += excess / rate


class _AdaptiveRate:
    """Congestion control for an unstated limit, from the rate accepted before the last 429.

    As in TCP CUBIC, the pace climbs to a little under that rate, stays there, then rises ever
    faster in case the limit has gone up or another job has ended.
    """

    _UNDER = 0.97
    # A rate is measured over a second, or over this many calls if they take longer.
    _SAMPLE = 12
    # How many 429s a trial without any pace lasts.
    _TRIAL = 6

    def __init__(self) -> None:
        self._accepted: list[float] = []
        self._target = self._climb = math.inf
        self._since = -math.inf
        # The longer the pause that a 429 costs, the more seldom a faster pace is tried.
        self._pause = 0.0
        self._best = 0.0
        self._trial_left = 0

    def per_second(self, now: float) -> float:
        return min(self._climb, self._plateau(now))

    def sent(self, at: float) -> None:
        self._accepted.append(at)
        if len(self._accepted) > 8192:
            del self._accepted[:4096]
        self._climb += min(max(0.01 * self._climb, 0.6), 0.15 * self._climb)

    def withdraw(self, sent_at: float) -> None:
        """Takes a throttled call out of those that count as accepted."""
        index = bisect_left(self._accepted, sent_at)
        if self._accepted[index : index + 1] == [sent_at]:
            del self._accepted[index]

    def accepted_between(self, start: float, end: float) -> int:
        return max(0, bisect_right(self._accepted, end) - bisect_right(self._accepted, start))

    def slow_down(self, sent_at: float, now: float, other_pace: float, pause: float) -> None:
        """`other_pace` is the most that the other limits were letting through."""
        run = self.accepted_between(self._since, sent_at)
        # Neither a call sent before the last slowdown nor one more 429 in a row says more.
        if not run:
            return
        end = bisect_right(self._accepted, sent_at)
        count = max(self.accepted_between(sent_at - 1, sent_at), min(end, self._SAMPLE))
        measured = count / max(sent_at - self._accepted[end - count], 1)
        pace = min(self.per_second(now), other_pace)
        was_steady = run >= self._SAMPLE and self._climb >= self._plateau(now)
        self._since, self._pause = now, pause
        if self._trial_left:
            # A real limit throttles again at once, which chance seldom does.
            self._trial_left = max(0, self._trial_left - (3 if run == 1 else 1))
            self._best = measured
        elif max(measured, min(pace, self._target)) < self._best / 2:
            # Half the rate, and still throttled: that may be chance, which no pace can cure.
            self._target = self._climb = math.inf
            self._trial_left = self._TRIAL
        elif was_steady:
            self._target, self._climb = min(measured, pace), math.inf
            self._best = max(self._best, measured)
        else:
            # Too few calls to measure by. The limit lies between their rate and the pace.
            far_over = run == 1 and end > 2 * self._SAMPLE
            lowest = measured if far_over else max(measured, pace / 1.5)
            self._target = math.sqrt(pace * min(lowest, pace))
            self._climb = max(measured, min(pace, 40) / 4)
            self._best = max(self._best, measured)

    def _plateau(self, now: float) -> float:
        if math.isinf(self._target):
            return math.inf
        lingering = min(max(30 / self._target, 15, 25 * self._pause), 90)
        progress = (now - self._since) / lingering
        return self._target * self._UNDER ** max(1 - progress**4, -500)
