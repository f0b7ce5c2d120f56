import json

import pyarrow.parquet as pq
import pytest

from quorum.core.errors import QuorumError
from quorum.replay.run import load_run
from quorum.reporting.export import export
from quorum.reporting.publish import write_reports
from tests.support.commands import quorum
from tests.support.reports import HOSTILE, fair, hostile_run, scripted_run
from tests.support.runs import stored_run


def items_of(store):
    write_reports(store)
    return pq.read_table(store.locate("items.parquet")).to_pylist(maps_as_pydicts="strict")


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_each_item_row_has_its_own_texts_verdict_and_scores(tmp_path):
    rows = items_of(scripted_run(tmp_path, "wltm", {"a": fair, "b": fair}))
    assert len(rows) == 8
    for row in rows:
        item = row["item_id"]
        assert (row["source"], row["anchor_output"]) == (f"source {item}", f"{item} 0 t")
        assert row["output"] == f"{item} 1 {row['verdict'][0]}"
    win, loss, tie, missing = sorted(rows[:4], key=lambda row: row["item_id"])
    assert (win["winner"], loss["winner"], tie["tie_reason"]) == ("ours", "theirs", "judge_tie")
    assert (win["scores"]["overall"], win["anchor_scores"]["overall"]) == (4, 3)
    assert (win["tier"], missing["error"]) == ("MULTI_JUDGE_CONVERGED", "invalid")


def test_without_pairs_there_is_a_row_per_output(tmp_path):
    scored = items_of(scripted_run(tmp_path, "wl", stages=("pointwise",)))
    assert sorted(row["scores"]["overall"] for row in scored) == [2, 3, 3, 4]
    unjudged = items_of(scripted_run(tmp_path, "wl", {}, run_id="unjudged"))
    assert [(row["provider"], row["verdict"]) for row in unjudged] == [(None, None)] * 4


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"stages": ("generate", *more)}
            for more in (("pairwise", "pointwise"), ("pointwise",), ())
        ),
        {"panel": "rotate"},
        {"stop": {"rule": "gate"}},
    ],
)
def test_a_language_that_is_worked_on_in_parts_gives_the_same_files(
    tmp_path, monkeypatch, settings
):
    def judge(question):
        is_severity = "other_output" in (question.extra or {}).get("materials", {})
        return {"serious=yes": 1.0, "serious=no": 0.0} if is_severity else fair(question)

    store = scripted_run(tmp_path, "wltmwwl", {"a": judge, "b": judge}, **settings)

    def files():
        write_reports(store)
        tables = [pq.read_table(store.locate(f"{name}.parquet")) for name in ("items", "results")]
        return store.get("report.json"), *(table.to_pylist() for table in tables)

    whole = files()
    monkeypatch.setattr("quorum.analysis.results._GROUP_ROWS", 4)
    for module in ("store.uses", "sequential.loop", "replay.results"):
        monkeypatch.setattr(f"quorum.{module}.BLOCK_ITEMS", 3)
    assert files() == whole
    assert pq.read_metadata(store.locate("items.parquet")).num_row_groups > 1


def test_item_texts_stay_as_typed(tmp_path):
    rows = items_of(hostile_run(tmp_path))
    assert {(row["item_id"], row["output"], row["reasoning"]) for row in rows} == {
        (text, text, text) for text in HOSTILE
    }


def test_export_has_one_record_per_order(tmp_path):
    scripted_run(tmp_path / "store", "wltm")
    done = quorum("export", "--store", tmp_path / "store", "--run-id", "run", "--out", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    (path,) = tmp_path.glob("*.jsonl")
    records = {(record["item_id"], record["swap_run"]): record for record in lines_of(path)}
    assert len(records) == 8
    for item, winner in zip("0123", ["ours", "theirs", None, None], strict=True):
        first, second = records[item, False], records[item, True]
        assert first["output_a_model"] == second["output_b_model"] != first["output_b_model"]
        assert first["winner_model"] == second["winner_model"] == winner
    assert (records["2", True]["winner"], records["2", True]["error"]) == ("tie", None)
    assert (records["3", True]["winner"], records["3", True]["error"]) == (None, "invalid")


def test_export_keeps_a_record_on_one_line_and_adds_scores_on_request(tmp_path):
    reason = "Größe\u2028\x85\nend"

    def judge(question):
        given = {"winner": "A"} if question.b else {"scores": {"overall": 3.0}}
        return given | {"justification": reason}

    store = stored_run(tmp_path, {"german": {"x": ["a"], "y": ["b"]}}, {"j": judge})
    written = export(load_run(store), tmp_path / "out", scores=True)
    assert [[r["reasoning"] for r in lines_of(path)] for path in written] == [[reason] * 2] * 2


def test_export_into_a_file_names_the_fix(tmp_path):
    view = load_run(scripted_run(tmp_path, "w"))
    with pytest.raises(QuorumError, match="--out"):
        export(view, tmp_path / "format.json")
