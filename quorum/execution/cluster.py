"""Joining the Ray cluster that Quorum is started in, or starting a private one."""

import logging
import os
import re
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from socket import gethostname
from typing import Any

from quorum.core.errors import QuorumError

log = logging.getLogger(__name__)

# Ray reads these when it is imported.
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, Ray still sends one report to say so.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    # Under `uv run`, Ray would rebuild the environment for each worker.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# One per process, as Ray keeps the first token that it sees.
_TOKEN = secrets.token_hex(32)
_UNPACKING_SECONDS = 60
_STARTS = 3
_SLOW = re.compile("timed out|timeout|deadline exceeded|failed to start", re.IGNORECASE)


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def on_cluster() -> bool:
    """Whether this process was pointed at Ray, started by it, or has started it."""
    return bool(os.environ.get("RAY_ADDRESS")) or in_ray_job() or _is_connected()


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def private_environment(home: Path) -> dict[str, str]:
    """Variables for Ray's own processes that keep them off the network.

    Ray's head asks the cloud metadata addresses where it is, unless its home folder holds a
    cluster config. The user's real home is not ours to write to, so Ray gets a scratch one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        **_QUIET,
        **_LOOPBACK_ONLY,
        # By default workers yield to every other program, and a judge would wait for them all.
        "RAY_worker_niceness": "0",
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
    }


@contextmanager
def ray_cluster(log_to_driver: bool = False, **private_options: Any) -> Iterator[None]:
    """Ray, connected. `private_options` go to `ray.init` if the cluster is a private one."""
    if _is_connected():
        yield
        return
    address, folder = os.environ.get("RAY_ADDRESS", "local"), os.getcwd()
    with tempfile.TemporaryDirectory(prefix="quorum-ray-") as scratch:
        if address == "local":
            # Workers get the real home back, for its model cache and cloud credentials.
            runtime_env = {"env_vars": {"HOME": str(Path.home())}}
            variables = private_environment(Path(scratch))
            options = {"include_dashboard": False, "runtime_env": runtime_env, **private_options}
        else:
            variables, options = _QUIET, {}
        with _environment(variables):
            _connect(address, log_to_driver=log_to_driver, **options)
        try:
            if in_ray_job():
                _await_neighbours()
                os.chdir(folder)  # It may be a new folder of the same name by now.
            yield
        finally:
            sys.modules["ray"].shutdown()


def _connect(address: str, **options: Any) -> None:
    import ray

    from quorum.execution import ray_internals

    ray_internals.reread_switches()
    for attempt in range(1, _STARTS + 1):
        try:
            ray.init(address, logging_level=logging.ERROR, **options)
            return
        except Exception as error:
            ray_internals.undo_failed_start(error)
            if isinstance(error, ConnectionError) and address != "local":
                raise QuorumError(
                    f"No Ray cluster answers at RAY_ADDRESS={address}. "
                    "Start it, or unset RAY_ADDRESS to run on this machine."
                ) from None
            cause = " ".join(str(error).split()).rstrip(".")
            # Ray has no class for a start that times out on a busy machine.
            is_slow = isinstance(error, TimeoutError | ConnectionError) or _SLOW.search(cause)
            if not is_slow or attempt == _STARTS:
                raise QuorumError(
                    f"Ray did not start: {cause}. executor=local runs without Ray."
                ) from None
            log.warning("Ray was slow to start. Trying again (%d of %d).", attempt + 1, _STARTS)


def _await_neighbours() -> None:
    """Lets the other nodes on this machine unpack the job's code, if there are any.

    They share the job's folder, and each deletes and rewrites it when the job connects. Whatever
    is imported meanwhile is not found.
    """
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = ray.get_runtime_context().get_node_id()
    nothing = ray.remote(num_cpus=0)(lambda: None)
    started = [
        nothing.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote()
        for node in ray.nodes()
        if node["Alive"] and node["NodeID"] != here and node["NodeManagerHostname"] == gethostname()
    ]
    if started:
        ray.wait(started, num_returns=len(started), timeout=_UNPACKING_SECONDS)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
