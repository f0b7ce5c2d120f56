"""One model's requests, run through Ray Data by a pool of replicas."""

import logging
import math
import pickle
import threading
from collections.abc import Sequence
from itertools import groupby
from queue import SimpleQueue
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.data._internal.execution.execution_callback import ExecutionCallback

from quorum.config.model import ModelConfig
from quorum.generation.engines.registry import engine_kind
from quorum.generation.requests import GenerationRequest
from quorum.generation.worker import Worker, explain
from quorum.records.outputs import Generation

logger = logging.getLogger(__name__)

# A further replica costs a load of the weights, so it must have some work to show for it.
_ROUNDS_PER_REPLICA = 2
_MOST_FAILED_STARTS = 3


def batches(requests: Sequence[GenerationRequest], size: int) -> list[list[GenerationRequest]]:
    """Languages stay in order. Within each, prompts of like length go together."""
    ordered: list[GenerationRequest] = []
    for number, (_, group) in enumerate(groupby(requests, lambda r: r.item.language)):
        # Down and up in turn, so that a batch across two languages is of like length too.
        ordered += sorted(group, key=lambda r: sum(map(len, r.turns)), reverse=number % 2 == 0)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def quieten_ray_data() -> None:
    """Ray Data sets up a logger of its own that prints. Its lines go where Ray's go instead."""
    log = logging.getLogger("ray.data")
    log.handlers.clear()
    log.setLevel(logging.NOTSET)
    log.propagate = True


class Pool(threading.Thread):
    """Puts each finished batch on `results`. The model's resources must be settled."""

    def __init__(
        self, model: ModelConfig, requests: Sequence[GenerationRequest], reports: Any
    ) -> None:
        super().__init__(name=f"generate-{model.name}", daemon=True)
        self.results: SimpleQueue[list[Generation]] = SimpleQueue()
        self.error: str | None = None
        self.executor: Any = None
        self.cancelled = False
        self._model, self._requests, self._reports = model, requests, reports

    def run(self) -> None:
        try:
            for bundle in self._dataset().iter_internal_ref_bundles():
                for block in ray.get(list(bundle.block_refs)):
                    for row in block["batch"].to_pylist():
                        self.results.put(pickle.loads(row))
        except Exception as error:
            logger.debug("Ray Data ended the work of %s", self._model.name, exc_info=True)
            self.error = explain("Ray Data failed", getattr(error, "cause", None) or error)

    def cancel(self) -> None:
        """Also withdraws the actors that still wait for a node."""
        if self.executor is not None:
            self.executor.shutdown(force=True)
        # For an executor that is only now starting.
        self.cancelled = True

    def _dataset(self) -> Any:
        model = self._model
        rows = [pickle.dumps(batch) for batch in batches(self._requests, model.batch_size or 1)]
        dataset = ray.data.from_blocks([pa.table({"batch": [row]}) for row in rows])
        context = dataset.context
        context.enable_progress_bars = context.print_on_execution_start = False
        # The watchdog keeps the time.
        context.execution_no_progress_timeout_s = -1
        context.max_consecutive_actor_init_deaths = _MOST_FAILED_STARTS
        context.custom_execution_callback_classes = [_Cancellable]
        at_once = engine_kind(model.engine).concurrent_batches
        useful = math.ceil(len(rows) / (at_once * _ROUNDS_PER_REPLICA))
        return dataset.map_batches(
            Worker,
            fn_constructor_args=(model, self._reports),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(
                min_size=1,
                max_size=min(model.max_replicas, useful),
                max_concurrent_calls_per_actor=at_once,
                enable_true_multi_threading=at_once > 1,
            ),
            num_cpus=model.cpus,
            num_gpus=model.gpus,
            resources=model.resources or None,
        )


class _Cancellable(ExecutionCallback):
    """Ray Data offers no other way to end a dataset that has yet to give a result."""

    def before_execution_starts(self, executor: Any) -> None:
        self._pool = threading.current_thread()
        assert isinstance(self._pool, Pool)
        self._pool.executor = executor

    def on_execution_step(self, executor: Any) -> None:
        if self._pool.cancelled:  # type: ignore[attr-defined]
            raise InterruptedError("Generation was stopped")
