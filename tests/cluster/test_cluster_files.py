"""cluster/ agrees with Ray's schema, the lock file and the shipped models. No cloud is called."""

import re
import shlex
import tomllib

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters

from quorum.compose import compose
from quorum.core.resources import CONF
from tests.support.commands import ROOT

FOLDER = ROOT / "cluster"
DOCKERFILE = (FOLDER / "Dockerfile").read_text()
LOCKED = {
    p["name"]: p.get("version") for p in tomllib.loads((ROOT / "uv.lock").read_text())["package"]
}
MOST_GPUS = max(yaml.safe_load(p.read_text()).get("gpus", 0) for p in CONF.glob("model/*.yaml"))
CLAIM, RAYJOB = yaml.safe_load_all((FOLDER / "rayjob.yaml").read_text())
KUBERAY = RAYJOB["spec"]["rayClusterSpec"]
CACHE = re.search(r"HF_HOME=(/\w+)/", DOCKERFILE)[1]


def as_launched(cloud):
    """With Ray's defaults filled in, some of which would open the dashboard or install packages."""
    from ray.autoscaler._private.util import prepare_config

    return prepare_config(yaml.safe_load((FOLDER / f"{cloud}.yaml").read_text()))


@pytest.fixture(params=["aws", "gcp"])
def launcher(request):
    return as_launched(request.param)


def test_launcher_configs_satisfy_rays_schema(launcher):
    from jsonschema import ValidationError
    from ray.autoscaler._private.util import validate_config

    validate_config(launcher)
    with pytest.raises(ValidationError):
        validate_config(launcher | {"idle_minutes": 1})


def test_aws_nodes_satisfy_ec2s_schema():
    ec2 = botocore.session.get_session().get_service_model("ec2")
    for kind in as_launched("aws")["available_node_types"].values():
        request = kind["node_config"] | {"MinCount": 1, "MaxCount": 1}
        validate_parameters(request, ec2.operation_model("RunInstances").input_shape)
        assert request["InstanceType"] in ec2.shape_for("InstanceType").enum


def test_spot_workers_start_from_zero_and_fit_every_shipped_model(launcher):
    workers = launcher["available_node_types"]
    head = workers.pop(launcher["head_node_type"])
    assert head["resources"] == {"CPU": 0} and "spot" not in str(head).lower()
    assert {kind["resources"].get("GPU", 0) for kind in workers.values()} == {0, 1, MOST_GPUS}
    for kind in workers.values():
        assert kind["min_workers"] == 0 < kind["max_workers"]
        assert "spot" in str(kind["node_config"]).lower()
        assert ("--gpus all" in str(kind)) == ("GPU" in kind["resources"])
    assert sum(kind["max_workers"] for kind in workers.values()) <= launcher["max_workers"]


def test_a_launched_cluster_is_closed_and_only_its_head_gets_keys(launcher):
    assert launcher["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in launcher["head_start_ray_commands"][-1]
    assert "0.0.0.0" not in str(launcher)
    assert "quorum-keys" in str(launcher["docker"].pop("head_run_options"))
    assert "quorum-keys" not in str(launcher)


def test_launched_nodes_share_the_cache_and_install_nothing(launcher):
    assert f"--volume /mnt/cache:{CACHE}" in launcher["docker"]["run_options"]
    assert launcher["head_setup_commands"] == launcher["worker_setup_commands"] == []


def test_the_rayjob_is_closed_and_only_its_head_gets_keys():
    head = KUBERAY["headGroupSpec"]
    assert KUBERAY["authOptions"] == {"mode": "token"} and head["serviceType"] == "ClusterIP"
    assert head["template"]["spec"]["containers"][0]["envFrom"][0]["secretRef"]
    assert "secret" not in str(KUBERAY["workerGroupSpecs"]).lower()
    assert "runtimeEnvYAML" not in RAYJOB["spec"]


def test_the_rayjob_scales_from_zero_and_shares_the_cache():
    head, workers = KUBERAY["headGroupSpec"], KUBERAY["workerGroupSpecs"]
    assert KUBERAY["rayVersion"] == LOCKED["ray"]
    assert KUBERAY["enableInTreeAutoscaling"] and RAYJOB["spec"]["shutdownAfterJobFinishes"]
    assert head["rayStartParams"]["num-cpus"] == "0"
    assert workers
    assert all(w["replicas"] == w["minReplicas"] == 0 < w["maxReplicas"] for w in workers)
    pods = [group["template"]["spec"] for group in (head, *workers)]
    gpus = [pod["containers"][0]["resources"]["limits"].get("nvidia.com/gpu", 0) for pod in pods]
    assert gpus == [0, 1, MOST_GPUS, 0]
    for pod in pods:
        assert pod["containers"][0]["volumeMounts"][0]["mountPath"] == CACHE
        assert pod["volumes"][0]["persistentVolumeClaim"]["claimName"] == CLAIM["metadata"]["name"]


def test_the_rayjobs_commands_are_valid():
    for command in shlex.split(RAYJOB["spec"]["entrypoint"])[-1].split("&&"):
        _, script, *overrides = shlex.split(command)
        assert (ROOT / script).is_file() and compose(overrides)


def test_the_image_matches_the_project():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = pyproject["project"]
    assert set(re.findall(r"--extra (\w+)", DOCKERFILE)) == set(project["optional-dependencies"])
    cuda = re.search(r"FROM nvidia/cuda:(\d+\.\d+\.)", DOCKERFILE)[1]
    assert LOCKED["nvidia-cuda-runtime"].startswith(cuda)
    copied = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert all((ROOT / name).exists() for name in copied)
    shipped = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert {project["readme"], *project["license-files"], *shipped, "jobs"} <= set(copied)
