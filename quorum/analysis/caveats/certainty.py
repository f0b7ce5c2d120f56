"""How sure the answer is, and what would make it surer."""

from collections.abc import Iterator

from quorum.analysis.caveats.shared import favours_a_slot, for_deciding_pairs
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, Caveat
from quorum.analysis.sentences import of_task, to_settle
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import counted, listed, percent
from quorum.stats.wilson import wilson

_ALERTING_NOTES = ("too_much_missing", "missing_could_reverse", "small_language")
_NOTES_WITH_FIGURES = (*_ALERTING_NOTES, "clustered")
_NOTES_ON_ORDER = ("order_settled", "order_open")


def _one_order(report: Report) -> Iterator[Caveat]:
    """An alert where a taste for one slot is established, and may be why no winner is named."""
    for task, rows in grouped(report.pairs(), lambda row: row.task).items():
        judged = (r for r in report.comparisons if r.task == task and r.provider in rows[0].judges)
        if not (slots := [row.slot_wins for row in judged if row.slot_wins]):
            continue
        first, second = map(sum, zip(*slots, strict=True))
        text = (
            f"Each pair{of_task(report, task)} was judged in one order, which can show a winner "
            "but not that models are equivalent."
        )
        interval = wilson(first, n := first + second)
        is_biased = bool(interval and favours_a_slot(*interval))
        if interval:
            text += f" The output shown first took {percent(first / n)} of the wins"
            text += (
                f": the slot decided about {percent(abs(first - second) / n)} of them, which pulls "
                "win rates towards 50%. orders=both removes that."
                if is_biased
                else "."
            )
        hides_winner = is_biased and not all(row.winner for row in rows)
        topic = "alert" if hides_winner else "certainty"
        yield Caveat(code="one_order", topic=topic, text=text, task=task)


def _ordered_by_other_games(report: Report, row: ComparisonResult) -> Iterator[Caveat]:
    """Under `stop=rank`, the leaderboard may order a pair that has no winner of its own."""
    ranks = {r.model: r for r in report.pooled_ratings(row.task, row.provider)}
    for ahead, behind in () if row.winner else (row.pair, row.pair[::-1]):
        if ahead in ranks and behind in ranks[ahead].beats:
            text = (
                f"{ahead} ranks above {behind}{of_task(report, row.task)} by their games "
                "against all models. Their own comparison is too short to name a winner."
            )
            about = {"task": row.task, "models": row.pair}
            yield Caveat(code="ranks_differ", topic="certainty", text=text, **about)


def _more_items(report: Report) -> Iterator[Caveat]:
    """`stop=gate` looks for no winner, and more items would not keep it from stopping."""
    if any(row.margin_finding for row in report.comparisons):
        return
    rows = report.pairs()
    if len(rows) == 1 and (text := to_settle(rows[0])):
        yield Caveat(code="more_items", topic="certainty", text=text)
    elif wanting := [row for row in report.deciding_pairs() if row.more_items_needed]:
        each = " per language" if wanting[0].n_languages > 1 else ""
        needs = (f"{r.more_items_needed:,} for {r.model} against {r.anchor_model}" for r in wanting)
        text = f"More items{each} would settle it, if the rates hold: about {listed(needs)}."
        yield Caveat(code="more_items", topic="certainty", text=text)


def _judges_concur(report: Report) -> Iterator[Caveat]:
    rows = report.pairs()
    if split := sum(not row.evidence.judges_agree for row in rows):
        text = f"The judges conclude differently on {split} of {counted(len(rows), 'pair')}."
        yield Caveat(code="judges_differ", topic="certainty", text=text)
    elif rows and all(row.evidence.n_judges > 1 for row in rows):
        silent = any(not row.n_sampled for row in report.overall)
        text = f"All judges{' that answered' * silent} reach the same overall conclusion."
        yield Caveat(code="judges_agree", topic="certainty", text=text)


def _interval_notes(report: Report) -> Iterator[Caveat]:
    """Each kind of the stop rules' notes once. Those on lacking data are alerts."""
    pooled = [row for row in report.deciding_pairs() if row.was_asked]
    parts = [row for row in report.leading(report.by_language()) if report.languages(row.task)[1:]]
    notes = ((note, row) for row in (*pooled, *parts) for note in row.notes.items())
    # The gate goes by each language, and by no pooled interval.
    alerting = () if any(row.margin_finding for row in parts) else _ALERTING_NOTES
    for code, same in grouped(notes, lambda entry: entry[0][0]).items():
        ((_, text), row), has_figures = same[0], code in _NOTES_WITH_FIGURES
        where = [] if row.language == ALL else [direction_label(row.language)]
        where += [f"{row.model} against {row.anchor_model}"] if report.pairs()[1:] else []
        if code in _NOTES_ON_ORDER:
            pairs = (" against ".join(sorted(r.pair)) + of_task(report, r.task) for _, r in same)
            text = f"{listed(dict.fromkeys(pairs))}: {text}"
        yield Caveat(
            code=code,
            topic="alert" if code in alerting and row.language == ALL else "certainty",
            text=f"{', '.join(where)}: {text}" if has_figures and where else text,
            task=row.task,
        )


RULES = (
    _one_order,
    for_deciding_pairs(_ordered_by_other_games, most=1),
    _more_items,
    _judges_concur,
    _interval_notes,
)
