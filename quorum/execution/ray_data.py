"""A candidate's turn on Ray Data: a row for each request in, and a row for each output out."""

import logging
import os
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import ray

from quorum.config.model import ModelConfig
from quorum.execution.base import Send
from quorum.execution.capacity import replicas_for
from quorum.execution.columns import requests_in
from quorum.execution.replica import Replica
from quorum.execution.watchdog import MOST_DEATHS
from quorum.generation.engines.registry import engine_spec
from quorum.records.outputs import Generation
from quorum.store.schema import to_records, to_table


def generate(model: ModelConfig, requests: pa.Table, report: Send) -> Iterator[list[Generation]]:
    """Batch by batch. Ray Data adds and removes replicas, and repeats the batches of a lost one."""
    # Ray Data would ask the autoscaler for a node more than its replicas use. This, which it reads
    # on import, puts its requests off for good. A replica that waits is a request in itself.
    os.environ["RAY_DATA_MIN_GAP_BETWEEN_AUTOSCALING_REQUESTS"] = str(10**9)
    from ray import data

    logging.getLogger("ray.data").setLevel(logging.WARNING)
    size, at_once = model.batch_size or 1, engine_spec(model.engine).concurrent_batches
    # `from_arrow` would start a task for each block, and the autoscaler a node for each task.
    dataset = data.from_blocks([requests.slice(at, size) for at in range(0, len(requests), size)])
    context = dataset.context
    context.enable_progress_bars = context.print_on_execution_start = False
    # The watchdog keeps the time, as it can tell a slow load from a hung one.
    context.execution_no_progress_timeout_s = -1
    context.max_consecutive_actor_init_deaths = MOST_DEATHS
    # Else the pool would grow only into nodes that are there already.
    context.op_resource_reservation_enabled = False
    outputs = dataset.map_batches(
        Generate,
        fn_constructor_args=(model, report),
        batch_size=size,
        batch_format="pyarrow",
        compute=data.ActorPoolStrategy(
            min_size=1,
            max_size=replicas_for(model, len(requests)),
            max_concurrent_calls_per_actor=at_once,
            enable_true_multi_threading=at_once > 1,
        ),
        num_cpus=model.cpus,
        num_gpus=model.gpus,
        resources=model.resources or None,
    )
    for batch in outputs.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"):
        yield to_records(Generation, batch) if len(batch) else []


class Generate:
    """The stage. It loads the model once, and maps a table of requests to one of outputs.

    An engine's error is not raised, as Ray Data would then discard batches that have just finished.
    The replica reports it, and the watchdog ends the turn.
    """

    def __init__(self, model: ModelConfig, report: Send) -> None:
        self._replica = Replica(model, report, ray.get_runtime_context().get_node_id())

    def __call__(self, batch: pa.Table) -> Any:
        requests, replica = requests_in(batch), self._replica
        try:
            return to_table(Generation, [] if replica.has_failed else replica.answer(requests))
        except Exception:
            return to_table(Generation, [])
