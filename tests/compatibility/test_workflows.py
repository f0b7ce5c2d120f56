"""The two promises, for what `workflows.py` recorded with commit 1f45114."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import quorum
from tests.compatibility import workflows
from tests.compatibility.recorded import assert_holds, assert_resumed, records, unpacked
from tests.compatibility.recording import (
    result_of,
    start,
    starts_of,
    succeed,
)
from tests.support.commands import report_of
from tests.support.server import Server

FOLDER = Path(__file__).parent / "0.1.0-1f45114"
RUNS = starts_of(FOLDER)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """No test writes to it."""
    return unpacked(FOLDER, tmp_path_factory.mktemp("release"))


@pytest.fixture
def server(monkeypatch):
    with Server(workflows.policy, chat=workflows.chat) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("ACME_BASE_URL", server.env["OPENAI_BASE_URL"])
        monkeypatch.setenv("ACME_API_KEY", server.env["OPENAI_API_KEY"])
        yield server


@pytest.mark.parametrize("run_id", RUNS)
def test_a_stored_run_opens_whole(release, monkeypatch, new_packages, run_id):
    monkeypatch.syspath_prepend(release)
    store = release / "store"
    run = quorum.open_run(store, run_id)
    assert run.complete == (run_id not in workflows.CUT_SHORT)
    results = pq.read_table(store / "runs" / run_id / "results.parquet").to_pylist()
    assert results
    assert_holds(
        {"report": run.report, "results": run.table("results").to_pylist()},
        {"report": report_of(store, run_id), "results": results},
        run_id,
    )


def test_a_signature_names_the_version_that_computed_the_figure(release):
    report = quorum.open_run(release / "store", "mqm").report
    rows = [report[table][0] for table in ("comparisons", "scores", "leaderboard", "people")]
    assert {row["signature"].partition("|")[0] for row in rows} == {f"version:{quorum.__version__}"}
    assert report["version"] == "0.1.0" != quorum.__version__


@pytest.mark.parametrize("run_id", workflows.WITH_SPANS)
def test_the_export_has_the_same_spans(release, tmp_path, run_id):
    succeed(f"export --store {release}/store --run-id {run_id} --scores --out {tmp_path}")
    then = {path.stem: records(path) for path in release.glob(f"expected/{run_id}/*.jsonl")}
    assert then["spans"]
    assert_holds({name: records(tmp_path / f"{name}.jsonl") for name in then}, then, run_id)


@pytest.mark.parametrize("name", workflows.RESULTS)
def test_a_command_gives_the_same_result(release, monkeypatch, tmp_path, name):
    monkeypatch.chdir(release)
    then = json.loads(Path("expected", name).read_bytes())
    assert_holds(json.loads(result_of(workflows.RESULTS, name, tmp_path)), then, name)


@pytest.mark.slow
@pytest.mark.parametrize("run_id", [run for run in RUNS if run != "cut-endpoints"])
def test_a_stored_run_resumes_with_no_paid_call(release, work_in, server, run_id):
    work_in(release)
    before, facts = report_of("store", run_id), _keys("generations", "judgments")
    result = start(run_id, RUNS[run_id], server)
    assert result.returncode == (run_id in workflows.CUT_SHORT), result
    assert not server.log
    # Nor has an engine or a metric worked again.
    assert _keys("generations", "judgments") == facts
    assert_resumed(report_of("store", run_id), before, run_id)


def _keys(*tables):
    columns = (pq.read_table(f"store/facts/{table}", columns=["key"])["key"] for table in tables)
    return sorted(key for column in columns for key in column.to_pylist())


def test_hosted_candidates_go_on_where_they_were_cut_short(release, work_in, server):
    work_in(release)
    assert start("cut-endpoints", RUNS["cut-endpoints"], server).returncode == 0
    # Of 8 items, the model with a revision had answered all, and the one without it 3.
    assert (len(server.calls("openai")), len(server.calls("anthropic"))) == (0, 5)
    (row,) = report_of("store", "cut-endpoints")["comparisons"]
    assert (row["n_sampled"], row["n_missing"]) == (8, 0)
    assert 0 < len({item["source"] for call in server.calls() for item in call.items}) <= 5


@pytest.mark.slow
def test_a_gate_run_goes_on_where_its_budget_ended(release, work_in, server):
    work_in(release)
    keys = _keys("judgments")
    assert start("cut-gate", f"{RUNS['cut-gate']} budget_usd=5", server).returncode == 0
    asked = sum(len(call.items) for call in server.calls())
    assert asked == len({*_keys("judgments")} - {*keys}) > 0
    (row,) = report_of("store", "cut-gate")["comparisons"]
    # The release had judged 15 items in both orders.
    assert asked <= 2 * (row["n_sampled"] - 15)


@pytest.mark.slow
def test_a_program_that_follows_the_manual_works(release, work_in, server, run_program):
    work_in(release)
    run_program()
