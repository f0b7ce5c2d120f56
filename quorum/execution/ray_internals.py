"""Every use of an interface that Ray does not keep stable. Check this file at each Ray upgrade.

Ray has no public way to read the autoscaler, or to undo a failed start.
"""

import traceback
from contextlib import suppress
from pathlib import Path

import psutil
import ray
import yaml
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply

from quorum.execution.capacity import Capacity, Resources

_MOST_NODES_OF_A_TYPE = 256


def reread_switches() -> None:
    """Ray reads its variables on import, and a notebook may have imported it before us."""
    from ray._private import ray_constants as constants

    constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    constants.ENABLE_RAY_CLUSTER = constants.env_bool(
        constants.ENABLE_RAY_CLUSTERS_ENV_VAR, constants.ENABLE_RAY_CLUSTER
    )


def undo_failed_start(error: BaseException) -> None:
    """Ends the processes that a failed `ray.init` started. Only its traceback still holds them."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if isinstance(node := frame.f_locals.get("self"), ray._private.node.Node):
            if started := getattr(node, "all_processes", None):
                for raylet in started.get("raylet", ()):
                    _kill_children(raylet.process.pid)
                node.kill_all_processes(check_alive=False, wait=True)
            break
    ray.shutdown()


def _kill_children(pid: int) -> None:
    """A raylet that is killed leaves its agents running."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        parent.suspend()  # So that it starts no more of them.
        for child in parent.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def cluster_capacity() -> Capacity:
    """From the autoscaler's node types, or else from the live nodes."""
    live, launchable = live_nodes(), launchable_nodes()
    if launchable:
        return Capacity.of_autoscaler(live, launchable)
    if launchable is None and _has_node_types():
        return Capacity(live, autoscales=True, is_open=True)
    return Capacity(live, free_cpus=ray.available_resources().get("CPU"))


def live_nodes() -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def launchable_nodes() -> list[Resources] | None:
    """Every worker that the autoscaler may launch, if it runs on this machine, as on a head."""
    if (path := _config_path()) is None:
        return None
    try:
        config = yaml.safe_load(Path(path).expanduser().read_bytes())
    except OSError:
        return None
    nodes: list[Resources] = []
    for name, kind in config.get("available_node_types", {}).items():
        usual = 0 if name == config.get("head_node_type") else _MOST_NODES_OF_A_TYPE
        count = min(kind.get("max_workers", usual), config.get("max_workers", usual))
        nodes += [kind.get("resources") or {}] * min(count, _MOST_NODES_OF_A_TYPE)
    return nodes


def _has_node_types() -> bool:
    """Whether the nodes were started by something that may start more, such as KubeRay."""
    reply = ray._private.worker.global_worker.gcs_client.get_cluster_status(timeout_s=60)
    nodes = GetClusterStatusReply.FromString(reply).cluster_resource_state.node_states
    return any(node.ray_node_type_name for node in nodes)


def _config_path() -> str | None:
    of_this_cluster = f"--logs-dir={ray._private.worker._global_node.get_logs_dir_path()}"
    for process in psutil.process_iter(["cmdline"]):
        if of_this_cluster in (arguments := process.info["cmdline"] or []):
            for argument in arguments:
                if argument.startswith("--autoscaling-config="):
                    return argument.partition("=")[2]
    return None
