"""Scheduling on pretend GPUs. The cluster is this module's own, so it runs in another process."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.engines import events, generate, scripted, work_for

pytestmark = pytest.mark.slow


def scenarios(folder):
    from quorum.execution.cluster import ray_cluster

    def model(scenario, name, seconds, **settings):
        return scripted(
            name,
            options={"log": f"{folder}/{scenario}", "seconds": seconds, "is": name},
            **settings,
        )

    plans = {
        "parallel": [work_for(model("parallel", name, 1, gpus=1), 20) for name in "ab"],
        "in_turn": [
            work_for(model("in_turn", name, 0.1, gpus=gpus))
            for name, gpus in [("a", 2), ("b", 1), ("c", 2), ("d", 3)]
        ],
        "pool": [work_for(model("pool", "a", 0.5, gpus=1, max_replicas=2, batch_size=1), 60)],
    }
    found = {}
    with ray_cluster(num_cpus=4, num_gpus=2):
        import ray

        from quorum.execution.ray_executor import RayExecutor

        for scenario, work in plans.items():
            results = list(generate(RayExecutor(), work))
            deadline = time.monotonic() + 30
            while ray.available_resources().get("GPU") != 2 and time.monotonic() < deadline:
                time.sleep(0.1)
            found[scenario] = {
                "outputs": sum(hasattr(each, "text") for each in results),
                "failures": [each.reason for each in results if hasattr(each, "reason")],
                "gpus": {each.model: each.gpus for each in results if hasattr(each, "gpus")},
                "free": ray.available_resources().get("GPU"),
                "events": events(f"{folder}/{scenario}"),
            }
    Path(folder, "found.json").write_text(json.dumps(found))


@pytest.fixture(scope="module")
def found(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("gpus")
    command = [sys.executable, "-m", "tests.generation.test_gpus", folder]
    subprocess.run(command, check=True, timeout=1200, cwd=request.config.rootpath)
    return json.loads((folder / "found.json").read_text())


def turns(scenario):
    models = [model for model, _, _ in scenario["events"]]
    return [model for i, model in enumerate(models) if models[i - 1 : i] != [model]]


def test_models_that_fit_together_generate_side_by_side(found):
    assert found["parallel"]["outputs"] == 40
    assert len(turns(found["parallel"])) > 2


def test_models_that_do_not_fit_together_take_turns(found):
    scenario = found["in_turn"]
    assert turns(scenario) == ["a", "b", "c"]
    assert scenario["outputs"] == 30
    assert scenario["gpus"] == {"a": 2, "b": 1, "c": 2}
    [failure] = scenario["failures"]
    assert "d could not generate. It needs 3 GPU" in failure and "at most 2 GPU" in failure


def test_a_pool_grows_to_max_replicas(found):
    assert found["pool"]["outputs"] == 60
    assert len({process for _, event, process in found["pool"]["events"] if event == "call"}) == 2


def test_gpus_are_released_when_generation_ends(found):
    assert [scenario["free"] for scenario in found.values()] == [2, 2, 2]


if __name__ == "__main__":
    scenarios(sys.argv[1])
