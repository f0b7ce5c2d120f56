"""Ray's real autoscaler, whose GPU workers start from zero on this machine."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from quorum.runtime.cluster import private_environment, ray_cluster
from tests.support.engines import scripted, work_for

PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
STEPS = (
    "initialization",
    "setup",
    "head_setup",
    "worker_setup",
    "head_start_ray",
    "worker_start_ray",
)
CONFIG = {
    "cluster_name": "test",
    "max_workers": 1,
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    "upscaling_speed": 1.0,
    "idle_timeout_minutes": 5,
    **{f"{step}_commands": [] for step in STEPS},
    "provider": {
        "type": "external",
        "module": PROVIDER,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {
            "resources": {"CPU": 1, "GPU": 1},
            "node_config": {},
            "min_workers": 0,
            "max_workers": 1,
        },
    },
}
HEAD_ID = "f" * 51 + "00000"


def drive(knows_node_types):
    with ray_cluster():
        from quorum.generation import autoscaler, stage

        if not knows_node_types:
            # As under KubeRay, where the autoscaler has a container of its own.
            autoscaler.launchable_nodes = lambda: None
            stage._REFUSAL_SECONDS = 5
        work = [work_for(scripted("fits", gpus=1), 4), work_for(scripted("huge", gpus=8), 4)]
        results = list(stage.generate(work, threading.Event()))
    outputs = sum(hasattr(each, "text") for each in results)
    print(json.dumps([outputs, [each.reason for each in results if hasattr(each, "reason")]]))


@pytest.fixture
def cluster_environment():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        port, client_port = a.getsockname()[1], b.getsockname()[1]
    address = f"127.0.0.1:{port}"
    # Not pytest's folder, whose path is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        config = Path(scratch, "cluster.yaml")
        config.write_text(
            json.dumps(CONFIG | {"provider": CONFIG["provider"] | {"gcs_address": address}})
        )
        environment = os.environ | private_environment(Path(scratch)) | {"PYTHONPATH": os.getcwd()}
        head = subprocess.Popen(
            [
                Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--num-cpus=0",
                f"--port={port}", f"--temp-dir={scratch}", f"--autoscaling-config={config}",
                "--include-dashboard=false", "--dashboard-agent-listen-port=0",
                f"--ray-client-server-port={client_port}",
                "--min-worker-port=0", "--max-worker-port=0",
            ],
            env=environment | {
                "RAY_FAKE_CLUSTER": "1",
                "RAY_enable_autoscaler_v2": "1",
                "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
                "RAY_NODE_TYPE_NAME": CONFIG["head_node_type"],
                "AUTOSCALER_UPDATE_INTERVAL_S": "1",
                "PYTHONUNBUFFERED": "1",
            },
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )  # fmt: skip
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield environment | {"RAY_ADDRESS": address}
        finally:
            os.killpg(head.pid, signal.SIGKILL)
            head.communicate()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("node_types", "cause"),
    [("known", "no node type of this cluster has that"), ("unknown", "can launch no such node")],
)
def test_a_worker_is_launched_and_an_impossible_request_reported(
    cluster_environment, node_types, cause
):
    command = [sys.executable, "-m", "tests.generation.test_autoscaler", node_types]
    printed = subprocess.check_output(command, env=cluster_environment, text=True, timeout=400)
    outputs, [failure] = json.loads(printed.splitlines()[-1])
    assert outputs == 4
    assert "huge could not generate. It needs 8 GPU" in failure and cause in failure


if __name__ == "__main__":
    drive(sys.argv[1] == "known")
