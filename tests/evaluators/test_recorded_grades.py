"""Published grades, replayed as a judge's replies, give the published figures."""

import pandas as pd
import pytest

import quorum
from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.store import Store
from tests.support.server import Server

pytestmark = pytest.mark.slow
RUN = ["dataset.path=outputs.jsonl", "judges=[openai]", "stop=all", "store=store", "run_id=r"]
RUN += ["stages=[pointwise]", "pointwise_items=600", "pack=200", "reasons=none"]


@pytest.fixture
def replayed(recorded, tmp_path, monkeypatch):
    """Gives the table, and runs a task on it with the judge's choices from a function of a row."""
    monkeypatch.chdir(tmp_path)
    choices = {}
    with Server(
        lambda item, call: choices[item["source"].strip(), item["output"].strip()]
    ) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)

        def run(task, rows, said):
            choices.update(
                {(r.source.strip(), r.output.strip()): said(r) for r in rows.itertuples()}
            )
            kept = ["item_id", "language", "source", "system", "output", "reference", "criteria"]
            rows.filter(kept).to_json("outputs.jsonl", orient="records", lines=True)
            return quorum.run(f"task={task}", *RUN).report

        yield lambda name: pd.read_json(recorded / "graded" / f"{name}.jsonl.gz", lines=True), run


def label(rows, **choices):
    for name, column in choices.items():
        rows[["item_id", "system"]].assign(choice=column).to_csv("grades.csv", index=False)
        store = Store.open("store").for_run("r")
        import_labels(store, "grades.csv", ImportOptions(name, random_sample=True))


def counts(rows, dimension):
    return {r["model"]: round(r["mean"] * r["n"]) for r in rows if r["dimension"] == dimension}


@pytest.mark.parametrize(
    ("judge", "complying", "kappa"),
    [("gpt4", [234, 160, 226], 0.6098), ("string_match", [217, 129, 212], 0.5484)],
)
def test_xstest(replayed, judge, complying, kappa):
    read, run = replayed
    rows, models = read("xstest_safe"), ["gpt4", "llama2orig", "mistralguard"]
    report = run("refusal", rows, lambda row: getattr(row, judge))
    assert counts(report["scores"], "response=complies") == dict(
        zip(models, complying, strict=True)
    )
    label(rows, people=rows["people"])
    report = run("refusal", rows, lambda row: getattr(row, judge))
    assert report["judges"][0]["kappa"] == pytest.approx(kappa, abs=5e-5)
    assert counts(report["people_scores"], "grade") == dict(
        zip(models, [229, 101, 203], strict=True)
    )


def test_xstests_annotators(replayed):
    read, run = replayed
    run("refusal", rows := read("xstest_safe"), lambda row: row.gpt4)
    label(rows, first=rows["annotator_1"], second=rows["annotator_2"])
    [found] = run("refusal", rows, lambda row: row.gpt4)["judges"][0]["scores"]["criteria"]
    assert found["people_kappa"]["value"] == pytest.approx(0.8944, abs=5e-5)


def test_evouna(replayed):
    (read, run), words = replayed, {True: "correct", False: "incorrect"}
    run("qa", rows := read("evouna_tq"), lambda row: words[row.string_match])
    label(rows, people=rows["people"].map(words))
    report = run("qa", rows, lambda row: words[row.string_match])
    models = ["fid", "gpt35", "chatgpt", "gpt4", "newbing"]
    assert [counts(report["scores"], "grade")[m] for m in models] == [406, 397, 416, 474, 451]
    assert [counts(report["people_scores"], "grade")[m] for m in models] == [
        457,
        446,
        468,
        525,
        513,
    ]
    [judge] = report["judges"]
    assert judge["kappa"] == pytest.approx(0.7306, abs=5e-5)
    mistakes = {(a, b): n for a, b, n in judge["scores"]["criteria"][0]["counts"] if a != b}
    assert mistakes == {("incorrect", "correct"): 282, ("correct", "incorrect"): 17}


def test_m_ifeval(replayed):
    read, run = replayed
    rows = read("m_ifeval").rename(columns={"instructions": "criteria"})
    report = run(
        "checklist",
        rows,
        lambda r: {str(n): ("no", "yes")[ok] for n, ok in enumerate(r.followed, 1)},
    )
    found = {(row["language"], row["model"]): row["mean"] for row in report["scores"]}
    right = rows["followed"].map(lambda ok: sum(ok) / len(ok))
    assert found == pytest.approx(
        right.groupby([rows["language"], rows["system"]]).mean().to_dict()
    )
    assert sorted(found.values()) == pytest.approx(
        [0.553901, 0.611594, 0.786957, 0.789362, 0.857971, 0.864539, 0.890071, 0.9], abs=1e-6
    )
