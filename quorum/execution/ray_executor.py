"""The Ray executor: async actors on the node that runs the job, and engines on workers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import ray

from quorum.config.model import ModelConfig
from quorum.execution.base import Pool, Send
from quorum.execution.capacity import Capacity, Resources, for_cluster, needs_of
from quorum.execution.columns import request_columns
from quorum.execution.ray_actors import RayActor, RayReplica, TurnRelay, on_this_node
from quorum.execution.ray_internals import cluster_capacity
from quorum.execution.replica_pool import ReplicaPool

# A killed actor comes back this often. One that dies each time must not hold a run up for ever.
_RESTARTS = 10
# For Ray Data to hand over its last batches after an error.
_DRAIN_SECONDS = 5


class RayExecutor:
    """Ray must be connected."""

    def start(self, actor_class: type, *arguments: object, restarts: bool = True) -> RayActor:
        remote = ray.remote(
            **on_this_node(),
            max_restarts=_RESTARTS if restarts else 0,
            max_task_retries=-1 if restarts else 0,
            # A round of batches needs every comparison's request in at once.
            max_concurrency=100_000,
            enable_task_events=False,
        )
        return RayActor(remote(actor_class).remote(*arguments))

    @cached_property
    def capacity(self) -> Capacity:
        return cluster_capacity()

    def place(self, model: ModelConfig) -> ModelConfig:
        return for_cluster(model, self.capacity)

    def needs(self, model: ModelConfig) -> Resources:
        return needs_of(model)

    def pool(self, model: ModelConfig, stays_loaded: bool, send: Send) -> Pool:
        return _ActorPool(model, send) if stays_loaded else _DatasetPool(model, send)


class _DatasetPool:
    """A candidate's replicas, which Ray Data manages."""

    def __init__(self, model: ModelConfig, send: Send) -> None:
        self._model, self._relay = model, TurnRelay(send)

    def advance(self, requests: Sequence[Any]) -> None:
        if requests:
            columns = request_columns(requests)
            self._relay.actor.generate.remote(self._model, columns, self._relay.report)

    def close(self, drain: bool) -> None:
        self._relay.join(_DRAIN_SECONDS if drain else 0)
        ray.kill(self._relay.actor)


class _ActorPool(ReplicaPool):
    """A judge's replicas. Those of Ray Serve would outlive a killed job and keep their GPUs."""

    def __init__(self, model: ModelConfig, send: Send) -> None:
        self._relay = TurnRelay(send)
        super().__init__(model, lambda: RayReplica(model, self._relay.report), send)

    def close(self, drain: bool) -> None:
        super().close(drain)
        ray.kill(self._relay.actor)
