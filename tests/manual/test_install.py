"""The package, installed outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT, report_of

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]


def sh(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    result = subprocess.run([*map(str, command)], cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_judge_only_install_has_no_torch_and_the_local_extra_generates(tmp_path, source):
    if source == "wheel":
        sh("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT, cwd=tmp_path)
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        url = f"git+{ROOT.as_uri()}"
    empty, bin_folder = tmp_path / "empty", tmp_path / "venv/bin"
    empty.mkdir()
    sh("uv", "venv", "--python", sys.executable, tmp_path / "venv", cwd=empty)
    # The locked versions, which are already in uv's cache.
    locked = sh("uv", "export", "--frozen", "--no-hashes", "--no-emit-project", cwd=ROOT)
    (tmp_path / "locked.txt").write_text(locked)
    install = ["uv", "pip", "install", "-p", bin_folder / "python", "-c", tmp_path / "locked.txt"]

    sh(*install, f"quorum @ {url}", cwd=empty)
    assert "torch" not in sh("uv", "pip", "freeze", "-p", bin_folder / "python", cwd=empty)
    table = ROOT / "examples/data/translations.csv"
    sh(bin_folder / "quorum", "run", f"dataset.path={table}", "run_id=judged", cwd=empty)
    assert report_of(empty / "quorum-store", "judged")["comparisons"][0]["n_sampled"] > 0

    sh(*install, f"quorum[local] @ {url}", cwd=empty)
    sh(bin_folder / "quorum", "run", "max_items=4", "run_id=run", cwd=empty)
    report = report_of(empty / "quorum-store")
    assert {row["model"] for row in report["outputs"]} == {"t5-small", "flan-t5-base"}
    assert {row["n_sampled"] for row in report["comparisons"]} == {4}
