"""What to do about a run's answer, and the step that would take it further."""

import math
import shlex
from typing import NamedTuple

from quorum.analysis.answer.one_model import main_row
from quorum.analysis.calibration.record import CALIBRATED_ITEMS
from quorum.analysis.caveats.weights import DOUBTS
from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, AnswerCode, Caveat
from quorum.analysis.sentences import places
from quorum.core.wording import dollars, listed, measured
from quorum.stopping.comparisons import FAILED

_ACTIONS: dict[AnswerCode, str] = {
    "equivalent": "Use either model: choose by cost or speed.",
    "only_ties": "Choose on other grounds, or try harder items.",
    "too_much_missing": "Get the missing verdicts before you choose.",
    "unjudged": "Get verdicts before you choose.",
    "judges_disagree": "Let people decide.",
    "judge_failed": "Mend the judge before you choose.",
    "nothing_compared": "Add a judge or a check.",
}
_MOST_SHORTLISTED = 3


class Step(NamedTuple):
    text: str
    command: str = ""


def action(report: Report) -> str:
    """One short sentence. It never recommends more than the alerts allow."""
    answer = report.answer
    if not answer.complete:
        return "Finish the run before you decide."
    if answer.code != "judge_failed" and (at_gate := _at_gate(report)):
        return at_gate
    if answer.winner:
        return _use(report, answer.winner)
    if answer.code in _ACTIONS:
        return _ACTIONS[answer.code]
    has_tasks = len(report.repeats) > 1
    if has_tasks and any(one.winner for one in report.task_answers):
        return "Choose task by task."
    whole = [row for row in report.summary if row.language == ALL and not row.column]
    if len(models := {row.model for row in report.outputs}) == 1 and whole:
        if broken := _languages(_alerts(report, "collapse")):
            return f"Mend the outputs of {whole[0].model} in {places(broken)}."
        if any(row.judge_failed for row in whole):
            return _ACTIONS["judge_failed"].replace("choose", "quote a score")
        return "Quote each task's score." if has_tasks else _expect(report)
    best = {row.task: row.model for row in whole if row.best and not report.pairs()}
    if len(best) == len(report.repeats) and len(winners := {*best.values()}) == 1:
        return _use(report, winners.pop())
    board = report.pooled_ratings(answer.task or "", answer.provider or "")
    left = [row.model for row in board if row.may_be_best]
    if answer.code in ("shared_first", "contenders") and 1 < len(left) < len(models):
        return f"Shortlist {f'{len(left)} models' if left[_MOST_SHORTLISTED:] else listed(left)}."
    return "Do not choose yet."


def _expect(report: Report) -> str:
    row = next(row for row in report.summary if row.language == ALL and not row.column)
    main = main_row(report, row.task)
    # The summary may show another measure, such as the mean of several checks.
    if main and main.human_mean is not None and math.isclose(main.mean or 0, row.score):
        return (
            f"Expect about {measured(row, main.human_mean)} from {row.model}, by people's labels."
        )
    return f"Expect about {measured(row, row.score)} from {row.model}."


def _alerts(report: Report, *codes: str) -> list[Caveat]:
    return [c for c in report.caveats if c.topic == "alert" and c.code in codes]


def _languages(caveats: list[Caveat]) -> list[str]:
    return list(dict.fromkeys(language for caveat in caveats for language in caveat.languages))


def _is_doubted(report: Report) -> bool:
    """People's votes settle a doubt, where the answer follows them."""
    judged = {row.task for row in report.pairs() if row.judges}
    followed = {
        a.task for a in report.task_answers if a.provider in report.providers(a.task or "")[:1]
    }
    return any(caveat.task in judged & followed for caveat in _alerts(report, *DOUBTS))


def _use(report: Report, winner: str) -> str:
    own = [c for c in _alerts(report, "collapse", "loses_language") if c.models[0] == winner]
    lost = _languages(own)
    if _is_doubted(report):
        return f"Check the judge before you use {winner}."
    if _alerts(report, "checks_contradict") or {row.language for row in report.strata} <= {*lost}:
        return f"Read the outputs of {winner} before you use it."
    return f"Use {winner}, except in {places(lost)}." if lost else f"Use {winner}."


def _at_gate(report: Report) -> str:
    """Under a test of the margin, the question is whether a model may replace its anchor."""
    rows = [row for row in report.leading(report.by_language()) if row.margin_finding]
    if not rows:
        return ""
    models = list(dict.fromkeys(row.model for row in rows))
    collapsed = {caveat.models[0] for caveat in _alerts(report, "collapse")}
    failed = collapsed | {row.model for row in rows if row.margin_finding in FAILED}
    unsure = {row.model for row in rows if row.margin_finding != "no_worse"}
    if fit := [model for model in models if model not in failed | unsure]:
        return f"Accept {listed(fit, _MOST_SHORTLISTED)} if the gate agrees."
    return f"Keep {rows[0].anchor_model}{'' if {*models} <= failed else ' for now'}."


