"""In a task without judges, the checks compare the models."""

import pytest

from quorum.analysis.build import analyse, build_report
from quorum.config.task import Task
from quorum.replay.run import load_run
from quorum.reporting.first_screen import print_first_screen
from tests.support import runs
from tests.support.commands import command, write_outputs
from tests.support.runs import by_score, stored_run

CHECKS = [{"type": "contains", "value": "yes"}]
TASK = Task(name="quiz", kind="instruction", rubric=runs.TASK.rubric, checks=CHECKS)


def outputs(n=100, **passes):
    """Each model passes so many of every 20 items."""
    return {
        model: [f"{'yes' if at % 20 < share else 'no'} {model}" for at in range(n)]
        for model, share in passes.items()
    }


def report(tmp_path, rows, judges=None, **settings):
    store = stored_run(tmp_path, rows, judges or {}, definition=TASK, **settings)
    return build_report(analyse(load_run(store)))


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["precision", "all", "best", "rank", "gate"])
def test_the_checks_name_the_winner_under_any_stop_rule(tmp_path, rule):
    found = report(tmp_path, {"german": outputs(old=7, new=16)}, stop={"rule": rule}, pairs=None)
    (row,) = found.comparisons
    assert (row.provider, row.model, row.n_losses) == ("checks", "new", 0)
    assert found.answer.provider == "checks"
    assert found.answer.winner == "new" or (rule, found.answer.code) == ("gate", "no_worse")
    assert found.pooled_ratings("quiz", "checks")[0].model == "new"
    assert [row.mean for row in found.checks] == [0.35, 0.8]


def test_a_check_against_the_judges_winner_is_an_alert_and_is_printed(tmp_path, capsys):
    prefers_old = by_score(lambda source, text: 5 if "old" in text else 1)
    found = report(tmp_path, {"german": outputs(40, old=2, new=18)}, {"gpt": prefers_old})
    assert (found.answer.winner, {row.provider for row in found.comparisons}) == ("old", {"gpt"})
    assert (
        "A check points the other way: old scores below new, on contains 10% against 90%."
        in found.lines("alert")
    )
    print_first_screen(found)
    assert "10% against 90%" in capsys.readouterr().out


def test_one_model_gets_its_rate_and_its_weakest_languages(tmp_path):
    rows = {"german": outputs(40, x=18), "irish": outputs(40, x=6), "french": outputs(40, x=18)}
    text = report(tmp_path, rows).answer.text
    assert text.startswith("x scores 70% (")
    assert text.endswith("It is weakest in Irish at 30% (18–45%).")


def test_one_models_lowest_language_may_be_chance(tmp_path):
    judge = by_score(lambda source, text: 5 if "yes" in text else 3)
    rows = {"german": outputs(20, x=10), "irish": outputs(20, x=9)}
    text = report(tmp_path, rows, {"gpt": judge}, stages=("pointwise",)).answer.text
    assert text.startswith("x scores 3.95 (")
    assert "weakest in Irish at 3.90" in text and text.endswith("that could be chance.")


def test_a_model_that_collapses_is_not_called_no_worse(tmp_path):
    rows = {"german": {"old": [""] * 200, "new": [""] * 200}}
    found = report(tmp_path, rows, stop={"rule": "gate"})
    assert found.answer.code == "collapsed"
    assert not any("is no worse" in line for line in (found.answer.text, *found.lines("alert")))


def test_lines_in_the_wrong_language_have_a_rate_and_a_warning(tmp_path):
    german = "Das Paket ist unterwegs und kommt wahrscheinlich schon morgen früh bei Ihnen an."
    mixed = f"{german}\nPlease let us know if there is anything else that we can do."
    found = report(tmp_path, {"german": {"x": [german, german, german, mixed] * 5}})
    rates = {row.fault: row.mean for row in found.faults}
    assert (rates["wrong_language"], rates["wrong_language_by_line"]) == (0, 0.25)
    assert "mixed_languages" in {caveat.code for caveat in found.caveats}


def test_a_limit_on_serious_errors_is_refused_where_no_llm_tests_it(tmp_path):
    settings = [*write_outputs(tmp_path / "outputs.csv", 5), "anchor=theirs", "stop=gate"]
    done = command("plan", *settings, "task=qa", "stop.harm=0.01", f"store={tmp_path}/store")

    assert "stop.harm has no effect: only an LLM judge" in done.stderr
