"""A grade is a rate in percent wherever people read it."""

import json
import re
from pathlib import Path

import pytest

import quorum
from tests.support.commands import command
from tests.support.labelling import write_csv
from tests.support.server import Server


def grade(item, call):
    return {"answer": item["output"].split()[0]}


def graded(run_id, right, *settings):
    """`right` has how many of ten answers each model gets right."""
    rows = [
        {"item_id": n, "language": "english", "source": f"Q{n}?", "reference": "A", "system": model}
        | {"output": f"{'correct' if n < count else 'incorrect'} {model}"}
        for model, count in right.items()
        for n in range(10)
    ]
    data = f"dataset.path={write_csv(Path(f'{run_id}.csv'), rows)}"
    return quorum.run("task=qa", data, "stop=all", "executor=local", f"run_id={run_id}", *settings)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(grade) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.mark.slow
def test_compare_and_history_give_a_grade_in_percent_and_json_as_a_share(server):
    for run_id, count in (("one", 8), ("two", 3)):
        graded(run_id, {"m": count}, "judges=[openai]")
    assert re.search(r"grade +openai +80% +30% +-50 ", command("compare", "one", "two").stdout)
    said = command("history", "--show", "scores", "--out", "page.html").stdout
    assert re.search(r"grade +two .* 30% \(\d+–\d+%\) +-50 pts", said)
    assert ">100%<" in Path("page.html").read_text().partition('id="scores"')[2]
    rows = json.loads(command("history", "--show", "scores", "--json").stdout)
    assert [row["mean"] for row in rows if row["dimension"] == "grade"] == [0.8, 0.3]
    changes = json.loads(command("compare", "one", "two", "--json").stdout)["figures"]
    assert [row["after"] for row in changes if row["about"] == "grade"] == [0.3]


@pytest.mark.slow
@pytest.mark.parametrize(("panel", "rates"), [((), [0.85, 0.25]), (("panel=rotate",), [0.9, 0.3])])
def test_two_graders_give_the_summary_their_mean_grade(server, panel, rates):
    def strict(item, call):
        """One of them marks the first answer wrong."""
        is_strict = not panel and call.provider == "anthropic" and item["source"] == "Q0?"
        return {"answer": "incorrect"} if is_strict else grade(item, call)

    server.policy = strict
    judges = "judges=[openai,anthropic]"
    report = graded("two", {"good": 9, "poor": 3}, judges, "anchor=poor", *panel).report
    whole = [row for row in report["summary"] if row["language"] == "all"]
    assert [row["score"] for row in whole] == pytest.approx(rates)
    assert {(row["label"], row["is_rate"]) for row in whole} == {("mean grade (panel)", True)}
    said = command("report", "--run-id", "two").stdout
    assert re.search(rf"good +{rates[0]:.0%} ", said) and "Elo" not in said
    assert command("export", "--run-id", "two", "--out", "out", "--paper").returncode == 0
    table = Path("out/systems-english.md").read_text()
    assert "ordered by grade" in table and "Elo" not in table
    assert f"| good | {rates[0]:.0%} |" in table and f"| poor | {rates[1]:.0%} |" in table


@pytest.mark.slow
def test_a_papers_tables_and_chart_give_a_grade_in_percent_and_its_csv_as_a_share(server):
    graded("r", {"good": 9, "poor": 3}, "judges=[openai]")
    assert command("export", "--run-id", "r", "--out", "out", "--paper").returncode == 0
    files = {path.name: path.read_text() for path in Path("out").iterdir()}
    assert "| good | 90% |" in files["systems-english.md"]
    assert r"good & \textbf{90\%}" in files["systems-english.tex"]
    assert re.search(r">90% \(\d+–\d+%\)<", files["scores-english-openai.svg"])
    assert ",0.9," in files["systems-english.csv"]
