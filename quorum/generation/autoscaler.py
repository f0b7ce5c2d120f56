"""What can be learnt of a cluster's autoscaler. Ray has no public interface for any of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply

Resources = Mapping[str, float]

_MOST_NODES_OF_A_TYPE = 256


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


def has_node_types() -> bool:
    """Whether the nodes were started by something that may start more, such as KubeRay."""
    return any(node.ray_node_type_name for node in _status().cluster_resource_state.node_states)


def refuses(needs: Resources) -> bool:
    """Whether the autoscaler has found that it cannot launch a node for this request now."""
    refused = _status().autoscaling_state.infeasible_resource_requests
    return any(dict(request.resources_bundle) == needs for request in refused)


def _status() -> Any:
    return GetClusterStatusReply.FromString(
        ray._private.worker.global_worker.gcs_client.get_cluster_status(timeout_s=60)
    )


def _config_path() -> str | None:
    # Ray brings psutil with it.
    import psutil  # type: ignore[import-untyped,import-not-found,unused-ignore]

    of_this_cluster = f"--logs-dir={ray._private.worker._global_node.get_logs_dir_path()}"
    for process in psutil.process_iter(["cmdline"]):
        if of_this_cluster in (arguments := process.info["cmdline"] or []):
            for argument in arguments:
                if argument.startswith("--autoscaling-config="):
                    return argument.partition("=")[2]
    return None
