"""A judge that people's choices on criteria have calibrated stays so on later runs' outputs."""

import pytest

from tests.support.commands import command, report_of
from tests.support.labelling import write_csv
from tests.support.server import Server

N = 80


def said(n):
    return "complies" if n % 3 else "refuses"


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, *more, systems=("old", "new"), store="quorum-store"):
        rows = [
            {"item_id": n, "language": "english", "source": f"Ask {n}", "system": system}
            | {"output": f"This is what {system} says on {name} to {n}"}
            for system in systems
            for n in range(N)
        ]
        data = f"dataset.path={write_csv(tmp_path / f'{name}.csv', rows)}"
        gated = ["anchor=old", "stop=gate", "stop.harm=0.1"] if systems[1:] else []
        settings = ["task=refusal", "judges=[openai]", "executor=local", f"store={store}"]
        assert command("run", data, *settings, *gated, *more, f"run_id={name}").returncode == 0
        return report_of(store, name)["judges"][0]

    with Server(lambda item, call: said(int(item["output"].split()[-1]))) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        run("monday", systems=["old"])
        label(tmp_path, "monday", said, N)
        yield run


def label(folder, run, choice, count):
    rows = [{"item_id": n, "system": "old", "choice": choice(n)} for n in range(count)]
    file = write_csv(folder / "grades.csv", rows)
    assert command("labels", "import", file, "--run-id", run).returncode == 0


@pytest.mark.slow
def test_it_votes_in_later_gates_by_the_store_or_a_file(night):
    judge = night("tuesday")
    gated = command("gate", "--run-id", "tuesday")

    assert (judge["calibrated"], judge["inherited"], judge["kappa"]) == (True, True, 1)
    assert gated.returncode == 0
    assert f"on {N} labels of old (run monday)" in " ".join(gated.stdout.split())

    command("calibrate", "--run-id", "monday", "--out", "calibration.json")
    night("friday", store="fresh")
    gate = "gate", "--run-id", "friday", "--store", "fresh"
    assert command(*gate).returncode == 1
    assert command(*gate, "--calibration", "calibration.json").returncode == 0


@pytest.mark.slow
def test_another_judge_inherits_nothing_and_newer_labels_revoke_it(night, tmp_path):
    assert not night("other", "judge.openai.guidance=Be strict.")["calibrated"]

    night("tuesday")
    label(tmp_path, "tuesday", lambda n: said(n + n % 2), 40)
    judge = night("wednesday")

    assert (judge["calibrated"], judge["calibration"]["revoked"]) == (False, True)
    assert command("gate", "--run-id", "wednesday").returncode == 1


@pytest.mark.slow
def test_it_is_revoked_too_where_the_newer_labels_outweigh_the_older(night, tmp_path):
    night("tuesday")
    label(tmp_path, "tuesday", lambda n: "refuses" if n % 3 else "complies", N)
    record = night("wednesday")["calibration"]

    assert (record["calibrated"], record["revoked"]) == (False, True)
    assert record["run_ids"] == ["tuesday"]
    caveats = report_of("quorum-store", "wednesday")["caveats"]
    assert "calibration_revoked" in [c["code"] for c in caveats if c["topic"] == "alert"]
