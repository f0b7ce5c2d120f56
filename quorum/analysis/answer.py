"""The answer of a run: what its figures allow to be said, and the words for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from quorum.analysis.calibration.rows import JudgeRow
from quorum.analysis.calibration.tiers import Tier
from quorum.analysis.comparison_result import ComparisonResult, Outcome
from quorum.analysis.one_model import one_model_answer
from quorum.analysis.outputs import has_collapsed
from quorum.analysis.report import Figures
from quorum.analysis.rows import Answer, AnswerCode, LanguageSummaryRow
from quorum.config.judge import PEOPLE
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label, direction_labels
from quorum.core.wording import counted, listed, number, percent, percent_span, rate
from quorum.tables.results import CHECKS

# Each outcome in a table's cell, and in a sentence about models a and b.
_OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "better": ("better", "{a} is better than {b}"),
    "worse": ("worse", "{a} is worse than {b}"),
    "equivalent": ("equivalent", "{a} and {b} are equivalent"),
    "undecided": ("too close to call", "{a} and {b} are too close to call"),
    "only_ties": ("only ties", "{a} and {b} tie on every item"),
    "too_much_missing": (
        "too much missing",
        "{a} and {b} have too many missing verdicts to name a winner",
    ),
    "unjudged": ("nothing judged", "{a} and {b} have no verdict"),
    "judges_disagree": ("the judges disagree", "The judges disagree on {a} and {b}"),
}
# Models are not called close while the interval lets either of them win this share.
_CLEAR_LEAD = 0.75
_TOO_LITTLE = ("too little evidence", "There is too little evidence to choose between {a} and {b}")


class _Conclusion(NamedTuple):
    code: AnswerCode
    winner: str | None
    words: str


def task_answer(figures: Figures, task: str) -> Answer:
    """It follows people's votes where they decide, and else the judge whose word counts."""
    if alone := one_model_answer(figures, task):
        return alone
    rows = [row for row in figures.pairs() if row.task == task]
    if not any(row.n_sampled or row.n_missing for row in rows):
        code, text = _without_pairs(figures, task)
        return Answer(code=code, text=text, task=task, complete=figures.complete)
    provider, checked = rows[0].provider, judge_rows(figures, rows[0])
    # A judge that people vouch for in other languages keeps its word, with an alert.
    failed = [] if any(r.calibrated for r in checked) else [r for r in checked if r.failed]
    found = _conclusion(figures, rows, provider)
    by_people = _people_conclusion(figures, rows)
    n_judged = _n_judged(rows)
    n_languages = len(figures.languages(task)) + sum(t == task for t, _ in figures.unloaded)
    scope = _scope(figures, task, n_judged, n_languages)
    if n_judged == n_languages and any(row.n_languages < n_languages for row in rows):
        scope = f"{scope}, which not every model covers"
    is_open = found.code in ("undecided", "equivalent", "only_ties")
    if is_open and _within_margin(figures, rows[0], n_languages):
        words = f"{rows[0].model} is no worse than {rows[0].anchor_model}, within the margin,"
        found, scope = _Conclusion("no_worse", None, words), _everywhere(figures, task)
        own = (r for r in figures.outputs if (r.task, r.model) == (task, rows[0].model))
        if broken := [row.language for row in own if has_collapsed(row)]:
            words = f"{rows[0].model} cannot be said to match {rows[0].anchor_model}: it collapses"
            found, scope = _Conclusion("collapsed", None, words), f"in {places(broken)}"
            scope += f" ({task})" if figures.tasks[1:] else ""
    overruled = any(
        found.winner in r.pair and r.human_winner not in (None, found.winner) for r in rows
    )
    if overruled or (by_people.winner and (failed or by_people.winner != found.winner)):
        found, provider = by_people, PEOPLE

    text = f"{found.words} {scope}"
    if provider == PEOPLE:
        text += ", by people's votes."
    elif failed:
        found = _Conclusion("judge_failed", None, "")
        text = f"On its word alone, {text}."
    else:
        tag = figures.traits(provider).tag if found.code != "collapsed" else None
        source = provider if provider == CHECKS else f"{provider} {tag}"
        text += f", by the {source}." if tag else "."
        disputed = (not r.evidence.judges_agree and r.tier != Tier.HUMAN_CALIBRATED for r in rows)
        if all(disputed) and found.code != "judges_disagree":
            text += " The judges do not all agree."
    complete = all(row.finished for row in rows) and n_languages == len(figures.languages(task))
    text = text if complete else f"So far, in an incomplete run: {text}"
    return Answer(
        code=found.code,
        text=f"{failure(figures, failed)} {text}" if failed else text,
        basis=f"{evidence(figures, task)} {_whose_word(figures, task)}",
        task=task,
        winner=found.winner,
        provider=provider,
        complete=complete,
        n_languages_judged=n_judged,
    )


