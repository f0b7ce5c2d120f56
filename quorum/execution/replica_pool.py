"""A pool of replicas that takes requests for as long as it is open."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from quorum.config.model import ModelConfig
from quorum.execution.base import ActorDiedError, Send
from quorum.execution.replica import explain
from quorum.execution.watchdog import KEEPS_DYING, MOST_DEATHS
from quorum.generation.engines.registry import engine_spec


class ReplicaHandle(Protocol):
    """Its futures fail with ActorDiedError once it is lost."""

    # How many batches it works on at once.
    at_once: int
    # Done once it has loaded, or has failed to.
    ready: Future[Any]

    def answer(self, requests: Sequence[Any]) -> Future[list[Any]]: ...

    def kill(self) -> None: ...


class ReplicaPool:
    """A `Pool`. A batch is made of whatever waits when a loaded replica has room."""

    def __init__(self, model: ModelConfig, start: Callable[[], ReplicaHandle], send: Send) -> None:
        self._start, self._send, self._most = start, send, model.max_replicas
        self._batch_size = model.batch_size or 1
        # The requests that keep one replica fully busy.
        self._room = self._batch_size * engine_spec(model.engine).concurrent_batches
        self._waiting: deque[Any] = deque()
        # Per replica, its calls in progress and their requests.
        self._calls: dict[ReplicaHandle, dict[Future[list[Any]], list[Any]]] = {}
        self._failed_starts = 0
        # When the last replica was asked for, how long it took, and when no request last waited.
        self._added_at = self._start_seconds = self._kept_up_at = 0.0
        self._add()

    def advance(self, requests: Sequence[Any]) -> None:
        self._waiting += requests
        for replica in list(self._calls):
            self._collect(replica)
        ready = {replica: calls for replica, calls in self._calls.items() if replica.ready.done()}
        for replica, calls in ready.items():
            # The batch after the present one is sent early, so that the engine never waits for it.
            while self._waiting and len(calls) <= replica.at_once:
                size, held = (
                    min(self._batch_size, len(self._waiting)),
                    sum(map(len, calls.values())),
                )
                is_early = len(calls) == replica.at_once or held >= self._room
                if is_early and (size < self._batch_size or held > self._room):
                    break
                batch = [self._waiting.popleft() for _ in range(size)]
                calls[self._watched(replica.answer(batch))] = batch
        now = time.monotonic()
        if len(ready) < len(self._calls):
            self._start_seconds, self._kept_up_at = now - self._added_at, now
        elif not self._waiting:
            self._kept_up_at = now
        # A further replica pays only where requests have queued for longer than a start takes.
        is_behind = now - self._kept_up_at > self._start_seconds
        if not self._calls or (is_behind and len(self._calls) < self._most):
            self._add()

    def close(self, drain: bool) -> None:
        for replica in list(self._calls):
            self._collect(replica)
            replica.kill()

    def _add(self) -> None:
        self._added_at = self._kept_up_at = time.monotonic()
        self._start_seconds = 0.0
        self._calls[replica := self._start()] = {}
        self._watched(replica.ready)

    def _watched(self, future: Future[Any]) -> Future[Any]:
        """An empty message brings on the next `advance`."""
        future.add_done_callback(lambda _: self._send([]))
        return future

    def _collect(self, replica: ReplicaHandle) -> None:
        calls = self._calls[replica]
        ended = [future for future in (replica.ready, *calls) if future.done()]
        for call in (call for call in ended if call in calls and not call.exception()):
            del calls[call]
            self._failed_starts = 0
            self._send(call.result())
        error = next(filter(None, (future.exception() for future in ended)), None)
        if isinstance(error, ActorDiedError):
            # Its batches go to the others, and do not wait for a new node.
            self._waiting.extendleft(
                r for batch in self._calls.pop(replica).values() for r in batch
            )
            replica.kill()
            self._failed_starts += bool(replica.ready.done() and replica.ready.exception())
            if self._failed_starts >= MOST_DEATHS:
                self._send(KEEPS_DYING)
        elif error:
            self._send(explain("Its engine failed", error))
