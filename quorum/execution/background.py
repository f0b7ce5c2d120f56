"""Generation on background threads: engines on an executor, hosted models from this process."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from quorum.execution.base import Executor
from quorum.execution.scheduler import schedule
from quorum.generation.backlog import Backlog
from quorum.generation.endpoint import generate_hosted
from quorum.generation.requests import GenerationEvent
from quorum.llm.budget import Budget
from quorum.store import Store

_STOP_SECONDS = 15


class BackgroundGeneration:
    def __init__(
        self,
        executor: Executor,
        backlogs: Sequence[Backlog],
        keys: Mapping[str, str | None],
        store: Store | None,
        budget: Budget | None,
    ) -> None:
        self._events: queue.SimpleQueue[GenerationEvent | Exception] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        emit = self._events.put

        def run_engines() -> None:
            for event in schedule(on_engines, executor, self._stop):
                emit(event)

        async def run_one(backlog: Backlog) -> None:
            await generate_hosted(backlog, keys[backlog.model.fingerprint], store, budget, emit)

        async def run_hosted() -> None:
            running = asyncio.gather(*map(run_one, hosted))
            while not running.done() and not self._stop.is_set():
                await asyncio.wait([running], timeout=0.2)
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running

        if on_engines := [backlog for backlog in backlogs if not backlog.model.endpoint]:
            self._start(run_engines)
        if hosted := [backlog for backlog in backlogs if backlog.model.endpoint]:
            self._start(lambda: asyncio.run(run_hosted()))

    @property
    def has_ended(self) -> bool:
        """Events may still wait to be taken."""
        return not any(thread.is_alive() for thread in self._threads)

    def take(self) -> Iterator[GenerationEvent]:
        while not self._events.empty():
            if isinstance(event := self._events.get(), Exception):
                raise event
            yield event

    def ask_to_stop(self) -> None:
        self._stop.set()

    def stop(self) -> None:
        self.ask_to_stop()
        for thread in self._threads:
            thread.join(_STOP_SECONDS)

    def _start(self, job: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                job()
            except Exception as error:
                if not self._stop.is_set():
                    self._events.put(error)

        self._threads.append(threading.Thread(target=guarded, daemon=True))
        self._threads[-1].start()
