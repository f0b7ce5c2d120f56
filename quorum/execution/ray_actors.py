"""Ray's actors: calling one through futures, and the two kinds that serve a model's turn."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from quorum.config.model import ModelConfig
from quorum.core.errors import QuorumError
from quorum.execution import ray_data
from quorum.execution.base import ActorDiedError, Message, Send, running_future
from quorum.execution.replica import Replica, explain
from quorum.generation.engines.registry import engine_spec


def on_this_node() -> dict[str, Any]:
    """Ray's options for an actor that takes no CPU slot and keeps no GPU node alive."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here}


@dataclass(frozen=True)
class RayActor:
    """It can be handed to any process of the cluster."""

    handle: Any

    def call(self, method: str, *arguments: object) -> Future[Any]:
        future = running_future()
        reference = getattr(self.handle, method).remote(*arguments)
        reference.future().add_done_callback(partial(_pass_on, future))
        return future

    def kill(self) -> None:
        ray.kill(self.handle)


def _pass_on(future: Future[Any], ended: Future[Any]) -> None:
    try:
        future.set_result(ended.result())
    except RayTaskError as error:
        future.set_exception(error.cause if isinstance(error.cause, QuorumError) else error)
    except RayError:
        future.set_exception(ActorDiedError())
    except Exception as error:
        future.set_exception(error)


class TurnActor:
    """Gathers a turn's messages on the job's own node, as any other may be taken away.

    It also runs the dataset. Ray cannot cancel one, but ends all that a killed actor has started.
    """

    def __init__(self) -> None:
        self._messages = SimpleQueue[Message]()

    def put(self, message: Message) -> None:
        self._messages.put(message)

    def take(self) -> list[Message]:
        return [self._messages.get() for _ in range(self._messages.qsize() or 1)]

    def generate(self, model: ModelConfig, requests: pa.Table, report: Send) -> None:
        try:
            for generations in ray_data.generate(model, requests, report):
                self.put(generations)
            self.put("Ray Data ended before all outputs had come.")
        except Exception as error:
            self.put(explain("Ray Data failed", getattr(error, "cause", None) or error))


class TurnRelay(threading.Thread):
    """Starts a TurnActor, and passes its messages on until one says that the turn has ended."""

    def __init__(self, send: Send) -> None:
        super().__init__(daemon=True)
        actor = self.actor = ray.remote(**on_this_node(), max_concurrency=8)(TurnActor).remote()
        # For replicas. It waits, so that a batch's status arrives before its results.
        self.report: Send = lambda status: ray.get(actor.put.remote(status))
        self._send = send
        self.start()

    def run(self) -> None:
        messages: list[Message] = []
        try:
            while not any(isinstance(message, str) for message in messages):
                for message in (messages := ray.get(self.actor.take.remote())):
                    self._send(message)
        except RayError:
            self._send("The actor that led its turn died. Check the head node's memory.")


class ReplicaActor:
    def load(self, model: ModelConfig, report: Send) -> None:
        self._replica = Replica(model, report, ray.get_runtime_context().get_node_id())

    def answer(self, requests: Sequence[Any]) -> list[Any]:
        return self._replica.answer(requests)


class RayReplica:
    """A `ReplicaHandle`. It is not restarted, as Ray would hold its calls until a node came."""

    def __init__(self, model: ModelConfig, report: Send) -> None:
        spec = engine_spec(model.engine)
        self.at_once = spec.concurrent_calls or spec.concurrent_batches
        remote = ray.remote(
            num_cpus=model.cpus,
            num_gpus=model.gpus,
            resources=model.resources or None,
            max_concurrency=self.at_once,
            enable_task_events=False,
        )
        self._actor = RayActor(remote(ReplicaActor).remote())
        self.ready = self._actor.call("load", model, report)

    def answer(self, requests: Sequence[Any]) -> Future[list[Any]]:
        return self._actor.call("answer", requests)

    def kill(self) -> None:
        self._actor.kill()
