"""The gate's second test, of serious errors, and its comparison of checks and faults."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import fisher_exact

from quorum.core.keys import digest
from quorum.gate.run_report import RunReport
from quorum.gate.suite_report import SuiteReport
from quorum.stats.noninferiority import excess_p_value
from tests.support.commands import command, report_of
from tests.support.gates import SAYS_YES, write_json
from tests.support.labelling import write_csv
from tests.support.server import Server
from tests.support.server.policies import by_score
from tests.support.simulation import Trial, counted, stratum

EQUAL = counted(390, 390, 420)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("harms", "finding", "items"),
    [
        (counted(0, 0, 1200), "no_worse", 140),
        (counted(0, 120, 1080), "more_serious_errors", 140),
        (counted(120, 0, 1080), "no_worse", 100),
        (counted(150, 198, 852), "harm_open", 1200),
        # The judge may have failed on exactly the ruined outputs.
        (counted(0, 0, 1130, 70), "harm_open", 1200),
    ],
)
def test_a_model_within_the_margin_passes_only_if_it_does_no_harm(harms, finding, items):
    found = Trial(stratum(1200, rule="gate")).one(EQUAL, harms)
    assert (found.conclusion.margin_finding, len(found.outcomes)) == (finding, items)
    serious = found.conclusion.gate.serious
    assert (serious.rise_high < 0.05) == (finding == "no_worse")
    assert serious.surely_rise == (finding == "more_serious_errors")


@pytest.mark.parametrize(("n_documents", "short_of"), [(58, "documents"), (59, None)])
def test_clean_documents_must_be_enough_to_have_shown_a_ruined_one(n_documents, short_of):
    assert (0.95**n_documents > 0.05) == bool(short_of)
    items = {"german": [(str(i), i, f"d{i % n_documents}") for i in range(200)]}
    trial = Trial(stratum(200, rule="gate"), items=items)
    assert trial.one(EQUAL, np.full(200, 0.5)).conclusion.gate.serious.short_of == short_of


def test_the_test_of_a_slice_is_fishers():
    expected = fisher_exact([[7, 13], [5, 75]], alternative="greater").pvalue
    assert excess_p_value(7, 20, 12, 100) == pytest.approx(expected)


def run(name, n, *settings, **systems):
    """Each system is a function of the item's number. The first twelve items are one document."""
    rows = [
        {"item_id": at, "language": "german", "source": f"Room {at} is on the left side."}
        | {"doc_id": "law" if at < 12 else at, "domain": "legal" if at < 12 else "news"}
        | {"reference": f"Der Raum {at} liegt links.", "system": system, "output": write(at)}
        for system, write in systems.items()
        for at in range(n)
    ]
    settings = [f"dataset.path={write_csv(Path('outputs.csv'), rows)}", "anchor=old", *settings]
    settings += ["stages=[generate,pairwise]", "metrics=[]", "executor=local", f"run_id={name}"]
    result = command("run", "stop=gate", *settings)
    assert result.returncode == 0, result
    return ["stop=gate", *settings], result.stdout


def gate(name, *flags):
    result = command("gate", "--run-id", name, "--out", "out", *flags)
    assert result.returncode < 3, result
    with open("out/gate.json") as file:
        return RunReport(**json.load(file))


def said(report, code):
    return " ".join(finding.text for finding in report.findings if finding.code == code)


def whole(at):
    return f"Das Zimmer {at} liegt auf der linken Seite."


def misnumbered(at):
    return whole(at + 500 * (at % 5 == 4))


def test_a_check_that_falls_is_a_defect_past_the_cap_and_one_that_rises_never():
    run("worse", 80, "stop.cap=20", old=whole, new=misnumbered)
    assert "numbers it is worse than old on 16 of 80" in said(gate("worse"), "check_fall")
    run("mends", 80, old=misnumbered, new=whole)
    report = gate("mends", "--trust", "chrf")
    assert report.verdict == "PASS"
    assert "however bad" in said(report, "allows") and said(report, "no_harm_test")


def test_a_domain_that_a_file_has_cut_short_is_named():
    run("cut", 60, old=whole, new=lambda at: whole(at)[: 12 if at < 12 else None])
    (defect,) = gate("cut").defects
    assert "cut-short outputs rose to 12 of 60" in defect and "domain=legal" in defect


def test_ending_the_anchors_rambling_is_not_cutting_short():
    run("mends", 60, old=lambda at: whole(at) * (4 if at % 3 else 1), new=whole)
    assert not gate("mends").defects


def test_a_case_that_nothing_weighs_is_a_doubt_and_earlier_reports_still_load(tmp_path):
    cases = [{"id": "checked", "checks": [SAYS_YES]}, {"id": "bare"}]
    suite = write_json(tmp_path / "suite.json", {"cases": cases})
    outputs = write_csv(Path("o.csv"), [{"case_id": case["id"], "output": "yes"} for case in cases])
    result = command("gate", "--suite", suite, "--outputs", outputs, "--out", "out")
    assert result.returncode == 1 and "No check covers 1 case ('bare')" in result.stdout
    written = json.loads((tmp_path / "out/gate.json").read_text())
    earlier = {"suite": "s", "cases": written["cases"], "verdict": "PASS", "doubts": []}
    loaded = SuiteReport(**earlier, unused_outputs=["stray"])
    assert loaded.verdict == "PASS"
    assert [found.code for found in loaded.findings] == ["no_judge", "unchecked", "unused_outputs"]


