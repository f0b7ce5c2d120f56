"""Which models are loaded when, under either executor.

A candidate takes a turn: it loads, generates all that it may soon need, and gives its node back.
Only a judge stays loaded. Turns that do not fit side by side follow each other, candidates first.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from queue import SimpleQueue
from typing import Any

from quorum.config.model import ModelConfig, shared_model
from quorum.core.errors import QuorumError
from quorum.execution.base import Executor, Message
from quorum.execution.capacity import in_words
from quorum.execution.replica import ReplicaStatus
from quorum.execution.watchdog import Watchdog
from quorum.generation.backlog import Backlog
from quorum.generation.requests import GenerationEvent

log = logging.getLogger(__name__)

# How often time-outs are checked. Requests and results are passed on at once.
_TICK_SECONDS = 0.2
_ANNOUNCE_WAIT_SECONDS = 20
# An idle judge makes way for a model that has waited this long for a node, as under a quota.
_PATIENCE_SECONDS = 60
# Longer than the pause between a judge's last answer of one look and its first prompt of the next.
_PAUSE_SECONDS = 5
_USE_SECONDS = 60


def schedule(
    backlogs: Sequence[Backlog], executor: Executor, stop: threading.Event
) -> Iterator[GenerationEvent]:
    """Each request's generation once, as batches finish, or else one failure for its model.

    It ends when every backlog has. A later `EngineUse` supersedes one with the same key.
    """
    changed = threading.Event()
    by_engine: dict[Hashable, dict[Backlog, ModelConfig]] = defaultdict(dict)
    for backlog in sorted(backlogs, key=lambda backlog: backlog.is_judge):
        backlog.on_change = changed.set
        try:
            if not backlog.has_ended:
                model = executor.place(backlog.model)
                by_engine[backlog if backlog.is_judge else model.engine_key][backlog] = model
        except QuorumError as error:
            yield from backlog.fail(str(error))
    groups = [_Group(models, executor) for models in by_engine.values()]
    try:
        while not stop.is_set() and not all(group.has_ended for group in groups):
            changed.clear()
            is_crowded = _start_what_fits(groups, executor, changed)
            turns = [group.turn for group in groups if group.turn]
            for turn in turns:
                rivals = [o for o in turns if o is not turn and o.uses_gpus == turn.uses_gpus]
                yield from turn.advance(rivals, is_crowded)
            changed.wait(_TICK_SECONDS)
        for turn in filter(None, (group.turn for group in groups)):
            yield from turn.end()
    finally:
        for turn in filter(None, (group.turn for group in groups)):
            turn.release()


def _start_what_fits(
    groups: Sequence["_Group"], executor: Executor, changed: threading.Event
) -> bool:
    """Starts a turn of each group that has work and room. Returns whether any is left waiting."""
    is_crowded = False
    for group in (group for group in groups if group.has_due and not group.turn):
        held = [other.needs for other in groups if other.turn]
        # A judge that got in ahead of a candidate would have to load twice.
        if executor.capacity.fits([group.needs, *held]) and not (is_crowded and group.is_judge):
            group.turn = _Turn(group, executor, changed)
        else:
            is_crowded = True
            group.wait_for("its turn")
    return is_crowded


class _Group:
    """The models that one loaded engine serves: a judge, or candidates with the same weights."""

    def __init__(self, models: dict[Backlog, ModelConfig], executor: Executor) -> None:
        self.backlogs, self.model = list(models), shared_model(list(models.values()))
        self.needs = executor.needs(self.model)
        self.turn: _Turn | None = None

    @property
    def name(self) -> str:
        return ", ".join(backlog.model.name for backlog in self.backlogs)

    @property
    def is_judge(self) -> bool:
        return self.backlogs[0].is_judge

    @property
    def has_due(self) -> bool:
        return any(backlog.has_due and not backlog.has_failed for backlog in self.backlogs)

    @property
    def has_ended(self) -> bool:
        return not self.turn and all(backlog.has_ended for backlog in self.backlogs)

    def wait_for(self, what: str | None) -> None:
        for backlog in self.backlogs:
            backlog.waiting_for = what


class _Turn:
    """One load of a group's engine, from asking for a node to giving it back."""

    def __init__(self, group: _Group, executor: Executor, changed: threading.Event) -> None:
        self.uses_gpus = "GPU" in group.needs
        self._group, self._changed, self._inbox = group, changed, SimpleQueue[Message]()
        # Who asked for each request.
        self._unanswered: dict[str, list[Backlog]] = defaultdict(list)
        self._busy_at = self._placed_at = self._accounted_at = time.monotonic()
        self._watchdog = Watchdog(group.model, self._busy_at)
        self._pool_ended: str | None = None
        self._wait_announced = False
        self._pool = executor.pool(group.model, group.is_judge, self._receive)
        self._pool.advance(self._take())

    def advance(self, rivals: Sequence["_Turn"], is_crowded: bool) -> Iterator[GenerationEvent]:
        group, watchdog = self._group, self._watchdog
        self._pool.advance(self._take() if group.is_judge else ())
        yield from self._read()
        now = time.monotonic()
        if self._unanswered:
            self._busy_at = now
        if watchdog.has_replica(now) or not self._unanswered:
            self._placed_at = now
        if not self._unanswered or any(rival._watchdog.is_working(now) for rival in rivals):
            watchdog.reset_wait(now)
        self._announce_wait(now)

        if problem := watchdog.problem(now) or self._pool_ended:
            yield from self.end(drain=bool(watchdog.error))
            for backlog in dict.fromkeys(b for askers in self._unanswered.values() for b in askers):
                backlog.trace = watchdog.trace
                yield from backlog.fail(watchdog.error or problem)
        elif not self._unanswered and not self._stays(now, rivals, is_crowded):
            yield from self.end()
        elif now - self._accounted_at > _USE_SECONDS:
            self._accounted_at = now
            yield from watchdog.uses(group.name, now)

    def end(self, drain: bool = False) -> Iterator[GenerationEvent]:
        self.release(drain)
        yield from self._read()
        yield from self._watchdog.uses(self._group.name, time.monotonic())

    def release(self, drain: bool = False) -> None:
        self._group.turn = None
        self._group.wait_for(None)
        self._pool.close(drain)

    def _stays(self, now: float, rivals: Sequence["_Turn"], is_crowded: bool) -> bool:
        """Whether it keeps its node while it has nothing to do, as a judge does for a time."""
        group = self._group
        is_in_the_way = is_crowded or any(now - r._placed_at > _PATIENCE_SECONDS for r in rivals)
        most = _PAUSE_SECONDS if is_in_the_way else group.model.idle_timeout
        return group.is_judge and not group.backlogs[0].has_ended and now - self._busy_at <= most

    def _take(self) -> list[Any]:
        requests = {}
        for backlog in (b for b in self._group.backlogs if not b.has_failed):
            for request in backlog.take_turn():
                self._unanswered[request.key].append(backlog)
                requests[request.key] = request
        return list(requests.values())

    def _receive(self, message: Message) -> None:
        self._inbox.put(message)
        self._changed.set()

    def _read(self) -> Iterator[GenerationEvent]:
        results = defaultdict(list)
        for message in (self._inbox.get() for _ in range(self._inbox.qsize())):
            if isinstance(message, ReplicaStatus):
                self._watchdog.record(message, time.monotonic())
            elif isinstance(message, str):
                self._pool_ended = message
            else:
                for result in message:
                    for backlog in self._unanswered.pop(result.key, ()):
                        results[backlog].append(result)
        for backlog, own in results.items():
            yield from backlog.deliver(own)

    def _announce_wait(self, now: float) -> None:
        group, most = self._group, self._group.model.node_timeout
        node = f"a node with {in_words(group.needs)}"
        what = "its weights to load" if self._watchdog.has_replica(now) else node
        is_held_up = self._unanswered and not self._watchdog.has_loaded(now)
        group.wait_for(what if is_held_up else None)
        is_long = self._watchdog.waited(now) > min(_ANNOUNCE_WAIT_SECONDS, most / 2)
        if is_long and not self._wait_announced:
            log.warning("%s is waiting for %s, for up to %g s.", group.name, node, most)
        self._wait_announced = is_long
