"""Means, paired differences, pooled rows and slices, alike for every measure of single outputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from quorum.analysis.corrected import corrected_mean
from quorum.analysis.rows import ALL, MeasureRow
from quorum.config.judge import PEOPLE
from quorum.core.grouping import grouped
from quorum.stats import means
from quorum.stats.arrays import Codes, Flags, Floats
from quorum.stats.clusters import shared_codes
from quorum.stats.jackknife import SHARE, Series
from quorum.stats.multiplicity import discoveries
from quorum.tables.declarations import Measure
from quorum.tables.run import StratumTables

Row = TypeVar("Row", bound=MeasureRow)


@dataclass(frozen=True, eq=False)
class Column:
    """One measure of one model's outputs in one language. The arrays have a member per output."""

    stratum: StratumTables
    # A judge, the checks or people.
    provider: str
    model: str
    measure: Measure
    positions: Codes
    # NaN is missing, and `errors` says why.
    values: Floats
    errors: pa.Array | None = None
    # The share of the language's items that a slice holds.
    share: float = 1
    # Whether its values are known to mean the same in every language.
    pools: bool = True

    @property
    def place(self) -> tuple[str, str]:
        return self.stratum.key

    @property
    def missing_reasons(self) -> list[str]:
        return self.errors.drop_null().to_pylist() if self.errors else []

    @cached_property
    def items(self) -> Codes:
        """The position of each member of `series`."""
        return np.unique(self.positions)

    @cached_property
    def series(self) -> Series:
        weight = self.stratum.config.weight * self.share
        return means.by_item(self.positions, self.values, self.stratum.clusters.codes, weight)

    @cached_property
    def mean(self) -> means.Mean | None:
        return means.mean([self.series], self.measure.scale, self.stratum.config.stop.max_missing)

    def within(self, items: Flags) -> "Column":
        """The part that lies on these items, which are flagged by position."""
        kept = items[self.positions]
        return replace(
            self,
            positions=self.positions[kept],
            values=self.values[kept],
            errors=self.errors and self.errors.filter(kept),
            share=kept.mean() if kept.any() else 0,
        )


def over_languages(columns: Iterable[Column]) -> list[list[Column]]:
    """The columns behind each pooled figure."""
    alike = (column for column in columns if column.pools)
    return [*grouped(alike, lambda c: (c.place[0], c.provider, c.model, c.measure.name)).values()]


def scale_of(columns: Sequence[Column]) -> tuple[float, float] | None:
    return reduce(Measure.widened, (column.measure for column in columns)).scale


def is_rate(columns: Sequence[Column]) -> bool:
    return scale_of(columns) == SHARE and columns[0].measure.digits is not None


def mean_of(columns: Sequence[Column]) -> means.Mean | None:
    """Of one model's columns, in one language or several."""
    limit = columns[0].stratum.config.stop.max_missing
    return (
        means.mean(_pooled(columns), scale_of(columns), limit) if columns[1:] else columns[0].mean
    )


def difference(pairs: Sequence[tuple[Column, Column]]) -> means.Mean | None:
    """In each language the first column less the second, paired by item."""
    if not pairs:
        return None
    ours, theirs = zip(*pairs, strict=True)
    series = list(zip(_pooled(ours), _pooled(theirs), strict=True))
    limit = ours[0].stratum.config.stop.max_missing
    return means.paired_difference(series, scale_of(ours), limit)


def _pooled(columns: Sequence[Column]) -> list[Series]:
    """A document is one cluster in all languages, and no two languages share an item."""
    if not columns[1:]:
        return [columns[0].series]
    codes = shared_codes(tuple(column.stratum.clusters for column in columns))
    step = max(map(len, codes))
    return [
        replace(c.series, clusters=own[c.items], items=c.items + index * step)
        for index, (c, own) in enumerate(zip(columns, codes, strict=True))
    ]


def measure_rows(
    columns: Sequence[Column], row: Callable[..., Row], *, pooled: bool = False
) -> list[Row]:
    """A row per column, or per pool. `row` takes the columns behind it, and the common fields."""
    return _corrected(_summaries(columns, pooled), row)


def sliced(columns: Sequence[Column]) -> dict[tuple[str, str], list[Column]]:
    """Their parts, by each value of each column in `slices`."""
    parts: dict[tuple[str, str], list[Column]] = {}
    for own in grouped(columns, lambda column: column.place).values():
        for name in own[0].stratum.config.slices:
            cells = np.array([item.metadata.get(name, "") for item in own[0].stratum.items], object)
            for value in sorted(set(cells) - {""}):
                inside = cells == value
                found = (column.within(inside) for column in own)
                parts.setdefault((name, value), []).extend(c for c in found if len(c.values))
    return parts


def slice_rows(columns: Sequence[Column], row: Callable[..., Row]) -> list[Row]:
    """The rows of each slice: pooled, and then by language."""
    parts = sliced(columns)

    def summaries(pooled: bool) -> Iterator[_Summary]:
        for (name, value), some in parts.items():
            yield from _summaries(some, pooled, column=name, value=value)

    return [*_corrected(summaries(True), row), *_corrected(summaries(False), row)]


# A row's columns, its difference from the anchor, and its fields.
_Summary = tuple[list[Column], means.Mean | None, dict[str, Any]]


def _summaries(columns: Sequence[Column], pooled: bool, **fields: str) -> Iterator[_Summary]:
    peers = {(c.place, c.provider, c.measure, c.model): c for c in columns}
    for own in over_languages(columns) if pooled else ([column] for column in columns):
        first, pairs = own[0], []
        for c in own:
            for anchor in {*c.stratum.config.anchors[:1]} - {c.model}:
                if theirs := peers.get((c.place, c.provider, c.measure, anchor)):
                    pairs.append((c, theirs))
        mean, gap = mean_of(own), difference(pairs)
        known = np.isfinite(np.concatenate([column.series.values for column in own]))
        common = {
            "task": first.place[0],
            "language": ALL if pooled else first.place[1],
            "model": first.model,
            "label": first.measure.label,
            "is_rate": is_rate(own),
            "mean": mean and mean.value,
            "ci_low": mean and mean.ci_low,
            "ci_high": mean and mean.ci_high,
            "n": int(known.sum()),
            "n_missing": int((~known).sum()),
            "anchor_model": pairs[0][1].model if pairs else None,
            "difference": gap and gap.value,
            "difference_ci_low": gap and gap.ci_low,
            "difference_ci_high": gap and gap.ci_high,
        }
        # People's own scores need no correction, and a slice has too few of them.
        if first.provider != PEOPLE and not fields:
            common |= corrected_mean(own, scale_of(own))
        yield own, gap, common | fields


def _corrected(summaries: Iterable[_Summary], row: Callable[..., Row]) -> list[Row]:
    """A task's differences under one provider are one family of tests."""
    found = list(summaries)
    tests = ((id(own), own[0], gap) for own, gap, _ in found if gap)
    stands: dict[int, bool] = {}
    for family in grouped(tests, lambda test: (test[1].place[0], test[1].provider)).values():
        kept = discoveries([gap.p_value for *_, gap in family])
        stands |= zip((key for key, *_ in family), kept, strict=True)
    return [row(own, **fields, beyond_noise=stands.get(id(own))) for own, _, fields in found]
