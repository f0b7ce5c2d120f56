"""The Executor protocol: where actors and models run, which is this process or a Ray cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from quorum.config.model import ModelConfig
from quorum.execution.capacity import Capacity, Resources
from quorum.execution.replica import ReplicaStatus

# What a pool sends, from any thread: a replica's status, results, or why the pool has ended.
Message = ReplicaStatus | list[Any] | str
Send = Callable[[Message], None]


class ActorDiedError(Exception):
    """The actor was killed or crashed, and will not answer."""


class Actor(Protocol):
    """An object with async methods that runs on an executor's event loop."""

    def call(self, method: str, *arguments: object) -> Future[Any]:
        """Starts a call from any thread. It cannot be cancelled, as it may be spending money."""

    def kill(self) -> None: ...


class Pool(Protocol):
    """The replicas of one model."""

    def advance(self, requests: Sequence[Any]) -> None:
        """Takes the new requests, if any. A candidate's all come in the first call."""

    def close(self, drain: bool) -> None:
        """Gives its resources back. With `drain`, results that are on their way arrive first."""


class Executor(Protocol):
    def start(self, actor_class: type, *arguments: object, restarts: bool = True) -> Actor:
        """Returns at once. With `restarts`, a crashed actor is rebuilt and its calls repeated."""

    @property
    def capacity(self) -> Capacity: ...

    def place(self, model: ModelConfig) -> ModelConfig:
        """The model with its engine and resources decided. Raises QuorumError if none suit."""

    def needs(self, model: ModelConfig) -> Resources:
        """What one replica of a placed model takes of the capacity."""

    def pool(self, model: ModelConfig, stays_loaded: bool, send: Send) -> Pool:
        """Starts to load a placed model."""


def running_future() -> Future[Any]:
    """A future that can no longer be cancelled."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
