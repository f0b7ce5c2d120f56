"""Applying a model's time-outs to its replicas, and accounting for the time that they held."""

import logging
from collections import Counter

from quorum.config.model import ModelConfig
from quorum.execution.capacity import in_words, needs_of
from quorum.execution.replica import HEARTBEAT_SECONDS, ReplicaStatus
from quorum.records.outputs import EngineUse

log = logging.getLogger(__name__)

MOST_DEATHS = 3
KEEPS_DYING = (
    f"Its worker died {MOST_DEATHS} times in a row, most likely out of memory. "
    "Use a node with more memory, or lower batch_size."
)
# A replica that has been silent for this long counts as gone, until it is heard again.
_SILENCE_SECONDS = 3 * HEARTBEAT_SECONDS


class Watchdog:
    """Times are the caller's monotonic seconds, so nodes' clocks need not agree."""

    def __init__(self, model: ModelConfig, now: float) -> None:
        self._model = model
        # Each replica's latest status, and when it came.
        self._replicas: dict[str, tuple[ReplicaStatus, float]] = {}
        # By node, since a batch last finished. A lost node is no fault of the model.
        self._starts: Counter[str] = Counter()
        self._active_at = now
        # What an engine raised first.
        self.error: str | None = None
        self.trace: str | None = None

    def record(self, status: ReplicaStatus, now: float) -> None:
        if status.key not in self._replicas:
            self._starts[status.node_id] += 1
        elif status.outputs > self._replicas[status.key][0].outputs:
            self._starts = Counter([status.node_id])
        self._replicas[status.key] = status, now
        if self._is_working(status):
            self._active_at = now
        if status.error and not self.error:
            self.error, self.trace = status.error, status.trace
            log.debug("The engine of %s failed\n%s", self._model.name, status.trace)

    def reset_wait(self, now: float) -> None:
        """Restarts the clock of `node_timeout`, while it waits for requests or for its turn."""
        self._active_at = now

    def has_replica(self, now: float) -> bool:
        return bool(self._live(now))

    def has_loaded(self, now: float) -> bool:
        return any(status.load_seconds is not None for status in self._live(now))

    def is_working(self, now: float) -> bool:
        return any(map(self._is_working, self._live(now)))

    def waited(self, now: float) -> float:
        return 0 if self.is_working(now) else now - self._active_at

    def problem(self, now: float) -> str | None:
        """Why the model's work must end, if it must."""
        model, live = self._model, self._live(now)
        if self.error:
            return self.error
        # A spare that is slow to load harms nothing while another replica works.
        if live and not self.has_loaded(now) and not self.is_working(now):
            return (
                f"Its engine's load made no progress for {model.load_timeout:g} s. "
                "Fetch its weights first with jobs/download.py, or raise load_timeout."
            )
        if any(s.running_batches and s.stalled_seconds > model.batch_timeout for s in live):
            return (
                f"Its engine hung: no batch finished within {model.batch_timeout:g} s. "
                "If it is only slow, raise batch_timeout or lower batch_size."
            )
        if max(self._starts.values(), default=0) >= MOST_DEATHS + model.max_replicas:
            return KEEPS_DYING
        if self.waited(now) > model.node_timeout:
            lost = "Its worker was lost, or stopped responding. " if self._replicas else ""
            return (
                f"{lost}No node with {in_words(needs_of(model))} came free within "
                f"{model.node_timeout:g} s. Check `ray status` and the cloud's quota, "
                "or raise node_timeout."
            )
        return None

    def uses(self, name: str, now: float) -> list[EngineUse]:
        uses = []
        for status, heard_at in self._replicas.values():
            # One that has missed a heartbeat was released before it.
            since = now - heard_at
            held = status.held_seconds + (since if since <= HEARTBEAT_SECONDS else 0)
            uses.append(
                EngineUse(
                    key=status.key,
                    model=name,
                    gpus=float(self._model.gpus or 0),
                    load_seconds=held if status.load_seconds is None else status.load_seconds,
                    held_seconds=held,
                    generate_seconds=status.generate_seconds,
                    outputs=status.outputs,
                    output_tokens=status.output_tokens,
                )
            )
        return uses

    def _is_working(self, status: ReplicaStatus) -> bool:
        if status.load_seconds is None:
            return status.stalled_seconds <= self._model.load_timeout
        return status.running_batches > 0

    def _live(self, now: float) -> list[ReplicaStatus]:
        return [status for status, at in self._replicas.values() if now - at < _SILENCE_SECONDS]
