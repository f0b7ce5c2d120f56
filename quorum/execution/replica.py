"""A replica: one loaded copy of a model, which keeps reporting how it is doing."""

import threading
import time
import traceback
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from quorum.config.model import ModelConfig
from quorum.core.errors import QuorumError
from quorum.generation.conversation import answer_batch, answer_judge
from quorum.generation.engines.registry import load_engine
from quorum.generation.requests import JudgeReply, JudgeRequest
from quorum.records.outputs import Generation

HEARTBEAT_SECONDS = 5
_LONGEST_REASON = 400
# More than an idle worker reads, writes or allocates between two heartbeats.
_STIR_BYTES = 2_000_000


@dataclass(frozen=True)
class ReplicaStatus:
    """What a replica reports at each heartbeat, and each time its state changes."""

    key: str
    node_id: str
    held_seconds: float = 0
    # None while it loads.
    load_seconds: float | None = None
    # Since its load last showed progress, or since a batch began or ended.
    stalled_seconds: float = 0
    running_batches: int = 0
    generate_seconds: float = 0
    outputs: int = 0
    output_tokens: int = 0
    # In one line, and the whole traceback.
    error: str | None = None
    trace: str | None = None


class Replica:
    """Loads a model's engine and answers batches, from any number of threads."""

    def __init__(
        self, model: ModelConfig, report: Callable[[ReplicaStatus], None], node_id: str = ""
    ) -> None:
        self._name, self._send = model.name, report
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._started = self._reported = self._progressed = time.monotonic()
        self._status = ReplicaStatus(uuid.uuid4().hex, node_id)
        self._report()
        pause = min(HEARTBEAT_SECONDS, model.load_timeout / 4, model.batch_timeout / 4)
        threading.Thread(target=self._beat, args=(pause,), daemon=True).start()
        try:
            self._engine = load_engine(model)
        except BaseException as error:
            self.close()
            self._fail("Its engine did not load", error)
            raise
        with self._lock:
            self._report(load_seconds=time.monotonic() - self._started)

    def close(self) -> None:
        self._closed.set()

    @property
    def has_failed(self) -> bool:
        return self._status.error is not None

    def answer(self, requests: Sequence[Any]) -> list[Any]:
        """A Generation for each GenerationRequest, or a JudgeReply for each JudgeRequest."""
        with self._lock:
            self._report(running_batches=self._status.running_batches + 1)
        try:
            results: Sequence[Generation | JudgeReply] = (
                answer_judge(self._engine, requests)
                if isinstance(requests[0], JudgeRequest)
                else answer_batch(self._engine, self._name, requests)
            )
        except Exception as error:
            self._fail("Its engine failed", error)
            raise
        with self._lock:
            status = self._status
            self._report(
                running_batches=status.running_batches - 1,
                outputs=status.outputs + len(results),
                output_tokens=status.output_tokens + sum(r.output_tokens or 0 for r in results),
            )
        return list(results)

    def _beat(self, pause: float) -> None:
        """A load makes progress while it moves bytes, or while its compilers come and go."""
        before = _footprint()
        while not self._closed.wait(pause):
            sizes = before if self._status.load_seconds is not None else _footprint()
            moved = sum(abs(size - before.get(pid, 0)) for pid, size in sizes.items())
            with self._lock:
                if moved > _STIR_BYTES or sizes.keys() != before.keys():
                    self._progressed = time.monotonic()
                self._report()
            before = sizes

    def _fail(self, what: str, error: BaseException) -> None:
        with self._lock:
            # An exit is this process ending the replica.
            if not self.has_failed and isinstance(error, Exception):
                self._report(error=explain(what, error), trace=traceback.format_exc())

    def _report(self, **changes: Any) -> None:
        now, status = time.monotonic(), self._status
        busy = now - self._reported if status.running_batches else 0
        self._reported = now
        if changes:
            self._progressed = now
        self._status = replace(
            status,
            held_seconds=now - self._started,
            stalled_seconds=now - self._progressed,
            generate_seconds=status.generate_seconds + busy,
            **changes,
        )
        self._send(self._status)


def _footprint() -> dict[int, int]:
    """For this process and each that it has started: the bytes in memory, read and written."""
    sizes = {}
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        # macOS counts no reads or writes.
        with suppress(psutil.Error, AttributeError):
            sizes[process.pid] = process.memory_info().rss
            sizes[process.pid] += sum(process.io_counters())
    return sizes


def explain(what: str, error: BaseException) -> str:
    if isinstance(error, QuorumError):
        return str(error)
    name = type(error).__name__
    detail = " ".join(f"{name}: {error}".split())[:_LONGEST_REASON].rstrip(".: ")
    if "memory" in detail.casefold():
        return f"It ran out of memory ({detail}). Raise gpus, or lower max_model_len or batch_size."
    return f"{what} ({detail})."
