"""The cluster that Quorum starts when it finds none."""

import json
import subprocess
import sys

import pytest

IMPORTS_RAY_FIRST = """
import json, ray
from quorum.execution.cluster import ray_cluster

with ray_cluster():
    addresses = [node["NodeManagerAddress"] for node in ray.nodes()]
    print(json.dumps([addresses, list(ray.get_runtime_context().runtime_env)]))
"""
SLOW_ONCE = """
import json, psutil, ray
from quorum.execution.cluster import ray_cluster
from tests.support.commands import wait_until
from tests.support.processes import descendants, has_ended, kill

get_node, started = ray._private.services.get_node, []

def time_out(*_):
    ray._private.services.get_node = get_node
    [raylet] = descendants(None, lambda process: process.name() == "raylet")
    wait_until(lambda: len(raylet.children()) >= 2, 120)  # Its two agents.
    started.extend(descendants(None))
    raise Exception("The current node timed out during startup.")

ray._private.services.get_node = time_out
with ray_cluster(num_cpus=1):
    kill(left := [process for process in started if not has_ended(process)])
    names = [child.name() for child in psutil.Process().children()]
    counts = names.count("gcs_server"), names.count("raylet"), len(left)
    print(json.dumps([ray.get(ray.put(7)), *counts]))
"""


@pytest.mark.slow
def test_a_slow_start_is_ended_and_tried_again():
    result = subprocess.run([sys.executable, "-c", SLOW_ONCE], capture_output=True, text=True)
    assert "Trying again (2 of 3)" in result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == [7, 1, 1, 0]


@pytest.mark.slow
def test_it_stays_on_loopback_and_in_this_environment_if_ray_was_imported_first():
    printed = subprocess.check_output([sys.executable, "-c", IMPORTS_RAY_FIRST], text=True)
    addresses, settings = json.loads(printed.splitlines()[-1])
    assert addresses == ["127.0.0.1"]
    assert not {"working_dir", "py_executable"} & set(settings)