def _n_judged(rows: Sequence[ComparisonResult]) -> int:
    """The languages that pairs were to be compared in, less the most that one pair is short of."""
    planned = {language for row in rows for language in row.languages}
    asked = (row for row in rows if row.n_sampled or row.n_missing)
    judged = {language for row in rows for language in row.languages_judged}
    short = max(row.n_languages - row.n_languages_judged for row in asked)
    return min(len(judged), len(planned) - short)


def _within_margin(figures: Figures, pair: ComparisonResult, n_languages: int) -> bool:
    """Whether `stop=gate` showed that of the pair's model in every language."""
    key = pair.task, pair.pair, pair.provider
    parts = (row for row in figures.by_language() if (row.task, row.pair, row.provider) == key)
    return sum(row.margin_finding == "no_worse" for row in parts) == n_languages


def run_answer(answers: Sequence[Answer]) -> Answer:
    """From the answer of each task. A task that was to be compared and was not still counts."""
    compared = [answer for answer in answers if answer.provider or answer.code == "unjudged"]
    if not answers:
        return Answer(code="nothing_compared", text="Nothing has been judged yet.")
    if len(answers) == 1 or len(compared) == 1 or len({a.text for a in answers}) == 1:
        return (compared or answers)[0]
    complete = all(answer.complete for answer in answers)
    tasks = f"all {len(answers)} tasks"
    if len(compared) < len(answers):
        tasks = f"the {len(compared)} of {len(answers)} tasks that were judged"
    winners = {answer.winner for answer in compared}
    if not compared:
        found = _Conclusion("scores_only", None, "No pair was compared.")
    elif len(winners) == 1 and (winner := winners.pop()):
        found = _Conclusion("beats_all", winner, f"{winner} is the best model in {tasks}.")
    else:
        found = _Conclusion("no_best", None, f"No one model is shown to be the best in {tasks}.")
    text = found.words if complete else f"So far, in an incomplete run: {found.words}"
    return Answer(code=found.code, text=text, winner=found.winner, complete=complete)


def _conclusion(figures: Figures, rows: Sequence[ComparisonResult], provider: str) -> _Conclusion:
    if len(rows) == 1:
        row = rows[0].seen_from(rows[0].winner or rows[0].model)
        code: AnswerCode = "better" if row.outcome == "worse" else row.outcome
        return _Conclusion(code, row.winner, _claim(row))
    if all(row.outcome == "judges_disagree" for row in rows):
        return _Conclusion("judges_disagree", None, "The judges disagree on every pair of models")
    board = figures.ranking(rows[0].task, provider)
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


def _people_conclusion(figures: Figures, rows: Sequence[ComparisonResult]) -> _Conclusion:
    sound = all(row.human_representative for row in rows)
    return _best(figures, rows, [row.human_winner for row in rows], PEOPLE if sound else None)


def _best(
    figures: Figures,
    rows: Sequence[ComparisonResult],
    winners: Iterable[str | None],
    ranked_by: str | None,
) -> _Conclusion:
    """The model that beat every other one, else the one that ranks first."""
    models = {model for row in rows for model in row.pair}
    for model, wins in Counter(filter(None, winners)).items():
        if wins == len(models) - 1 == 1:
            (other,) = models - {model}
            return _Conclusion("better", model, _OUTCOMES["better"][1].format(a=model, b=other))
        if wins == len(models) - 1:
            return _Conclusion("beats_all", model, f"{model} beats the {wins} other models")
    board = figures.ranking(rows[0].task, ranked_by) if ranked_by and rows[1:] else []
    leaders = [row.model for row in board if row.rank_low == 1]
    if len(leaders) == 1:
        words = f"{leaders[0]} ranks first of {len(board)} models"
        return _Conclusion("ranks_first", leaders[0], words)
    if leaders:
        words = f"{listed(leaders)} are too close to call for first place"
        if any(_words(row) is _TOO_LITTLE for row in rows if {*row.pair} <= {*leaders}):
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


def _scope(figures: Figures, task: str, n_judged: int, n_languages: int) -> str:
    of_task = f" ({task})" if figures.tasks[1:] else ""
    if n_languages == 1:
        return f"in {direction_label(figures.languages(task)[0])}{of_task}"
    if n_judged < n_languages:
        return f"in the {n_judged} of {n_languages} languages that were judged{of_task}"
    return f"overall{of_task}, across {n_languages} languages"


