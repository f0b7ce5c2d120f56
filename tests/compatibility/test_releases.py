import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import quorum
from tests.support.commands import ROOT, report_of
from tests.support.server import Server

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/program.py"))
# A later version may reword its sentences.
PROSE = {"note", "notes", "warnings", "caveats", "equal_length_warning"}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def assert_holds(now, then, where):
    """Fields may be added, but none may change or go."""
    if isinstance(then, dict):
        for key in then.keys() - PROSE:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then, rel=1e-3) if isinstance(then, float) else then), where


@pytest.mark.parametrize("run_id", ["judged", "generated"])
def test_its_store_opens_whole(release, run_id):
    run = quorum.open_run(release / "store", run_id)
    assert_holds(run.report, report_of(release / "store", run_id), run_id)
    for name in ("comparisons", "judges", "divergent_items", "items"):
        table = run.table(name)
        assert "task" in table.column_names
        pq.write_table(table, release / "table.parquet")


def test_its_program_works_and_pays_for_nothing_again(release):
    with Server() as server:
        result = subprocess.run(
            [sys.executable, "program.py"],
            cwd=release,
            env=os.environ | server.env | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stderr
    assert not server.log
