"""Rankings by the mean of a measure of single outputs: a score, a grade or the checks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from quorum.analysis.calibration.tiers import weakest_of
from quorum.analysis.measures import Column, difference, is_rate, mean_of, sliced
from quorum.analysis.outputs import check_columns
from quorum.analysis.rankings.ranking import Ranking, RankingScope, best_first, heading
from quorum.analysis.rows import ALL, SummaryRow
from quorum.analysis.scores import people_columns, score_columns
from quorum.analysis.signature import signature
from quorum.config.judge import PANEL, PEOPLE
from quorum.core.grouping import grouped
from quorum.stats.wilson import Z_95
from quorum.tables.labels import OVERALL

_TEST = "a paired t-test over documents or source texts"
_SHARED_ITEMS = "Until the run is complete, means cover only the items that every model has."


def by_checks(scope: RankingScope) -> list[Ranking]:
    """By each output's mean check score."""
    names = sorted({row.check for row in scope.own(scope.figures.checks)})
    origin = {"label": "mean check score", "digits": 3, "signature": f"checks:{'+'.join(names)}"}
    columns = [column for stratum in scope.strata for column in check_columns(stratum, as_one=True)]
    return list(_rankings(scope, columns, "Mean check score", lambda *_: origin))


def by_scores(scope: RankingScope, name: str) -> list[Ranking]:
    """By a judge's or people's main score. A panel of graders gives each item their mean."""
    if not (given := _main_columns(scope, name)):
        return []
    sources = {(*column.place, column.provider, column.measure.name) for column in given}
    scores = (*scope.figures.scores, *scope.figures.people_scores)
    behind = [
        row for row in scores if (row.task, row.language, row.provider, row.dimension) in sources
    ]
    by_model = grouped(behind, lambda row: (row.task, row.language, row.model))
    title = heading(behind[0].label, name)

    def origin(own: Sequence[Column], language: str) -> dict[str, Any]:
        rows = [row for column in own for row in by_model[*column.place, column.model]]
        unset = {setting: "" for row in rows for setting in row.settings}
        return {
            "label": f"mean {title.removeprefix('mean ')}",
            "digits": rows[0].digits,
            "tier": weakest_of([row.evidence for row in rows]).tier,
            "signature": signature([unset | row.settings for row in rows]),
            "judge_failed": scope.has_failed(name, language),
        }

    columns = [
        replace(
            own[0],
            provider=name,
            positions=np.concatenate([column.positions for column in own]),
            values=np.concatenate([column.values for column in own]),
            errors=None,
        )
        for own in grouped(given, lambda column: (column.place, column.model)).values()
    ]
    found = _rankings(scope, columns, title, origin)
    return [replace(ranking, dimensions=(behind[0].label,)) for ranking in found]


def _main_columns(scope: RankingScope, name: str) -> list[Column]:
    """Of `overall`, or else of the first measure. Only a panel of graders has any."""
    sources = {(*stratum.key, name) for stratum in scope.strata}
    if name == PANEL:
        seats = [row for row in scope.own(scope.figures.judges) if row.in_panel]
        if not all(row.traits.answers_criteria for row in seats):
            return []
        sources = {(row.task, row.language, row.provider) for row in seats}
    of = people_columns if name == PEOPLE else score_columns
    columns = [c for s in scope.strata for c in of(s) if (*c.place, c.provider) in sources]
    names = [column.measure.name for column in columns if column.mean]
    main = OVERALL if OVERALL in names else next(iter(names), None)
    return [column for column in columns if column.measure.name == main]


def _rankings(
    scope: RankingScope,
    columns: Sequence[Column],
    title: str,
    origin: Callable[[Sequence[Column], str], dict[str, Any]],
) -> Iterator[Ranking]:
    """`origin` gives the fields that say where a model's figure in a language comes from."""
    shared = list(_on_shared_items(columns))
    is_cut = sum(len(c.values) for c in shared) < sum(len(c.values) for c in columns)
    for (language, column, value), some in _parts(shared).items():
        by_model = grouped(some, lambda column: column.model)
        rows = [
            SummaryRow(
                task=scope.task,
                language=language,
                column=column,
                value=value,
                model=model,
                provider=own[0].provider,
                **origin(own, language),
                is_rate=is_rate(own),
                score=mean.value,
                ci_low=mean.ci_low,
                ci_high=mean.ci_high,
                lower_is_better=own[0].measure.lower_is_better,
                n=mean.n_items,
                languages=[*dict.fromkeys(c.place[1] for c in own if c.mean)],
                note=_SHARED_ITEMS if is_cut else None,
            )
            for model, own in by_model.items()
            if (mean := mean_of(own))
        ]
        if rows:
            cells = best_first(rows, partial(_beats, by_model, _critical_value(scope, rows[0])))
            yield Ranking(title, cells, partial(_beats, by_model, Z_95), _TEST)


def _on_shared_items(columns: Sequence[Column]) -> Iterator[Column]:
    """A run that was cut short has got further with some models than with others."""
    for own in grouped(columns, lambda column: column.place).values():
        stratum = own[0].stratum
        if own[0].provider == PEOPLE or stratum.is_complete:
            yield from own
            continue
        shared = np.isin(range(len(stratum.items)), reduce(np.intersect1d, (c.items for c in own)))
        yield from (replace(column.within(shared), share=1) for column in own if shared.any())


def _parts(columns: Sequence[Column]) -> dict[tuple[str, str | None, str | None], Sequence[Column]]:
    """The columns over all languages, in each, and in each slice of all."""
    languages: dict[Any, Any] = grouped(columns, lambda column: (column.place[1], None, None))
    if not (all(column.pools for column in columns) or _share_a_scale(columns)):
        return languages
    slices = {(ALL, *part): some for part, some in sliced(columns).items()}
    return {(ALL, None, None): columns} | languages | slices


def _share_a_scale(columns: Sequence[Column]) -> bool:
    """Imported scores declare none, but MQM's penalties and ESA's 0 to 100 show what they are."""
    by_language = grouped(columns, lambda column: column.place[1]).values()
    values = [np.concatenate([column.values for column in own]) for own in by_language]
    are_penalties = all(each.max() <= 0 for each in values)
    are_percent = all(each.min() >= 0 and 20 < each.max() <= 100 for each in values)
    return not values[1:] or are_penalties or are_percent


def _critical_value(scope: RankingScope, row: SummaryRow) -> float:
    """A rule that stops on a lead has looked at these scores too."""
    results = scope.own((*scope.figures.pooled(), *scope.figures.by_language()))
    own = (r for r in results if (r.provider, r.language) == (row.provider, row.language))
    return max([Z_95, *(r.z for r in own if r.n_sampled)])


def _beats(columns: Mapping[str, Sequence[Column]], z: float, model: str, other: str) -> bool:
    """Paired on the items that both have, and whatever too many missing values are."""
    pairs = [(a, b) for a in columns[model] for b in columns[other] if a.place == b.place]
    if not (gap := difference([p[::-1] if p[0].measure.lower_is_better else p for p in pairs])):
        return False
    return all(ends and ends.low > 0 for ends in (gap.interval, gap.estimate.interval(z)))
