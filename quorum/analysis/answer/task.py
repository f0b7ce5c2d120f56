"""The answer of one task."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from quorum.analysis.answer.one_model import one_model_answer
from quorum.analysis.calibration.tiers import Tier
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.outputs import has_collapsed
from quorum.analysis.report import Figures
from quorum.analysis.rows import Answer, AnswerCode
from quorum.analysis.sentences import (
    evidence,
    failure,
    has_little_evidence,
    of_task,
    pair_claim,
    places,
    scope_words,
    so_far,
    whose_word,
)
from quorum.config.judge import PEOPLE
from quorum.core.wording import listed
from quorum.tables.results import CHECKS

_OPEN = ("undecided", "equivalent", "only_ties")


class _Conclusion(NamedTuple):
    code: AnswerCode
    winner: str | None
    words: str


def task_answer(figures: Figures, task: str) -> Answer:
    """It follows people's votes where they decide, and else the judge whose word counts."""
    if alone := one_model_answer(figures, task):
        return alone
    rows = figures.pairs(task)
    if not any(row.was_asked for row in rows):
        code, text = _without_pairs(figures, task)
        return Answer(code=code, text=text, task=task, complete=figures.complete)

    n_loaded, n_judged = len(figures.languages(task)), _n_judged(rows)
    n_languages = n_loaded + sum(name == task for name, _ in figures.unloaded)
    found, scope = _by_judge(figures, rows), scope_words(figures, task, n_judged, n_languages)
    if n_judged == n_languages and any(row.n_languages < n_languages for row in rows):
        scope = f"{scope}, which not every model covers"
    if found.code in _OPEN and _is_within_margin(figures, rows[0], n_languages):
        found, scope = _by_margin(figures, rows[0])

    checked = figures.judges_behind(rows[0])
    # A judge that people vouch for in other languages keeps its word, with an alert.
    failed = [] if any(r.calibrated for r in checked) else [r for r in checked if r.failed]
    provider, by_people = rows[0].provider, _by_people(figures, rows)
    overruled = any(
        found.winner in r.pair and r.human_winner not in (None, found.winner) for r in rows
    )
    if overruled or (by_people.winner and (failed or by_people.winner != found.winner)):
        found, provider = by_people, PEOPLE

    text = f"{found.words} {scope}"
    if provider == PEOPLE:
        text += ", by people's votes."
    elif failed:
        found, text = _Conclusion("judge_failed", None, ""), f"On its word alone, {text}."
    else:
        text += _ending(figures, rows, found.code)
    complete = all(row.finished for row in rows) and n_languages == n_loaded
    text = so_far(text, complete)
    return Answer(
        code=found.code,
        text=f"{failure(figures, failed)} {text}" if failed else text,
        basis=f"{evidence(figures, task)} {whose_word(figures, task)}",
        task=task,
        winner=found.winner,
        provider=provider,
        complete=complete,
        n_languages_judged=n_judged,
    )


def _ending(figures: Figures, rows: Sequence[ComparisonResult], code: AnswerCode) -> str:
    """It names a source that is no LLM judge, and says if the judges differ on every pair."""
    provider = rows[0].provider
    tag = figures.traits(provider).tag if code != "collapsed" else None
    text = f", by the {provider if provider == CHECKS else f'{provider} {tag}'}." if tag else "."
    disputed = all(not r.evidence.judges_agree and r.tier != Tier.HUMAN_CALIBRATED for r in rows)
    return (
        f"{text} The judges do not all agree." if disputed and code != "judges_disagree" else text
    )


def _n_judged(rows: Sequence[ComparisonResult]) -> int:
    """The languages that pairs were to be compared in, less the most that one pair is short of."""
    planned = {language for row in rows for language in row.languages}
    asked = (row for row in rows if row.was_asked)
    judged = {language for row in rows for language in row.languages_judged}
    short = max(row.n_languages - row.n_languages_judged for row in asked)
    return min(len(judged), len(planned) - short)


def _is_within_margin(figures: Figures, pair: ComparisonResult, n_languages: int) -> bool:
    """Whether `stop=gate` showed that of the pair's model in every language."""
    key = pair.task, pair.pair, pair.provider
    parts = (row for row in figures.by_language() if (row.task, row.pair, row.provider) == key)
    return sum(row.margin_finding == "no_worse" for row in parts) == n_languages


