"""Ray's real autoscaler, whose GPU workers start from zero on this machine."""

import json
import subprocess
import sys
from itertools import groupby

import pytest

from quorum.execution.cluster import ray_cluster
from tests.support.cluster import Cluster
from tests.support.commands import ROOT, quorum, report_of, wait_until
from tests.support.engines import (
    counted_events,
    events,
    generate,
    scripted,
    wordy,
    work_for,
    write_sources,
)
from tests.support.processes import has_ended


def drive(knows_node_types):
    with ray_cluster():
        from quorum.execution import ray_internals
        from quorum.execution.ray_executor import RayExecutor

        if not knows_node_types:
            # As under KubeRay, where the autoscaler has a container of its own.
            ray_internals.launchable_nodes = lambda: None
        work = [
            work_for(scripted("fits", gpus=1), 4),
            work_for(scripted("huge", gpus=8, node_timeout=5), 4),
        ]
        results = list(generate(RayExecutor(), work))
        gpus = sum(node.get("GPU", 0) for node in ray_internals.live_nodes())
    outputs = sum(hasattr(each, "text") for each in results)
    print(json.dumps([outputs, gpus, [each.reason for each in results if hasattr(each, "reason")]]))


@pytest.fixture
def cluster_environment():
    path = {"PYTHONPATH": str(ROOT)}
    with Cluster({"CPU": 1, "GPU": 1}, env=path, dashboard=False, max_workers=2) as cluster:
        yield cluster.environment | {"RAY_ADDRESS": cluster.address, "PYTHONPATH": str(ROOT)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("node_types", "cause"),
    [
        ("known", "It needs 8 GPU, 1 CPU on one node, and no node type"),
        ("unknown", "No node with 8 GPU"),
    ],
)
def test_a_worker_is_launched_and_an_impossible_request_reported(
    cluster_environment, node_types, cause
):
    command = [sys.executable, "-m", "tests.generation.test_autoscaler", node_types]
    printed = subprocess.check_output(command, env=cluster_environment, text=True, timeout=400)
    outputs, gpus, [failure] = json.loads(printed.splitlines()[-1])
    # Left to itself, Ray Data asks for a second node.
    assert (outputs, gpus) == (4, 1)
    assert f"huge could not generate. {cause}" in failure


@pytest.mark.slow
def test_candidates_and_judge_take_turns_on_one_gpu_and_give_it_back(tmp_path):
    log, once = tmp_path / "log", tmp_path / "once"
    dying = {"fault": "die", "from_call": 2, "once": once}
    arguments = [
        *("run", "models=[ours]", "anchor=base", "stop=decide", "stop.look=5"),
        *("stages=[generate,pairwise]", "judges=[engine]", "judge.engine.model=umpire"),
        *(wordy("ours", log, 1, gpus=1), wordy("base", log, gpus=1)),
        *(wordy("umpire", log, options=dying, gpus=1), f"store={tmp_path}/store", "run_id=run"),
        write_sources(tmp_path / "data.jsonl", 30, ("german", "french")),
    ]
    with Cluster({"CPU": 4, "GPU": 1}, env={"PYTHONPATH": str(ROOT)}, dashboard=False) as cluster:
        env = cluster.environment | {"RAY_ADDRESS": cluster.address, "PYTHONPATH": str(ROOT)}
        result = quorum(*arguments, env=env)
        assert result.returncode == 0, result.stderr
        # On a busy machine, a node may be removed between two turns or fail to start.
        nodes = cluster.workers()
        assert nodes
        wait_until(lambda: all(map(has_ended, nodes)))

    report = report_of(tmp_path / "store")
    assert [(row["winner"], row["n_missing"]) for row in report["comparisons"]] == [("ours", 0)] * 2
    turns = [model for model, _ in groupby(model for model, _, _ in events(log))]
    assert turns == ["ours", "base", "engine"]
    # The judge's first replica was killed.
    assert counted_events(log, "load") == {"ours": 1, "base": 1, "engine": 2}
    assert [row["gpu_seconds"] > 0 for row in report["engines"]] == [True] * 3


if __name__ == "__main__":
    drive(sys.argv[1] == "known")
