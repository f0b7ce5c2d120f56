"""A replica on a thread of this process, so that the scheduler can time it and stop it."""

import ctypes
import gc
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from queue import SimpleQueue
from typing import Any

from quorum.config.model import ModelConfig
from quorum.core.errors import QuorumError
from quorum.execution.base import Send
from quorum.execution.replica import Replica

_END_SECONDS = 0.2
_INTERRUPT_SECONDS = 10


class ReplicaThread:
    """A `ReplicaHandle`. Threads load one at a time, under the lock `loading`."""

    at_once = 1

    def __init__(self, model: ModelConfig, report: Send, loading: threading.Lock) -> None:
        self.ready: Future[Any] = Future()
        self._calls: SimpleQueue[tuple[Sequence[Any], Future[list[Any]]] | None] = SimpleQueue()
        self._thread = threading.Thread(
            target=self._serve,
            args=(model, report, loading),
            name=f"generate-{model.name}",
            daemon=True,
        )
        self._thread.start()

    def answer(self, requests: Sequence[Any]) -> Future[list[Any]]:
        future: Future[list[Any]] = Future()
        self._calls.put((requests, future))
        return future

    def kill(self) -> None:
        """Ends the thread at its next Python instruction, as Ctrl-C ends the main one.

        A thread that is still inside torch when the interpreter exits aborts the process.
        """
        self._calls.put(None)
        self._thread.join(_END_SECONDS)
        if self._thread.ident and self._thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread.ident), ctypes.py_object(SystemExit)
            )
            self._thread.join(_INTERRUPT_SECONDS)
        gc.collect()

    def _serve(self, model: ModelConfig, report: Send, loading: threading.Lock) -> None:
        future = self.ready
        try:
            with loading:
                replica = Replica(model, report)
            with closing(replica):
                future.set_result(None)
                while call := self._calls.get():
                    requests, future = call
                    future.set_result(replica.answer(requests))
        except (Exception, SystemExit):
            # The replica reports an error itself. Its traceback would keep the model in memory.
            if not future.done():
                future.set_exception(QuorumError("Its engine exited."))
