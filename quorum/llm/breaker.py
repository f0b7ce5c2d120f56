"""Circuit breakers, which tell a provider that is down or set up wrongly from one failing item."""

import math
import random
from collections.abc import Collection, Hashable

from quorum.llm.providers.base import Fault

# Failures in a row after which calls go out one at a time.
_FAILURES_TO_OPEN = 4
_FAILURES_TO_GIVE_UP = 6
_THROTTLES_TO_GIVE_UP = 8
# A provider that never answered gets this long. One that did gets as long as it has worked,
# within bounds, so a test run fails soon and a run of hours sits out an overload.
_FIRST_PATIENCE = 12.0
_LEAST_PATIENCE = 30.0
_MOST_PATIENCE = 600.0
# Limits are per minute, so a wait of one is no sign of trouble.
_LEAST_THROTTLE_PATIENCE = 90.0
_FEW_ITEMS = 3
# A provider that has answered before is given up only when it rejects more items than this.
_MANY_ITEMS = 8


class CircuitBreaker:
    """Counts transient faults and 429s in a row, to tell when to probe and when to give up.

    `items` identify what a call was about. Times are in seconds.
    """

    def __init__(self, pack: int) -> None:
        self._pack = pack
        self._first_success: float | None = None
        self._worked_for = 0.0
        # When the newest of the calls that succeeded was sent.
        self.last_good_start = -math.inf
        self._failures = self._throttles = 0
        self._failing_since = self._throttled_since = 0.0
        self._items: set[Hashable] = set()
        # Items that failed for as long as an outage may last, while no others were being asked.
        self.failed_items: set[Hashable] = set()
        self.is_down = False

    @property
    def is_failing(self) -> bool:
        return self._failures >= 2

    @property
    def is_open(self) -> bool:
        """Whether calls should go out one at a time, as probes."""
        return self._failures >= _FAILURES_TO_OPEN

    def succeeded(self, started: float, now: float) -> None:
        if self._first_success is None:
            self._first_success = now
        self._worked_for = now - self._first_success
        self.last_good_start = max(self.last_good_start, started)
        self._failures = self._throttles = 0
        self._items.clear()

    def failed(self, items: Collection[Hashable], connected: bool, now: float) -> None:
        if not self._failures:
            self._failing_since = now
        self._failures += 1
        self._items.update(items)
        if self._failures < _FAILURES_TO_GIVE_UP or now - self._failing_since < self._patience:
            return
        # One pack can be to blame, but only if the provider has shown that it works.
        few = _FEW_ITEMS if self._first_success is None else max(self._pack, _FEW_ITEMS)
        if connected and len(self._items) <= few:
            self.failed_items |= self._items
            self._failures = 0
        else:
            self.is_down = True

    def throttled(self, wait: float, now: float) -> None:
        if not self._throttles:
            self._throttled_since = now
        self._throttles += 1
        patience = max(self._patience, _LEAST_THROTTLE_PATIENCE)
        in_vain = (
            self._throttles >= _THROTTLES_TO_GIVE_UP and now - self._throttled_since >= patience
        )
        if in_vain or wait > _MOST_PATIENCE:
            self.is_down = True

    def pause(self, now: float) -> float:
        """The wait before the next probe, which grows with the length of the outage."""
        elapsed = now - self._failing_since
        return min(max(1.5 * elapsed, 1), self._patience / 2, 30) * random.uniform(0.7, 1)

    @property
    def _patience(self) -> float:
        if self._first_success is None:
            return _FIRST_PATIENCE
        return min(max(self._worked_for, _LEAST_PATIENCE), _MOST_PATIENCE)


class Rejections:
    """Fatal faults since the last success, and whether they show that no request can succeed.

    `has_stored_answers`: the same judge, with the same settings, answered in an earlier run.
    """

    def __init__(self, pack: int, has_stored_answers: bool = False) -> None:
        self._pack = pack
        # Whether the endpoint has ever answered, in this run or an earlier one.
        self.is_proven = has_stored_answers
        self._has_succeeded = False
        self._in_a_row = 0
        self._rejected_alone: set[Hashable] = set()

    @property
    def is_in_doubt(self) -> bool:
        """Whether it is time to try items one by one, to see if any gets through."""
        return self._in_a_row >= (_FAILURES_TO_OPEN if self.is_proven else 2)

    def succeeded(self) -> None:
        self.is_proven = self._has_succeeded = True
        self._in_a_row = 0
        self._rejected_alone.clear()

    def is_conclusive(self, fault: Fault, items: Collection[Hashable], alone: bool) -> bool:
        """Counts the fault. `alone`: no call that may yet succeed is under way beside it."""
        if fault.suspect == "account" or (fault.suspect == "setting" and not self._has_succeeded):
            return True
        self._in_a_row += 1
        if alone and len(items) == 1:
            self._rejected_alone.update(items)
        few = max(self._pack, _MANY_ITEMS) if self.is_proven else _FEW_ITEMS
        return len(self._rejected_alone) > few
