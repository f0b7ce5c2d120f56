"""Swept seeds are repeats of one measurement."""

import csv
import re
from statistics import stdev

import pytest

from tests.support.commands import command, report_of

pytestmark = pytest.mark.slow


def swept(tmp_path, *arguments):
    """`ours` gives the reference on 48 of 60 items, and `theirs` on the others."""
    rows = [("item_id", "language", "source", "reference", "system", "output")]
    for n in range(60):
        for system, is_right in (("ours", n % 5), ("theirs", not n % 5)):
            output = f"Satz {n}." if is_right else "Etwas anderes."
            rows.append((n, "de", f"Sentence {n}.", f"Satz {n}.", system, output))
    with open(tmp_path / "outputs.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    run = [f"dataset.path={file.name}", f"store={tmp_path}", "run_id=run", "anchor=theirs"]
    done = command("run", "--multirun", "seed=0,1,2", "stop=all", *run, *arguments)
    assert done.returncode == 0, done.stderr
    return report_of(tmp_path)


def numbers(text):
    return [float(found) for found in re.findall(r"\d+(?:\.\d+)?", text)]


def test_seeds_on_the_same_outputs_are_no_surer_than_one(tmp_path):
    report = swept(tmp_path, "stages=[pairwise]", "metrics=[]")
    one, answer = report["overall"][0], report["answer"]

    assert (answer["text"], answer["winner"]) == (
        "ours is better than theirs over 3 seeds.",
        "ours",
    )
    interval = [100 * one["ci_low"], 100 * one["ci_high"]]
    assert numbers(answer["basis"]) == pytest.approx([3, 80, *interval, 80, 80, 0], abs=1.5)
    fields = ("elo", "elo_ci_low", "elo_ci_high")
    pooled, alone = report["summary"][0], report["leaderboard"][0]
    assert {row["task"] for row in report["summary"]} == {"translation"}
    found = [pooled[name] for name in ("score", "ci_low", "ci_high")]
    assert found == pytest.approx([alone[name] for name in fields], rel=0.02)


def test_scores_are_pooled_with_their_spread(tmp_path):
    report = swept(tmp_path, "stages=[pointwise]", "pointwise_items=20", "metrics=[]")
    means = [row["mean"] for row in report["scores"] if row["model"] == "ours"]

    [sentence] = re.findall(r"ours scores (.*?)(?:Pooled|$)", report["answer"]["basis"])
    mean, _, _, *spread = numbers(sentence)
    assert len(set(means)) > 1 and "task" not in report["answer"]["text"]
    expected = [sum(means) / 3, min(means), max(means), stdev(means)]
    assert [mean, *spread] == pytest.approx(expected, abs=0.01)
    pooled = report["summary"][0]
    assert (pooled["task"], pooled["score"]) == ("translation", pytest.approx(expected[0]))
    screen = (tmp_path / "runs/run/report.md").read_text().partition("How this was measured")[0]
    assert len(re.findall(r"^\| ours ", screen, re.MULTILINE)) == 1


def test_seeds_do_not_narrow_a_corpus_metric(tmp_path):
    report = swept(tmp_path, "judges=[]", "metrics=[chrf]")
    pooled = report["summary"][0]
    alone = next(row for row in report["metrics"] if row["model"] == "ours")

    found = [pooled[name] for name in ("score", "ci_low", "ci_high")]
    assert found == pytest.approx([alone[name] for name in ("score", "ci_low", "ci_high")])
