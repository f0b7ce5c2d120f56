"""How fast calls may start: at a stated limit, or at one worked out from refusals."""

import math
from bisect import bisect_left, bisect_right

# Calls reach a server less evenly than they leave, so a stated limit is not used to the last call.
_STATED_SHARE = 0.99
# Time lost to a late timer is made up for, to this extent.
CATCH_UP_SECONDS = 0.004


class Allowance:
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
        self.free_at = max(self.free_at, now - CATCH_UP_SECONDS) + amount / rate

    def correct(self, excess: float) -> None:
        """Accounts for a call that used more than was taken for it, or less."""
        rate = _STATED_SHARE * self._configured / 60 if self._spare > 0 else self.per_second
        self.free_at += excess / rate


class RefusalPace:
    """The rate that a provider was accepting when it last refused a call.

    The pace starts a little under that rate, lingers near it, then rises ever faster in case the
    limit has gone up or another job has ended.
    """

    _UNDER = 0.96
    # The rate is measured over a second, or over this many calls if they take longer.
    _SAMPLE = 12

    def __init__(self) -> None:
        self._accepted: list[float] = []
        self._rate = math.inf
        self._best = 0.0
        self._since = -math.inf

    def per_second(self, now: float) -> float:
        if math.isinf(self._rate):
            return self._rate
        lingering = min(max(400 / self._rate, 20), 90)
        progress = (now - self._since) / lingering
        return self._rate * (self._UNDER + (1 - self._UNDER) * progress**3)

    def sent(self, at: float) -> None:
        self._accepted.append(at)
        if len(self._accepted) > 8192:
            del self._accepted[:4096]

    def refused(self, sent_at: float, now: float, informative: bool) -> None:
        index = bisect_left(self._accepted, sent_at)
        if self._accepted[index : index + 1] == [sent_at]:
            del self._accepted[index]
        end = bisect_right(self._accepted, sent_at)
        # A call that left before the last slowdown says nothing about the new pace.
        if not informative or not end or sent_at <= self._since:
            return
        count = max(end - bisect_right(self._accepted, sent_at - 1), min(end, self._SAMPLE))
        rate = min(count / max(sent_at - self._accepted[end - count], 1), self.per_second(now))
        self._since = now
        if rate < self._best / 2:
            # Slowing down has not helped, so these refusals may come at random. Measure afresh.
            self._rate, self._best = math.inf, 0.0
        else:
            self._rate, self._best = rate, max(self._best, rate)
