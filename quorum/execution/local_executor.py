"""The local executor: actors and engines on threads of this process, without Ray."""

import asyncio
import gc
import os
import sys
import threading
from concurrent.futures import Future
from functools import partial
from typing import Any, Self

from quorum.config.model import ModelConfig
from quorum.execution.base import ActorDiedError, Pool, Send, running_future
from quorum.execution.capacity import Capacity, Resources
from quorum.execution.replica_pool import ReplicaPool
from quorum.execution.replica_thread import ReplicaThread
from quorum.generation.engines.registry import engine_spec

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

_CLOSING_SECONDS = 20


class LocalExecutor:
    """All actors share one event loop. It has its own thread, as a notebook's loop is taken."""

    def __init__(self) -> None:
        self._cores = os.cpu_count() or 1
        self.capacity = Capacity([{"CPU": self._cores}])
        # transformers changes torch's global settings while it loads a model.
        self._loading = threading.Lock()

    def __enter__(self) -> Self:
        self._gc_thresholds = gc.get_threshold()
        self._loop = new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="quorum-actors", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSING_SECONDS)
        # The judges raise them, and the process is the user's.
        gc.set_threshold(*self._gc_thresholds)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def start(self, actor_class: type, *arguments: object, restarts: bool = True) -> "LocalActor":
        return LocalActor(actor_class(*arguments), self._loop)

    def place(self, model: ModelConfig) -> ModelConfig:
        engine = "transformers" if model.engine == "auto" else model.engine
        size = model.batch_size or engine_spec(engine).batch_size
        return model.model_copy(update={"engine": engine, "batch_size": size, "max_replicas": 1})

    def needs(self, model: ModelConfig) -> Resources:
        """A model takes all cores unless told otherwise, and so is loaded alone."""
        return {"CPU": min(model.cpus or self._cores, self._cores)}

    def pool(self, model: ModelConfig, stays_loaded: bool, send: Send) -> Pool:
        return ReplicaPool(model, lambda: ReplicaThread(model, send, self._loading), send)


class LocalActor:
    def __init__(self, instance: object, loop: asyncio.AbstractEventLoop) -> None:
        self._instance, self._loop = instance, loop
        self._tasks: set[asyncio.Task[Any]] = set()

    def call(self, method: str, *arguments: object) -> Future[Any]:
        future = running_future()

        def start() -> None:
            task = self._loop.create_task(getattr(self._instance, method)(*arguments))
            self._tasks.add(task)
            task.add_done_callback(partial(self._relay, future))

        if self._loop.is_closed():
            future.set_exception(ActorDiedError())
        else:
            self._loop.call_soon_threadsafe(start)
        return future

    def kill(self) -> None:
        """Its calls are cancelled when the executor closes, and may tidy up then."""

    def _relay(self, future: Future[Any], task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if error := ActorDiedError() if task.cancelled() else task.exception():
            future.set_exception(error)
        else:
            future.set_result(task.result())