def _everywhere(figures: Figures, task: str) -> str:
    of_task = f" ({task})" if figures.tasks[1:] else ""
    languages = figures.languages(task)
    return f"in {'each of ' if languages[3:] else ''}{places(languages)}{of_task}"


def judge_rows(figures: Figures, row: ComparisonResult) -> list[JudgeRow]:
    """Those of the judges behind a pooled result. The panel has none that failed."""
    return [
        judge
        for judge in figures.judges
        if judge.task == row.task and judge.provider in row.judges
        if judge.in_panel or judge.provider == row.provider
    ]


def failure(figures: Figures, failed: Sequence[JudgeRow]) -> str:
    """Of one judge, from its rows in the languages where it failed."""
    worst = min(row.kappa or 0 for row in failed)
    several = figures.languages(failed[0].task)[1:]
    where = f" in {places([*dict.fromkeys(row.language for row in failed)])}" if several else ""
    kappa = f"kappa {'down to ' if failed[1:] else ''}{number(worst)}"
    name = figures.label(failed[0].provider)
    return f"{name} failed its check against people{where} ({kappa})."


def evidence(figures: Figures, task: str) -> str:
    """What a task's verdicts amount to. Empty if it has none."""
    rows = [row for row in figures.pairs() if row.task == task]
    if not any(row.n_sampled or row.n_missing for row in rows):
        return ""
    if len(rows) == 1:
        return " ".join(_rates(figures, rows[0].seen_from(rows[0].winner or rows[0].model)))
    verdicts = counted(sum(row.n_sampled for row in rows), "verdict")
    return f"{verdicts} on {len(rows):,} pairs of models."


def judged_by(figures: Figures) -> str:
    """Where tasks were judged differently, each sentence names its own."""
    said = grouped(figures.tasks, lambda task: _whose_word(figures, task))
    if len(said) < 2:
        return "".join(said)
    return " ".join(f"{text[:-1]} ({listed(tasks)})." for text, tasks in said.items())


def _whose_word(figures: Figures, task: str) -> str:
    """Who judged the task, and whether people have checked them."""
    rows = [row for row in figures.pairs() if row.task == task]
    if not any(row.n_sampled or row.n_missing for row in rows):
        name = next(iter(figures.by_precedence(task)), None)
        own = [row for row in figures.judges if (row.task, row.provider) == (task, name)]
        return f"Judged by {figures.label(name)}, {_trust(own)}." if name else "No judge was used."
    first = max(rows, key=lambda row: len(row.judges))
    if not first.judges:
        return "Judged by people."
    if first.provider == CHECKS:
        return "No judge was used."
    who = figures.label(first.provider)
    if first.judges[1:]:
        in_turn = any(row.is_share for row in same_pair(figures, first).values())
        who = ("{} in turn" if in_turn else "the majority of {}").format(listed(first.judges))
    checked = judge_rows(figures, first)
    seats = grouped(checked, lambda row: row.language).items()
    panels = grouped(seats, lambda entry: listed([row.provider for row in entry[1]]))
    if len(panels) > 1:
        each = (f"{names} in {places([at for at, _ in some])}" for names, some in panels.items())
        who = ", and by ".join(each)
    return f"Judged by {who}, {_trust(checked)}."


def _trust(checked: Sequence[JudgeRow]) -> str:
    languages = {row.language for row in checked}
    vouched = languages - {row.language for row in checked if not row.calibrated}
    if vouched == languages:
        return "calibrated against people"
    if vouched:
        return f"calibrated against people in {len(vouched)} of {len(languages)} languages"
    has_labels = any(row.n_labels for row in checked)
    return f"not {'calibrated' if has_labels else 'checked'} against people"


def verdict(row: ComparisonResult, named: bool = True) -> str:
    """A few words for a table's cell. Unless `named`, they are about the row's model.

    A star marks a winner that does not survive the correction for many comparisons.
    """
    star = "*" if row.winner_survives_correction is False else ""
    words = f"{row.winner} wins" if row.winner and named else _words(row)[0]
    if row.winner and row.status == "inconclusive_at_cap":
        words = f"{row.winner} is better" if named else words
        return f"{words}{star}, size uncertain"
    return f"{words}{star}" if row.finished else f"{words}{star} (incomplete)"


def _words(row: ComparisonResult) -> tuple[str, str]:
    is_wide = max(row.ci_high or 0, 1 - (row.ci_low or 0)) > _CLEAR_LEAD
    return _TOO_LITTLE if row.outcome == "undecided" and is_wide else _OUTCOMES[row.outcome]


