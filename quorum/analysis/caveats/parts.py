"""The languages and slices in which the result differs from the overall one."""

from collections import defaultdict
from collections.abc import Iterator

from quorum.analysis.caveats.shared import (
    MOST_PAIRS_NAMED,
    alert,
    for_deciding_pairs,
    language_names,
)
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.outputs import has_collapsed
from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, Caveat
from quorum.analysis.sentences import (
    of_task,
    win_rate,
)
from quorum.core.grouping import grouped
from quorum.core.wording import listed, percent

_MARGIN_WORDS = {
    "worse_than_margin": "is worse than {anchor} by more than the margin",
    "more_serious_errors": "makes more serious errors than {anchor}",
    "margin_open": "may be worse than {anchor} by more than the margin, as the data ran out,",
    "harm_open": "may add more serious errors to {anchor}'s than stop.harm allows",
    "no_worse": "is no worse than {anchor}, within the margin,",
}


def _margin_findings(report: Report) -> Iterator[Caveat]:
    """What `stop=gate` showed in each language, unless the answer says it."""
    answered = {answer.task for answer in report.task_answers if answer.code == "no_worse"}
    # Ties with an anchor that is as broken say nothing in a model's favour.
    broken = {(row.task, row.language, row.model) for row in report.outputs if has_collapsed(row)}
    rows = (
        row
        for row in report.leading(report.by_language())
        if row.margin_finding and row.task not in answered
        if row.margin_finding != "no_worse" or (row.task, row.language, row.model) not in broken
    )
    for (task, model, anchor), of_pair in grouped(rows, lambda r: (r.task, *r.pair)).items():
        for finding, words in _MARGIN_WORDS.items():
            if languages := [row.language for row in of_pair if row.margin_finding == finding]:
                where = language_names(languages) + of_task(report, task)
                yield Caveat(
                    code=finding,
                    topic="certainty" if finding == "no_worse" else "alert",
                    text=f"{model} {words.format(anchor=anchor)} in {where}.",
                    task=task,
                    models=[model, anchor],
                    languages=languages,
                )


def _lost_languages(report: Report, pooled: ComparisonResult) -> Iterator[Caveat]:
    """Where the model in the lead loses. People's votes count first, where they decide."""
    key, winner = (
        (pooled.task, pooled.provider, {*pooled.pair}),
        pooled.human_winner or pooled.winner,
    )
    parts = [row for row in report.by_language() if (row.task, row.provider, {*row.pair}) == key]
    firm = {(r.task, r.language, r.pair) for r in report.people if r.winner_survives_correction}
    found: dict[tuple[str, bool], list[ComparisonResult]] = defaultdict(list)
    for row in parts if pooled.n_languages > 1 else ():
        # The gate's own finding says whether a loss matters.
        other = row.human_winner or (None if row.margin_finding else row.winner)
        if other and other != winner:
            survives = other == row.winner and row.winner_survives_correction
            found[other, survives or (row.task, row.language, row.pair) in firm].append(row)
    for (other, survives), lost in found.items():
        loser, languages = pooled.pair[other == pooled.model], [row.language for row in lost]
        where = language_names(languages) + of_task(report, pooled.task)
        where += ", by people's votes" if any(row.winner != other for row in lost) else ""
        if survives:
            text = f"{loser} is worse than {other} in {where}."
            yield alert("loses_language", text, pooled, languages=languages)
        elif winner:
            text = (
                f"{loser} may be worse than {other} in {where}, though among "
                f"{len(parts)} languages that could be chance."
            )
            yield alert("may_lose_language", text, pooled, languages=languages)


def _best_by_language(report: Report) -> Iterator[Caveat]:
    """`stop=best` with `scope=language` looks for each language's best, not for the pool's."""
    for task, rows in grouped(report.pairs(), lambda row: row.task).items():
        strata = [stratum for stratum in report.strata if stratum.task == task]
        if not strata[1:] or all(stratum.stop_scope == "pooled" for stratum in strata):
            continue
        where = task, rows[0].provider
        board = (r for r in report.leaderboard if (r.task, r.provider) == where and r.contender)
        left = {
            language: tuple(sorted(row.model for row in own))
            for language, own in grouped(board, lambda row: row.language).items()
            if language != ALL
        }
        found = [
            f"{'one of ' * bool(models[1:])}{listed(models)} in {language_names(languages)}"
            for models, languages in grouped(left, left.__getitem__).items()
        ]
        if found:
            text = f"The best by language{of_task(report, task)}: {'; '.join(found)}."
            topic = "alert" if found[1:] else "certainty"
            yield Caveat(code="best_by_language", topic=topic, text=text, task=task)


def _winners_named(report: Report) -> Iterator[Caveat]:
    rows = [row for row in report.leading(report.by_language()) if row.n_sampled]
    winners = [row for row in rows if row.winner]
    if len(rows) > 1 and winners:
        text = f"By language, a winner is named in {len(winners):,} of {len(rows):,} comparisons."
        if starred := sum(not row.winner_survives_correction for row in winners):
            text += f" Among so many, {starred:,} may be chance: do not rely on those marked *."
        if (kept := len(winners) - starred) > 1:
            false = kept * max(stratum.alpha for stratum in report.strata)
            text += (
                f" Of the {kept:,} that survive the correction, at most {round(false, 2):g} are"
                " false on average."
            )
        yield Caveat(code="winners_named", topic="certainty", text=text)


def _slices_differ(report: Report) -> Iterator[Caveat]:
    """The widest gaps, and only those that survive the correction for many slices."""
    rows = [row for row in report.leading(report.overall_slices) if row.differs]
    rows.sort(key=lambda row: -abs((row.win_rate or 0) - (row.rest_win_rate or 0)))
    for row in rows[:MOST_PAIRS_NAMED]:
        task = of_task(report, row.task)
        text = (
            f"Where {row.column} is {row.value}{task}, {row.model} has a win rate of "
            f"{win_rate(row)} against "
            f"{row.anchor_model}, and {percent(row.rest_win_rate)} elsewhere."
        )
        if row.n_languages < report.same_pair(row)[row.provider].n_languages:
            text += " Not every language has such items, so the gap may be one between languages."
        yield Caveat(
            code="slice_differs", topic="warning", text=text, task=row.task, models=row.pair
        )


RULES = (
    _margin_findings,
    for_deciding_pairs(_lost_languages),
    _best_by_language,
    _winners_named,
    _slices_differ,
)
