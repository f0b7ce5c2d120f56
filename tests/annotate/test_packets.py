import openpyxl
import pytest
from typer.testing import CliRunner

from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.cli.app import app
from quorum.core.errors import QuorumError
from quorum.store.labels import read_labels
from tests.support.labelling import (
    assessed,
    better,
    graded,
    graded_run,
    human_rates,
    read_rows,
    write_csv,
)
from tests.support.runs import stored_run


def packet(store, path, pairs=60):
    flags = ["--store", store.location, "--run-id", store.run_id, "--out", str(path)]
    CliRunner().invoke(
        app, ["labels", "packet", *flags, "--pairs", str(pairs)], catch_exceptions=False
    )
    return path


def fill(path, chosen=slice(None)):
    rows = [{key.lstrip("\ufeff"): cell for key, cell in row.items()} for row in read_rows(path)]
    for row in rows[chosen]:
        row["winner"] = better(row["a"], row["b"]).upper()
    rows[0]["annotator"] = "anna"
    return write_csv(path, rows[::-1])


@pytest.fixture
def store(tmp_path):
    return graded_run(tmp_path / "store")


def test_a_packet_is_blind_and_reads_back_as_a_random_sample(store, tmp_path):
    sheet = packet(store, tmp_path / "packet.csv")
    assert "alpha" not in sheet.read_text() and "omega" not in sheet.read_text()
    assert 15 < sum("take 0" in row["a"] for row in read_rows(sheet)) < 45
    import_labels(store, fill(sheet), ImportOptions())
    assessment = assessed(store)
    assert (assessment.judges[0].kappa, assessment.judges[0].n_labels) == (1, 60)
    assert {label.annotator for label in read_labels(store)} == {"anna"}
    assert human_rates(store)
    assert "60 already stored" in import_labels(store, sheet, ImportOptions())[0]
    assert len(read_rows(packet(store, tmp_path / "next.csv"))) == 20


@pytest.mark.parametrize(("chosen", "random"), [(slice(25), True), (slice(None, None, 2), False)])
def test_stopping_early_keeps_the_sample_random_but_picking_rows_does_not(
    store, tmp_path, chosen, random
):
    said = import_labels(store, fill(packet(store, tmp_path / "p.csv"), chosen), ImportOptions())
    assert bool(human_rates(store)) == random
    assert ("no random sample" in said[-1]) != random


def test_pairs_of_models_take_turns_and_identical_outputs_are_left_out(tmp_path):
    outputs = graded(40, models="abc")
    outputs["b"][:20] = outputs["a"][:20]
    rows = read_rows(packet(graded_run(tmp_path, outputs=outputs), tmp_path / "p.csv", 30))
    assert all(row["a"] != row["b"] for row in rows)
    assert sum("take 1" in row["a"] + row["b"] for row in rows) == 15


def test_cells_stay_text_and_a_workbook_reads_back(tmp_path):
    store = graded_run(tmp_path, outputs={"x": ["=1+1", "@SUM(A1) 2"], "y": ["-2+3", " +\x07 4"]})
    rows = read_rows(packet(store, tmp_path / "text.csv"))
    assert [row[side][0] for row in rows for side in "ab"] == ["'"] * 4

    path = packet(store, tmp_path / "book.xlsx")
    book = openpyxl.load_workbook(path)
    cells = [cell for row in book.active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"} and "=1+1" in [c.value for c in cells]
    book.active["F2"] = "tie"
    book.save(path)
    import_labels(store, path, ImportOptions(annotator="ben"))
    assert [(label.winner, label.annotator) for label in read_labels(store)] == [("tie", "ben")]


def test_a_sheet_is_never_overwritten(store, tmp_path):
    sheet = packet(store, tmp_path / "packet.csv")
    with pytest.raises(QuorumError, match="exists"):
        packet(store, sheet)


def test_the_wrong_key_or_run_is_refused(store, tmp_path):
    sheet = fill(packet(store, tmp_path / "packet.csv"))
    other = graded_run(store.location, outputs=graded(seed=1), run_id="other")
    packet(other, tmp_path / "other.csv")
    for run, key, message in [
        (store, tmp_path / "other.key.json", "not in the key"),
        (store, tmp_path / "absent.json", "not a packet's key"),
        (other, None, "Import it with --run-id run"),
    ]:
        with pytest.raises(QuorumError, match=message):
            import_labels(run, sheet, ImportOptions(), key)
    assert not read_labels(store)


def test_characters_that_xml_cannot_hold_do_not_stop_a_workbook(tmp_path):
    outputs = {"alpha": ["a\ufffe\x0b1"], "omega": ["b\uffff2"]}
    store = stored_run(
        tmp_path / "store", {"german": outputs}, {"judge": lambda _: "tie"}, stages=("pairwise",)
    )
    sheet = openpyxl.load_workbook(packet(store, tmp_path / "packet.xlsx", 1)).active
    assert {"a\ufffd\ufffd1", "b\ufffd2"} <= {cell.value for cell in sheet[2]}