def next_step(report: Report, command: str) -> Step:
    """`command` is the one that resumes the run."""
    if not report.complete:
        return _resume(report) if report.resume else Step("")
    given = shlex.split(command) if command.startswith("quorum run") else []
    stores = [one.removeprefix("store=") for one in given if one.startswith("store=")]
    run = shlex.join(["--run-id", report.run_id, *(["--store", stores[-1]] if stores else [])])
    vote = f"quorum labels serve {run}"
    if report.answer.code == "judge_failed":
        return Step(
            "See how far the judge is from people, then try another:", f"quorum calibrate {run}"
        )
    if any(row.margin_finding for row in report.comparisons):
        return Step("Get the gate's verdict, at no cost:", f"quorum gate {run}")
    if _is_doubted(report) or report.answer.code == "judges_disagree":
        return Step(f"Settle it with {CALIBRATED_ITEMS} or more votes by people:", vote)
    if not report.answer.winner and (more := _more_items(report, given)):
        return more
    followed = {row.provider for row in report.summary} | {
        name for row in report.pairs() for name in row.judges
    }
    judges = [row for row in report.judges if row.provider in followed]
    unchecked = [r.traits for r in judges if r.traits.needs_calibration and not r.calibrated]
    check = f"Check the judge with {CALIBRATED_ITEMS} or more labels:"
    if unchecked and (report.pairs() or unchecked[0].answers_criteria):
        return Step(check, vote)
    # Without criteria, people label outputs two at a time.
    if unchecked and len({row.model for row in report.outputs}) > 1:
        return Step(check, f"{vote} --scores")
    by_metrics = judges or (report.metrics and not (report.judges or report.pairs()))
    if (
        given
        and by_metrics
        and all(row.traits.needs_reference and row.traits.tag for row in judges)
    ):
        plan = _changed(["quorum", "plan", *given[2:]], run_id=None, judges="[anthropic]")
        return Step("A metric only measures overlap. Price an LLM judge:", plan)
    return Step("Read some outputs in the report before you rely on this.")


def _resume(report: Report) -> Step:
    """The price is that of every open comparison running to its cap."""
    unfinished = [row for row in report.comparisons if not row.finished]
    n_left = sum(row.item_limit - row.n_sampled - row.n_missing for row in unfinished)
    usd = None if report.unloaded else _usd(report, n_left)
    price = f"The remaining verdicts cost up to about {dollars(usd)}. " if usd else ""
    return Step(f"{price}To resume:", report.resume or "")


def _more_items(report: Report, given: list[str]) -> Step | None:
    """For the open pair of the model in the lead that needs the fewest."""
    undecided = [row for row in report.deciding_pairs() if row.outcome == "undecided"]
    if not undecided:
        return None
    if not (wanting := [row for row in undecided if row.more_items_needed]):
        if any("clustered" in row.note_codes for row in undecided):
            return Step("Add items from other documents: more of the same ones would add little.")
        return Step("The gap is too small to settle: choose by cost or speed.")
    pair = min(wanting, key=lambda row: row.more_items_needed or 0)
    more, rows = pair.more_items_needed or 0, report.comparisons
    need = f"About {more:,} more items{' per language' * (pair.n_languages > 1)} may settle "
    need += f"{pair.model} against {pair.anchor_model}" if report.pairs()[1:] else "it"
    if not rows:
        # Outputs that were only scored have no comparison under a stop rule.
        return Step(f"{need}. Add them, or choose by cost.")
    capped = [row for row in rows if row.status == "inconclusive_at_cap"]
    cap = max(row.item_limit for row in rows) + more
    if given and capped and all(row.n_items >= cap for row in capped):
        price = _price(report, sum(cap - row.n_sampled for row in capped))
        return Step(f"{need}{price}:", _changed(given, **{"stop.cap": str(cap)}))
    price = _price(report, more * len(rows))
    if any(row.n_sampled + row.n_missing + more <= row.n_items for row in rows):
        return Step(f"{need}{price}. The data has them: start a new run with stop=all.")
    return Step(f"{need}{price}. Add them, or choose by cost.")


def _price(report: Report, n_verdicts: int) -> str:
    return f", for about {dollars(usd)}" if (usd := _usd(report, n_verdicts)) else ""


def _usd(report: Report, n_verdicts: int) -> float | None:
    """At what this run paid for a verdict, if that is known."""
    costs = [row.usd for row in report.cost if row.calls]
    n_given = sum(row.n_sampled for row in report.comparisons)
    if not (n_given and all(costs)) or any(row.reused for row in report.cost):
        return None
    return sum(filter(None, costs)) / n_given * n_verdicts


def _changed(given: list[str], **settings: str | None) -> str:
    kept = [one for one in given if one.lstrip("+").partition("=")[0] not in settings]
    return shlex.join([*kept, *(f"{key}={value}" for key, value in settings.items() if value)])