def _by_margin(figures: Figures, pair: ComparisonResult) -> tuple[_Conclusion, str]:
    """With where it holds. Ties with an anchor that is as broken say nothing for a model."""
    task, languages = pair.task, figures.languages(pair.task)
    own = (row for row in figures.outputs if (row.task, row.model) == (task, pair.model))
    if broken := [row.language for row in own if has_collapsed(row)]:
        words = f"{pair.model} cannot be said to match {pair.anchor_model}: it collapses"
        return _Conclusion("collapsed", None, words), f"in {places(broken)}{of_task(figures, task)}"
    words = f"{pair.model} is no worse than {pair.anchor_model}, within the margin,"
    where = f"in {'each of ' if languages[3:] else ''}{places(languages)}{of_task(figures, task)}"
    return _Conclusion("no_worse", None, words), where


def _by_judge(figures: Figures, rows: Sequence[ComparisonResult]) -> _Conclusion:
    provider = rows[0].provider
    if len(rows) == 1:
        row = rows[0].seen_from(rows[0].winner or rows[0].model)
        code: AnswerCode = "better" if row.outcome == "worse" else row.outcome
        return _Conclusion(code, row.winner, pair_claim(row))
    if all(row.outcome == "judges_disagree" for row in rows):
        return _Conclusion("judges_disagree", None, "The judges disagree on every pair of models")
    board = figures.pooled_ratings(rows[0].task, provider)
    if left := [row.model for row in board if row.contender]:
        # A model without a verdict has no rating, and nothing has ruled it out.
        models = dict.fromkeys(model for row in rows for model in row.pair)
        unrated = [model for model in models if all(row.model != model for row in board)]
        return _contending([*left, *unrated], len(models))
    # Ranks leave out a model without verdicts, and say nothing of those that are missing.
    sound = all(row.n_sampled and not row.too_much_missing for row in rows)
    return _best(figures, rows, [row.winner for row in rows], provider if sound else None)


def _contending(left: Sequence[str], n_models: int) -> _Conclusion:
    if len(left) == 1:
        return _Conclusion("sole_contender", left[0], f"{left[0]} is the best of {n_models} models")
    if len(left) == n_models:
        return _Conclusion("no_best", None, f"None of {n_models} models is ruled out as the best")
    words = f"Of {n_models} models, {listed(left)} may each still be the best"
    return _Conclusion("contenders", None, words)


def _by_people(figures: Figures, rows: Sequence[ComparisonResult]) -> _Conclusion:
    sound = all(row.human_representative for row in rows)
    return _best(figures, rows, [row.human_winner for row in rows], PEOPLE if sound else None)


def winner_of_all(models: Set[str], winners: Iterable[str | None]) -> str | None:
    """The model that beat every other one, from the winner of each pair."""
    wins = Counter(filter(None, winners))
    return next((model for model, n in wins.items() if n == len(models) - 1), None)


def _best(
    figures: Figures,
    rows: Sequence[ComparisonResult],
    winners: Iterable[str | None],
    ranked_by: str | None,
) -> _Conclusion:
    """The model that beat every other one, else the one that ranks first."""
    models = {model for row in rows for model in row.pair}
    if best := winner_of_all(models, winners):
        if len(others := models - {best}) == 1:
            return _Conclusion("better", best, f"{best} is better than {min(others)}")
        return _Conclusion("beats_all", best, f"{best} beats the {len(others)} other models")
    board = figures.pooled_ratings(rows[0].task, ranked_by) if ranked_by and rows[1:] else []
    leaders = [row.model for row in board if row.rank_low == 1]
    if len(leaders) == 1:
        words = f"{leaders[0]} ranks first of {len(board)} models"
        return _Conclusion("ranks_first", leaders[0], words)
    if leaders:
        words = f"{listed(leaders)} are too close to call for first place"
        if any(has_little_evidence(row) for row in rows if {*row.pair} <= {*leaders}):
            words = f"There is too little evidence to choose the best of {listed(leaders)}"
        return _Conclusion("shared_first", None, words)
    return _Conclusion("no_best", None, "No model can be named the best")


def _without_pairs(figures: Figures, task: str) -> tuple[AnswerCode, str]:
    if any(row.task == task and row.mean is not None for row in figures.scores):
        return "scores_only", "The outputs were scored one by one. No pair was compared."
    if any(row.task == task for row in figures.judges):
        return "unjudged", "Nothing has been judged yet."
    if any(row.task == task for row in figures.metrics):
        return "scores_only", "The outputs were scored by corpus metrics. No judge compared them."
    if any(row.task == task for row in figures.checks):
        return "checks_only", "The outputs were checked by code. No judge compared them."
    return "nothing_compared", "No judge compared these outputs."
