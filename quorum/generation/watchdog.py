"""Follows a model's replicas: what they cost, and whether waiting for them still makes sense."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from quorum.config.model import ModelConfig
from quorum.generation.capacity import in_words, needs_of
from quorum.generation.worker import Status
from quorum.records.outputs import EngineUse

_MOST_DEATHS = 3


@dataclass
class _Replica:
    status: Status
    heard_at: float
    lost_at: float | None = None

    @property
    def is_working(self) -> bool:
        return self.status.load_seconds is None or self.status.running_batches > 0


class Watchdog:
    """Times are the caller's monotonic seconds, so nodes' clocks need not agree."""

    def __init__(self, model: ModelConfig, now: float) -> None:
        self._model = model
        self._replicas: dict[str, _Replica] = {}
        # By actor, since a batch last finished.
        self._deaths: Counter[Any] = Counter()
        self._attended_at = now

    def hear(self, status: Status, now: float) -> None:
        before = self._replicas.get(status.key)
        if before is None:
            earlier = [r for r in self._replicas.values() if r.status.actor == status.actor]
            if earlier:
                earlier[-1].lost_at = earlier[-1].lost_at or now
                # On another node, it is the node that was lost, through no fault of the model.
                self._deaths[status.actor] += earlier[-1].status.node_id == status.node_id
        elif status.outputs > before.status.outputs:
            self._deaths.clear()
        self._replicas[status.key] = _Replica(status, now, before.lost_at if before else None)
        self._attended_at = now

    def note_losses(self, is_lost: Callable[[Status], bool], now: float) -> None:
        for replica in self._live():
            if replica.is_working and is_lost(replica.status):
                replica.lost_at = self._attended_at = now

    def excuse(self, now: float) -> None:
        """Waiting for another model's turn to end is not waiting for a node."""
        self._attended_at = now

    @property
    def is_working(self) -> bool:
        return any(replica.is_working for replica in self._live())

    def waited(self, now: float) -> float:
        return 0 if self.is_working else now - self._attended_at

    def actors(self) -> list[Any]:
        return [replica.status.actor for replica in self._replicas.values()]

    def problem(self, now: float) -> str | None:
        """Why the model's work must end, if it must."""
        model = self._model
        for replica in self._replicas.values():
            if replica.status.error:
                return replica.status.error
        for replica in self._live():
            status, silence = replica.status, now - replica.heard_at
            if status.load_seconds is None and silence > model.load_timeout:
                return (
                    f"Its engine did not load within {model.load_timeout:g} s. "
                    "Fetch its weights first with jobs/download.py, or raise load_timeout."
                )
            if status.running_batches and silence > model.batch_timeout:
                return (
                    f"Its engine hung: no batch finished within {model.batch_timeout:g} s. "
                    "If it is only slow, raise batch_timeout or lower batch_size."
                )
        if max(self._deaths.values(), default=0) >= _MOST_DEATHS:
            return (
                f"Its worker died {_MOST_DEATHS} times in a row, most likely out of memory. "
                "Use a node with more memory, or lower batch_size."
            )
        if self.waited(now) > model.node_timeout:
            return (
                f"No node with {in_words(needs_of(model))} came free within "
                f"{model.node_timeout:g} s. Check `ray status` and the cloud's quota, "
                "or raise node_timeout."
            )
        return None

    def uses(self, now: float) -> list[EngineUse]:
        uses = []
        for replica in self._replicas.values():
            status = replica.status
            # An idle replica is released at once; a working one is held until it is lost or ended.
            unreported = (replica.lost_at or now) - replica.heard_at if replica.is_working else 0
            held = status.held_seconds + max(0, unreported)
            uses.append(
                EngineUse(
                    key=status.key,
                    model=self._model.name,
                    gpus=float(self._model.gpus or 0),
                    load_seconds=held if status.load_seconds is None else status.load_seconds,
                    held_seconds=held,
                    generate_seconds=status.generate_seconds,
                    outputs=status.outputs,
                    output_tokens=status.output_tokens,
                )
            )
        return uses

    def _live(self) -> list[_Replica]:
        return [replica for replica in self._replicas.values() if replica.lost_at is None]
