"""Release 0.1.0 recorded no address from the environment."""

import json
from pathlib import Path

import pytest

from tests.compatibility import workflows
from tests.compatibility.recorded import unpacked
from tests.compatibility.recording import (
    succeed,
)
from tests.support.commands import report_of
from tests.support.server import Server

NIGHT = "experiment=nightly.yaml dataset.path=wednesday.csv seed=1 run_id=thursday"


@pytest.mark.slow
def test_behind_a_proxy_verdicts_are_paid_for_again_and_calibrations_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(unpacked(Path(__file__).parent / "0.1.0-1f45114", tmp_path))
    with Server(workflows.policy) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        plan = json.loads(succeed(f"plan --json {NIGHT} store=store"))
        assert plan["total"]["stored_judgments"] == 0
        assert plan["paid_again"]
        for store in ("store", "fresh"):
            succeed(f"run {NIGHT} store={store}")
    assert {row["inherited"] for row in report_of("store", "thursday")["judges"]} == {True}
    gate = "gate --store fresh --run-id thursday"
    succeed(gate, 1)
    succeed(f"{gate} --calibration calibration.json", 2)
