"""The two promises: what a release stored opens and resumes, and its programs keep working."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import quorum
from quorum.gate.run_report import RunReport
from quorum.gate.suite_report import SuiteReport
from tests.compatibility import features
from tests.compatibility.recorded import assert_holds, assert_resumed, records, unpacked
from tests.compatibility.recording import (
    result_of,
    start,
    starts_of,
    succeed,
)
from tests.support.commands import report_of
from tests.support.server import Server
from tests.support.server.batches import Batch

HERE = Path(__file__).parent
FEATURES = HERE / "0.1.0-features"
STARTS = starts_of(FEATURES)


@pytest.fixture(scope="module")
def recorded_features(tmp_path_factory):
    """The folder with its archive unpacked. No test writes to it."""
    return unpacked(FEATURES, tmp_path_factory.mktemp("release"))


@pytest.fixture
def server(monkeypatch):
    with Server(features.policy, chat=features.chat) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize("run_id", ["judged", "generated"])
def test_the_first_store_opens_whole(tmp_path, run_id):
    store = shutil.copytree(HERE / "0.1.0" / "store", tmp_path / "store")
    run = quorum.open_run(store, run_id)
    assert_holds(run.report, report_of(store, run_id), f"{run_id}/report")
    for name in ("comparisons", "judges", "divergent_items", "items"):
        table = run.table(name)
        assert "task" in table.column_names
        pq.write_table(table, tmp_path / "table.parquet")


def test_the_first_program_works_and_pays_for_nothing_again(work_in, server, run_program):
    work_in(HERE / "0.1.0")
    run_program()
    assert not server.log


@pytest.mark.slow
def test_a_program_that_follows_the_manual_works(recorded_features, work_in, server, run_program):
    work_in(recorded_features)
    run_program()


@pytest.mark.parametrize("run_id", STARTS)
def test_a_stored_run_gives_the_same_figures(recorded_features, tmp_path, run_id):
    store = recorded_features / "store"
    run = quorum.open_run(store, run_id)
    assert_holds(run.report, report_of(store, run_id), f"{run_id}/report")
    items = pq.read_table(store / "runs" / run_id / "items.parquet")
    assert_holds(run.table("items").to_pylist(), items.to_pylist(), f"{run_id}/items")
    succeed(f"export --store {store} --run-id {run_id} --scores --out {tmp_path}")
    for name in ("pairwise", "pointwise"):
        then = records(recorded_features / "expected" / "exports" / run_id / f"{name}.jsonl")
        assert_holds(records(tmp_path / f"{name}.jsonl"), then, f"{run_id}/{name}")


@pytest.mark.parametrize("name", features.RESULTS)
def test_a_command_gives_the_same_result(recorded_features, work_in, server, name):
    work_in(recorded_features)
    then = json.loads(Path("expected", name).read_bytes())
    if name == "audit.json":
        # The recorded audit was a repeat. The first one here pays for the probes of savings alone,
        # which that release lacked: three questions on one pack, each asked twice.
        result_of(features.RESULTS, name, "out")
        assert len(server.log) == 6
        server.log.clear()
    assert_holds(json.loads(result_of(features.RESULTS, name, "out")), then, name)
    # Only a suite's answers were never stored.
    assert len(server.log) == (name == "gate-suite/gate.json")


@pytest.mark.parametrize(("name", "kind"), [("gate-run", RunReport), ("gate-suite", SuiteReport)])
def test_a_stored_gate_report_loads(recorded_features, name, kind):
    text = (recorded_features / "expected" / name / "gate.json").read_bytes()
    assert kind.model_validate_json(text).verdict == json.loads(text)["verdict"]


@pytest.mark.slow
@pytest.mark.parametrize("run_id", [run for run in STARTS if run not in ("missing", "pending")])
def test_a_stored_run_resumes_with_no_paid_call(recorded_features, work_in, server, run_id):
    work_in(recorded_features)
    before = report_of("store", run_id)
    result = start(run_id, STARTS[run_id][-1], server)
    assert result.returncode == (run_id in features.UNFINISHED), result
    assert not server.log
    assert_resumed(report_of("store", run_id), before, run_id)


def test_a_resumed_run_asks_only_for_what_was_missing(recorded_features, work_in, server):
    work_in(recorded_features)
    (before,) = report_of("store", "missing")["comparisons"]
    server.policy = lambda item, call: 3 if "output" in item else "tie"
    assert start("missing", STARTS["missing"][-1], server).returncode == 0
    asked = {item["source"] for call in server.calls() for item in call.items}
    assert len(asked) == before["n_missing"] > 0
    assert all("tram" in source for source in asked)
    (after,) = report_of("store", "missing")["comparisons"]
    assert (after["n_missing"], after["n_wins"]) == (0, before["n_wins"])


def test_a_pending_batch_is_collected_and_not_submitted_again(recorded_features, work_in, server):
    work_in(recorded_features)
    batches = json.loads(Path("expected/batches.json").read_bytes())
    server.batches.by_id = {batch["id"]: Batch(**batch) for batch in batches}
    result = start("pending", STARTS["pending"][-1], server)
    assert result.returncode == 0, result
    assert {call.step for call in server.log} == {"poll"}
    report = report_of("store", "pending")
    assert [(row["n_sampled"], row["n_missing"]) for row in report["comparisons"]] == [(6, 0)] * 3
    assert {row["n"] for row in report["scores"]} == {6}


@pytest.mark.parametrize("run_id", ["panel", "columns", "own", "dialogue", "samples", "hosted"])
@pytest.mark.usefixtures("at_the_makers")
def test_a_new_run_finds_every_stored_fact_by_its_key(recorded_features, work_in, server, run_id):
    work_in(recorded_features)
    # With one look, a stop rule that has been corrected cannot want other items.
    arguments = f"{STARTS[run_id][-1]} store=store stop.cap=20".replace("SERVER", server.url)
    plan = json.loads(succeed(f"plan --json {arguments}"))
    # Nobody vouched for that engine, so its outputs, and the verdicts on them, are to come.
    afresh = [model["model"] for model in plan["models"] if model["to_generate"]]
    assert afresh == (["shouting"] if run_id in ("samples", "hosted") else [])
    assert (plan["total"]["calls"] == [0, 0]) == (not afresh)
