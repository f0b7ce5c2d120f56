"""Choosing an executor, and opening it. Only opening Ray's imports Ray."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from quorum.config.model import ModelConfig
from quorum.execution.base import Executor
from quorum.execution.cluster import on_cluster, ray_cluster
from quorum.execution.local_executor import LocalExecutor

ExecutorName = Literal["ray", "local"]


def choose_executor(
    setting: ExecutorName | Literal["auto"], generating: Iterable[ModelConfig]
) -> ExecutorName:
    """`auto` is Ray on a cluster, or where one of the models that must generate needs an engine."""
    if setting != "auto":
        return setting
    return "ray" if on_cluster() or any(not model.endpoint for model in generating) else "local"


@contextmanager
def open_executor(name: ExecutorName, log_to_driver: bool = False) -> Iterator[Executor]:
    if name == "local":
        with LocalExecutor() as executor:
            yield executor
    else:
        with ray_cluster(log_to_driver):
            from quorum.execution.ray_executor import RayExecutor

            yield RayExecutor()
