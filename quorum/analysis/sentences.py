"""The sentences that say what a report's rows show, for the answer, its caveats and the tables."""

from collections.abc import Iterator, Sequence

from quorum.analysis.calibration.rows import JudgeRow
from quorum.analysis.comparison_result import ComparisonResult, Outcome
from quorum.analysis.report import Figures
from quorum.analysis.rows import LanguageSummaryRow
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


def of_task(figures: Figures, task: str) -> str:
    """What names the task at the end of a phrase, in a run of several."""
    return f" ({task})" if figures.tasks[1:] else ""


def so_far(text: str, complete: bool) -> str:
    return text if complete else f"So far, in an incomplete run: {text}"


def places(languages: Sequence[str]) -> str:
    if len(languages) > 3:
        return f"{len(languages)} languages"
    return listed(direction_labels(languages))


def scope_words(figures: Figures, task: str, n_judged: int, n_languages: int) -> str:
    named = of_task(figures, task)
    if n_languages == 1:
        return f"in {direction_label(figures.languages(task)[0])}{named}"
    if n_judged < n_languages:
        return f"in the {n_judged} of {n_languages} languages that were judged{named}"
    return f"overall{named}, across {n_languages} languages"


def win_rate(row: ComparisonResult) -> str:
    return rate(row.win_rate, row.ci_low, row.ci_high)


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
    return _TOO_LITTLE if has_little_evidence(row) else _OUTCOMES[row.outcome]


def has_little_evidence(row: ComparisonResult) -> bool:
    is_wide = max(row.ci_high or 0, 1 - (row.ci_low or 0)) > _CLEAR_LEAD
    return row.outcome == "undecided" and is_wide


def pair_claim(row: ComparisonResult) -> str:
    if row.outcome == "only_ties" and row.n_sampled < row.n_items:
        seen = f"the {row.n_sampled:,} of {row.n_items:,} items that were judged"
        return f"{row.model} and {row.anchor_model} tie on {seen}"
    return _words(row)[1].format(a=row.model, b=row.anchor_model)


def claim(figures: Figures, row: ComparisonResult) -> str:
    """What one judge finds for a pair over all languages, in one sentence."""
    scope = scope_words(figures, row.task, row.n_languages_judged, len(figures.languages(row.task)))
    words = pair_claim(row)
    if row.winner_survives_correction is False:
        words = f"{row.model} may be {row.outcome} than {row.anchor_model}"
    if row.evidence.judge_failed or row.human_winner not in (None, row.winner):
        return f"By {figures.label(row.provider)} alone: {words} {scope}."
    return f"{words} {scope}."


def detail(figures: Figures, row: ComparisonResult) -> str:
    """The figures behind `claim`."""
    key = row.task, *row.pair, row.provider
    where = (
        f"It is {_by_language(s)}."
        for s in figures.language_summary
        if row.n_languages > 1 and (s.task, s.model, s.anchor_model, s.provider) == key
    )
    return " ".join(filter(None, [*_rates(figures, row), *where, to_settle(row)]))


def _by_language(summary: LanguageSummaryRow) -> str:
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


def _rates(figures: Figures, row: ComparisonResult) -> Iterator[str]:
    """Two rates in one sentence always treat ties alike."""
    if row.outcome == "judges_disagree":
        others = figures.same_pair(row)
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
        people = figures.same_pair(row)[PEOPLE]
        yield f"By people's votes it is {win_rate(people)} on {counted(people.n_sampled, 'item')}."


def evidence(figures: Figures, task: str) -> str:
    """What a task's verdicts amount to. Empty if it has none."""
    rows = figures.pairs(task)
    if not any(row.was_asked for row in rows):
        return ""
    if len(rows) == 1:
        return " ".join(_rates(figures, rows[0].seen_from(rows[0].winner or rows[0].model)))
    verdicts = counted(sum(row.n_sampled for row in rows), "verdict")
    return f"{verdicts} on {len(rows):,} pairs of models."


def judged_by(figures: Figures) -> str:
    """Where tasks were judged differently, each sentence names its own."""
    said = grouped(figures.tasks, lambda task: whose_word(figures, task))
    if len(said) < 2:
        return "".join(said)
    return " ".join(f"{text[:-1]} ({listed(tasks)})." for text, tasks in said.items())


def whose_word(figures: Figures, task: str) -> str:
    """Who judged the task, and whether people have checked them."""
    rows = figures.pairs(task)
    if not any(row.was_asked for row in rows):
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
        in_turn = any(row.is_share for row in figures.same_pair(first).values())
        who = ("{} in turn" if in_turn else "the majority of {}").format(listed(first.judges))
    checked = figures.judges_behind(first)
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


def failure(figures: Figures, failed: Sequence[JudgeRow]) -> str:
    """Of one judge, from its rows in the languages where it failed."""
    worst = min(row.kappa or 0 for row in failed)
    several = figures.languages(failed[0].task)[1:]
    where = f" in {places([*dict.fromkeys(row.language for row in failed)])}" if several else ""
    kappa = f"kappa {'down to ' if failed[1:] else ''}{number(worst)}"
    name = figures.label(failed[0].provider)
    return f"{name} failed its check against people{where} ({kappa})."
