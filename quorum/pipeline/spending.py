"""What a running job has spent and has still to do, from a forecast repeated now and then."""

import logging
import threading
import time
from collections import deque
from typing import NamedTuple, Self

from quorum.evaluators.registry import evaluator_for
from quorum.llm.budget import paid_calls
from quorum.pipeline.forecast import forecast
from quorum.pipeline.prepare import Prepared
from quorum.store.files import is_remote

log = logging.getLogger(__name__)

# Between two readings of the store. Those of a bucket are billed.
_PAUSE_SECONDS, _REMOTE_PAUSE_SECONDS = 3.0, 30.0
# Reading, and forecasting, each take at most this share of the time.
_SHARE = 0.02
# The pace is that of so many readings, so that a slow start is soon forgotten.
_READINGS = 40
# A run that keeps this process busy may soon be over, so its first forecast waits so long.
_BUSY_SECONDS = 60.0


class Spending(NamedTuple):
    """Over all starts of the run. A figure is None where it is not known, or not yet."""

    usd: float | None
    expected_usd: float | None
    # Of the calls that are expected in all.
    share_done: float | None
    seconds_left: float | None


class SpendingWatch:
    """Keeps `latest` up to date from a thread. It stays None in a run that makes no call."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        self._makes_calls = any(
            evaluator_for(judge).traits.needs_provider for judge in prepared.judges
        ) or any(work.model.endpoint for work in prepared.outputs.work())
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.latest: Spending | None = None
        # When, and the calls made by then.
        self._readings: deque[tuple[float, int]] = deque(maxlen=_READINGS)
        self._expected: tuple[float, float | None] | None = None
        self._forecast_due = time.monotonic() + _BUSY_SECONDS

    def __enter__(self) -> Self:
        if self._makes_calls:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._makes_calls:
            self._thread.join(_PAUSE_SECONDS)

    def _watch(self) -> None:
        is_billed = is_remote(self._prepared.store.location)
        pause = least = _REMOTE_PAUSE_SECONDS if is_billed else _PAUSE_SECONDS
        used = time.process_time()
        while not self._ended.wait(pause):
            if self._expected is None and time.process_time() - used < pause / 4:
                self._forecast_due = 0
            try:
                pause = max(least, self._read() / _SHARE)
            except Exception:  # Progress never ends a run.
                log.debug("The spending could not be read.", exc_info=True)
            used = time.process_time()

    def _read(self) -> float:
        """Returns the seconds that reading the calls took."""
        started = time.monotonic()
        calls, usd = paid_calls(self._prepared.store)
        read_at = time.monotonic()
        if read_at >= self._forecast_due:
            work = time.thread_time()
            left = forecast(self._prepared, with_average=True).total.average
            total = None if usd is None or left.usd is None else usd + left.usd
            self._expected = calls + left.calls, total
            self._forecast_due = read_at + (time.thread_time() - work) / _SHARE
        if self._readings and self._readings[0][1] == calls:
            self._readings.clear()
        self._readings.append((read_at, calls))
        (since, before), (wanted, total) = self._readings[0], self._expected or (0, None)
        has_pace = before < calls < wanted
        seconds = (wanted - calls) * (read_at - since) / (calls - before) if has_pace else None
        share = min(calls / wanted, 1) if wanted else None
        self.latest = Spending(usd, total and max(total, usd or 0), share, seconds)
        return read_at - started