def quality(source, text):
    return 0 if "nicht" in text else 4 if "!" in text else 2 if ".." in text else 3


def equal(at):
    return whole(at) + ("!", "..", " .")[at % 3]


def ruined(at):
    """A quarter are negated, and the rest read better."""
    return whole(at).replace("liegt", "liegt nicht") if at % 4 == 0 else whole(at) + "!"


@pytest.fixture
def server(monkeypatch):
    with Server(by_score(quality, serious=lambda *texts: not quality(*texts))) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def severity_items(server):
    return [item for call in server.calls() for item in call.items if "criteria" in item]


@pytest.fixture
def calibrated(server):
    run("labels", 60, "judges=[openai]", "stop=all", old=whole, new=equal)
    assert not severity_items(server)
    votes = [
        {"item_id": at, "system_a": "new", "system_b": "old", "winner": ("a", "b", "tie")[at % 3]}
        for at in range(60)
    ]
    flags = "--run-id", "labels", "--annotator", "scripted"
    assert command("labels", "import", write_csv(Path("votes.csv"), votes), *flags).returncode == 0
    return server


@pytest.mark.slow
def test_a_checkpoint_that_wins_and_ruins_fails(calibrated):
    _, printed = run("ruined", 200, "judges=[openai]", old=whole, new=ruined)
    report = gate("ruined")
    assert report.verdict == "FAIL" and "more serious errors" in said(report, "serious_errors")
    assert [("nicht" in e.output) for e in report.matchups[0].examples] == [True] * 3
    assert "more serious errors" in printed
    votes = [
        {
            "item_id": at,
            "system": "new",
            "criterion": "serious",
            "choice": "no" if at % 2 else "yes",
        }
        for at in range(200)
    ]
    flags = write_csv(Path("serious.csv"), votes), "--run-id", "ruined", "--annotator", "scripted"
    assert command("labels", "import", *flags).returncode == 0
    (pair,) = gate("ruined").matchups
    order = sorted(range(200), key=lambda at: digest("order", 0, str(at)))
    judged = order[: pair.readings[0].n_sampled]
    assert pair.n_severity_votes == len(judged)
    assert pair.n_severity_agreed == sum(at % 4 != 2 for at in judged)
    assert pair.n_serious_to_both == sum(at % 4 == 0 for at in judged)
    assert command("history", "--out", "history.html").returncode == 0
    with open("history.html", encoding="utf-8") as page:
        assert "Fell in ruined." in page.read()


@pytest.mark.slow
def test_the_loser_of_each_decided_pair_is_asked_about_once(calibrated):
    settings, printed = run("equal", 200, "judges=[openai]", old=whole, new=equal)
    (row,), asked = report_of("quorum-store", "equal")["comparisons"], severity_items(calibrated)
    assert len(asked) == row["n_wins"] + row["n_losses"]
    for item in asked:
        assert quality("", item["output"]) < quality("", item["materials"]["other_output"])
        assert [(c["name"], c["choices"]) for c in item["criteria"]] == [("serious", ["yes", "no"])]
    report = gate("equal")
    assert report.verdict == "PASS" and "up to 5 more of every 100" in said(report, "allows")
    assert said(report, "severity_unchecked")
    rate = report.matchups[0].readings[0].win_rate
    rows = json.loads(command("history", "--judge", "openai", "--json").stdout)
    assert rows[-1]["win_rate"] == rate
    assert f"{rate:.0%}" in printed
    calibrated.log.clear()
    assert command("run", *settings).returncode == 0 and not calibrated.log


@pytest.mark.slow
def test_a_plan_prices_the_question_and_a_run_without_it_goes_on_so(calibrated):
    settings, _ = run("plain", 200, "judges=[openai]", "stop.harm=null", old=whole, new=equal)
    assert said(gate("plain"), "no_harm_test")
    settings.remove("stop.harm=null")
    calibrated.log.clear()
    assert "goes on so" in command("run", *settings).stdout and not calibrated.log
    plans = (
        command("plan", *settings, "run_id=next", "store=fresh", f"stop.harm={harm}", "--json")
        for harm in ("0.05", "null")
    )
    both, one = (json.loads(plan.stdout) for plan in plans)
    assert both["total"]["calls"][1] == 1.5 * one["total"]["calls"][1]
    assert "widen stop.harm" in both["too_short"]


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["score", "mqm"])
def test_ratings_say_what_is_serious_and_an_advisory_judge_raises_the_alarm(server, protocol):
    def rating(item, call):
        value = quality("", item["output"])
        error = {"span": "", "category": "other", "severity": "minor" if value else "major"}
        return {"score": 50 + 10 * value, "errors": [error] * (value < 4)}

    server.policy = rating
    run("rated", 80, "judges=[openai,anthropic]", f"protocol={protocol}", old=whole, new=ruined)
    assert report_of("quorum-store", "rated")["panel"][0]["margin_finding"] == "more_serious_errors"
    assert not severity_items(server)
    report = gate("rated")
    assert report.verdict == "DEGRADED" and "serious errors" in said(report, "advisory_alarm")


@pytest.mark.slow
def test_history_follows_a_fixed_baseline_while_the_other_names_change():
    for night in (1, 2):
        systems = {"base": whole, f"step{night}": whole, f"step{night + 1}": whole}
        run(f"night{night}", 20, f"anchor=[step{night},base]", **systems)
    rows = json.loads(command("history", "--json").stdout)
    later = [row for row in rows if row["run_id"] == "night2"]
    assert [row["previous_run_id"] for row in later] == ["night1"] * 2
