"""Rate limits as token buckets."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class RateLimit:
    per_second: float
    # How many calls the bucket holds; one second's worth unless given.
    burst: float | None = None
    # Input tokens a minute, in a bucket that holds a minute's worth.
    tpm: float | None = None
    # Whether replies state the limit (Gemini's never do), and whether a 429 says how long to wait.
    headers: bool = False
    retry_after: bool = True


class Bucket:
    def __init__(self, per_second, size):
        self.per_second, self.size, self.level = per_second, size, size
        self._filled_at = time.monotonic()

    def wait_for(self, amount):
        now = time.monotonic()
        self.level = min(self.size, self.level + (now - self._filled_at) * self.per_second)
        self._filled_at = now
        return max(0.0, (amount - self.level) / self.per_second)


class Meter:
    """One provider's use of its limit."""

    def __init__(self, limit):
        self.limit = limit
        self.requests = Bucket(limit.per_second, limit.burst or max(1, limit.per_second))
        self.tokens = Bucket(limit.tpm / 60, limit.tpm) if limit.tpm else None

    def admit(self, call):
        """0 if the call may pass, or else the seconds until it could."""
        needs = [(self.requests, 1)] + ([(self.tokens, call.prompt_tokens)] if self.tokens else [])
        wait = max(bucket.wait_for(amount) for bucket, amount in needs)
        if not wait:
            for bucket, amount in needs:
                bucket.level -= amount
        return wait

    def state(self):
        """(unit, limit a minute, remaining, seconds until full) for each limit to be stated."""
        buckets = {"requests": self.requests, "tokens": self.tokens} if self.limit.headers else {}
        return [
            (unit, round(b.per_second * 60), int(b.level), (b.size - b.level) / b.per_second)
            for unit, b in buckets.items()
            if b
        ]