def _claim(row: ComparisonResult) -> str:
    if row.outcome == "only_ties" and row.n_sampled < row.n_items:
        seen = f"the {row.n_sampled:,} of {row.n_items:,} items that were judged"
        return f"{row.model} and {row.anchor_model} tie on {seen}"
    return _words(row)[1].format(a=row.model, b=row.anchor_model)


def claim(figures: Figures, row: ComparisonResult) -> str:
    """What one judge finds for a pair over all languages, in one sentence."""
    scope = _scope(figures, row.task, row.n_languages_judged, len(figures.languages(row.task)))
    words = _claim(row)
    if row.winner_survives_correction is False:
        words = f"{row.model} may be {row.outcome} than {row.anchor_model}"
    if row.evidence.judge_failed or row.human_winner not in (None, row.winner):
        return f"By {figures.label(row.provider)} alone: {words} {scope}."
    return f"{words} {scope}."


def detail(figures: Figures, row: ComparisonResult) -> str:
    """The figures behind `claim`."""
    summary = summary_of(figures, row) if row.n_languages > 1 else None
    where = f"It is {by_language(summary)}." if summary else ""
    return " ".join(filter(None, [*_rates(figures, row), where, to_settle(row)]))


def to_settle(row: ComparisonResult) -> str:
    if row.more_items_needed:
        each = " per language" if row.n_languages > 1 else ""
        return (
            f"About {row.more_items_needed:,} more items{each} would settle it, if this rate holds."
        )
    wide = {"clustered", "small_language"} & set(row.note_codes)
    if row.outcome == "undecided" and row.finished and not wide:
        return "The rate is too near 50% to say how many more items would settle it."
    return ""


def win_rate(row: ComparisonResult) -> str:
    return rate(row.win_rate, row.ci_low, row.ci_high)


def same_pair(figures: Figures, row: ComparisonResult) -> dict[str, ComparisonResult]:
    """Every provider's pooled result for this row's pair, from the same side."""
    pair = row.task, {*row.pair}
    return {
        r.provider: r.seen_from(row.model) for r in figures.pooled() if (r.task, {*r.pair}) == pair
    }


def _rates(figures: Figures, row: ComparisonResult) -> Iterator[str]:
    """Two rates in one sentence always treat ties alike."""
    if row.outcome == "judges_disagree":
        others = same_pair(figures, row)
        tying = [name for name in row.judges if others[name].win_rate is None]
        rates = (f"{win_rate(others[name])} by {name}" for name in row.judges if name not in tying)
        yield f"The win rate of {row.model} is {listed(rates, len(row.judges))}."
        if tying:
            yield f"{listed(tying)} gave only ties."
    elif row.win_rate is None:
        yield f"{counted(row.ties, 'tie')} and {row.n_missing:,} missing."
    else:
        ties = f", leaving out {counted(row.ties, 'tie')}" if row.ties else ""
        yield (
            f"{row.model} has a win rate of {percent(row.win_rate)} "
            f"(interval {percent_span(row.ci_low, row.ci_high)}) on "
            f"{counted(row.n_sampled, 'item')}{ties}."
        )
    if row.human_win_rate is not None:
        judged = rate(row.win_rate_with_ties, row.with_ties_ci_low, row.with_ties_ci_high)
        corrected = rate(row.human_win_rate, row.human_ci_low, row.human_ci_high)
        yield f"With ties as half, it is {judged}, and {corrected} corrected by people's votes."
    elif row.judges and row.human_representative:
        people = same_pair(figures, row)[PEOPLE]
        yield f"By people's votes it is {win_rate(people)} on {counted(people.n_sampled, 'item')}."


def summary_of(figures: Figures, row: ComparisonResult) -> LanguageSummaryRow | None:
    key = row.task, *row.pair, row.provider
    rows = figures.language_summary
    return next((s for s in rows if (s.task, s.model, s.anchor_model, s.provider) == key), None)


def by_language(summary: LanguageSummaryRow) -> str:
    """As in "better in 5 languages; perhaps worse in French; not judged in Irish"."""
    groups = {
        "better": [name for name in summary.better if name in summary.surviving],
        "worse": [name for name in summary.worse if name in summary.surviving],
        "perhaps better": [name for name in summary.better if name not in summary.surviving],
        "perhaps worse": [name for name in summary.worse if name not in summary.surviving],
        "undecided": list(summary.undecided),
        "not judged": list(summary.unjudged),
    }
    return "; ".join(f"{word} in {places(found)}" for word, found in groups.items() if found)


def places(languages: Sequence[str]) -> str:
    if len(languages) > 3:
        return f"{len(languages)} languages"
    return listed(direction_labels(languages))
