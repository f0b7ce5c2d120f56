"""Another package's LLM protocol, and items that lack a reference which an evaluator needs."""

import json
import re
import sys

import pandas as pd
import pytest

import quorum
from quorum.compose import load_judge
from quorum.evaluators.registry import resolved
from quorum.identity import identified_judge
from tests.support.commands import ROOT
from tests.support.gates import command_line
from tests.support.server import Server

OTHERS = """
from quorum.plugins import LlmProtocol, Measure, Metric, Traits

class ByRubric(LlmProtocol):
    instructions = "Rate it."
    traits = Traits(
        measures=(Measure("warmth", scale=(0, 10)),),
        per_dimension=Measure("", scale=(0, 10)),
        needs_rubric=True,
    )

class Backwards(LlmProtocol):
    instructions = "Count its errors."
    traits = Traits(measures=(Measure("errors", scale=(0, 9), lower_is_better=True),))

class Length(Metric):
    needs_reference = True

    def score(self, rows):
        return [len(row["output"]) / len(row["reference"].strip()) for row in rows]
"""
POINTS = """[quorum.evaluators]
tone = tone:Tone
by_rubric = others:ByRubric
backwards = others:Backwards
length = others:Length
"""
RUN = ["dataset.path=outputs.csv", "stop=all", "metrics=[]", "judges=[openai]"]


def rates(item, call):
    worth = 8 if item["output"].startswith("Guten") else 3
    names = ("formality", "fluency", "adequacy", "overall")
    warmth = 11 if item["source"].endswith("9") else worth - 1
    return {"justification": "So.", "warmth": warmth, **dict.fromkeys(names, worth)}


@pytest.fixture
def server(tmp_path, monkeypatch, new_packages):
    """Of ten items, the first two have no reference."""
    rows = [
        {"item_id": n, "language": "german", "source": f"Good day {n}", "system": system}
        | {"output": f"{text} {n}", "reference": ["", " "][n] if n < 2 else f"Guten Tag {n}"}
        for n in range(10)
        for system, text in (("warm", "Guten Tag"), ("cold", "Tach"))
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "outputs.csv", index=False)
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    (tmp_path / "tone.py").write_text(re.search(r"```python\n(# tone.py.*?)```", page, re.S)[1])
    (tmp_path / "others.py").write_text(OTHERS)
    (info := tmp_path / "tone-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tone\nVersion: 1\n")
    (info / "entry_points.txt").write_text(POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    with Server(rates) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running
    for module in ("tone", "others"):
        sys.modules.pop(module, None)


def test_the_manuals_protocol_is_planned_run_and_reported(server, tmp_path, capsys):
    arguments = [*RUN, "protocol=tone"]
    status, printed = command_line(capsys)("plan", "--json", *arguments)
    assert (status, json.loads(printed)["providers"][0]["provider"]) == (0, "openai")
    assert not server.calls()

    report = quorum.run(*arguments, "run_id=first").report
    asked = [item for call in server.calls() for item in call.items]
    assert {item["reference"] for item in asked} == {f"Guten Tag {n}" for n in range(2, 10)}
    [row] = report["comparisons"]
    assert (row["n_sampled"], row["n_wins"], row["is_metric"]) == (7, 7, False)
    assert row["missing_reasons"] == {"no_reference": 2, "invalid": 1}
    means = {r["dimension"]: r["mean"] for r in report["scores"] if r["model"] == "warm"}
    assert means == pytest.approx({"formality": 8, "warmth": 7})
    assert [m["name"] for m in report["judges"][0]["traits"]["measures"]] == [*means]
    assert "warmth" in (tmp_path / "quorum-store/runs/first/report.md").read_text()

    def paid_for(run_id):
        before = len(server.calls())
        quorum.run(*arguments, f"run_id={run_id}")
        return {item["source"] for call in server.calls()[before:] for item in call.items}

    assert paid_for("second") == {"Good day 9"}
    source = tmp_path / "tone.py"
    source.write_text(source.read_text().replace("keeps", "matches"))
    del sys.modules["tone"]
    assert len(paid_for("edited")) == 8


def test_a_protocols_measures_may_come_from_the_rubric(server):
    scores = quorum.run(*RUN, "protocol=by_rubric").report["scores"]
    means = {row["dimension"]: row["mean"] for row in scores if row["model"] == "cold"}
    assert means == pytest.approx({"warmth": 2, "fluency": 3, "adequacy": 3, "overall": 3})


def test_a_measure_that_would_crown_the_worse_output_is_refused(server):
    with pytest.raises(quorum.QuorumError, match="higher is better"):
        quorum.run(*RUN, "protocol=backwards")
    assert not server.calls()


@pytest.mark.parametrize("metric", ["chrf", "length"])
def test_a_metric_misses_the_items_without_a_reference(server, metric):
    report = quorum.run(*RUN[:-1], f"judges=[{metric}]", "stages=[pairwise,pointwise]").report
    rows = [*report["comparisons"], *report["scores"]]
    assert [row["missing_reasons"] for row in rows] == [{"no_reference": 2}] * 3
    assert all(row["is_metric"] for row in rows)


def test_on_an_engine_too_an_edited_protocol_is_a_new_judge(server, tmp_path):
    def key():
        judge = load_judge("engine", ["judge.engine.model=weights", "judge.engine.protocol=tone"])
        return identified_judge(resolved(judge)).fingerprint

    (tmp_path / "weights").mkdir()
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / "weights" / name).write_text("{}")
    before, source = key(), tmp_path / "tone.py"
    assert key() == before
    source.write_text(source.read_text().replace("keeps", "matches"))
    del sys.modules["tone"]
    assert key() != before
