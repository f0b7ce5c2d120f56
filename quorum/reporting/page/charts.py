"""Where the marks of the page's charts go."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.report import Report
from quorum.analysis.rows import ErrorRow, LeaderboardRow
from quorum.core.grouping import grouped
from quorum.reporting.page.links import error_kind
from quorum.reporting.page.panels import language_label
from quorum.reporting.standings import Standing

# The plot area of a funnel, in the units of its viewBox.
_LEFT, _WIDTH, _HEIGHT = 30, 200, 90
# A heat map's cell gets darker at each of these distances from an even win rate.
_DEPTHS = (0.1, 0.2, 0.3)
_ELO_PADDING = 9
SEVERITIES = ("critical", "major", "minor")


def tone(row: ComparisonResult) -> str:
    if row.win_rate is None:
        return "none"
    return row.outcome if row.winner else "open"


def depth(row: ComparisonResult) -> int:
    return sum(abs((row.win_rate or 0) - 0.5) >= step for step in _DEPTHS)


def heat_map(
    report: Report, rows: Sequence[ComparisonResult]
) -> list[tuple[str, dict[tuple[str, str | None], ComparisonResult]]]:
    """Each line's title, and its cells by model and anchor.

    A line is a language. In a run of one it is an anchor, as 12 models make 66 pairs.
    """
    if report.strata[1:]:
        lines = grouped(rows, lambda row: row.language).items()
        return [(language_label(report, key), {r.pair: r for r in found}) for key, found in lines]
    lines = grouped(rows, lambda row: row.anchor_model).items()
    return [(anchor, {(r.model, None): r for r in found}) for anchor, found in lines]


def by_pair(rows: Sequence[ComparisonResult]) -> dict[tuple[str, str], list[ComparisonResult]]:
    return grouped(rows, lambda row: row.pair)


def scale(low: float, high: float) -> Callable[[float], float]:
    """From a value to its share of the axis between these ends."""
    return lambda value: (value - low) / (high - low) if high > low else 0.5


def elo_axis(rows: Sequence[LeaderboardRow]) -> Callable[[float], float]:
    """It always takes in the anchor's 1,000."""
    ends = [1000, *(e for row in rows for e in (row.elo_ci_low, row.elo_ci_high) if e is not None)]
    return scale(min(ends) - _ELO_PADDING, max(ends) + _ELO_PADDING)


def axis(rows: Sequence[Standing]) -> Callable[[float], float]:
    """That of a rate runs from 0 to 100%."""
    ends = [end for row in rows for end in row.overall[:3] if end is not None]
    return scale(0, 1) if rows[0].is_rate else scale(min(ends), max(ends))


@dataclass(frozen=True)
class Funnel:
    """SVG point lists: the interval at each look, and the win rate inside it."""

    band: str
    line: str
    end: tuple[int, int]
    limit: int


def funnel(row: ComparisonResult) -> Funnel | None:
    looks, limit = row.looks, row.item_limit
    if not looks:
        return None
    low = [_point(0, 0, 1), *(_point(look.n, look.low, limit) for look in looks)]
    high = [_point(0, 1, 1), *(_point(look.n, look.high, limit) for look in looks)]
    middle = [_point(look.n, look.rate, limit) for look in looks]
    return Funnel(_listed([*high, *reversed(low)]), _listed(middle), middle[-1], limit)


def _point(n: int, rate: float, limit: int) -> tuple[int, int]:
    return round(_LEFT + _WIDTH * n / limit), round(_HEIGHT * (1 - rate))


def _listed(points: Sequence[tuple[int, int]]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)


@dataclass(frozen=True)
class Bar:
    """One model's errors of one kind."""

    rows: list[ErrorRow]
    per_100: float
    # Each severity, with where its part starts and its width, as shares of the longest bar.
    parts: list[tuple[str, float, float]]


@dataclass(frozen=True)
class ErrorProfile:
    models: list[str]
    # By kind of error, the most frequent first, and then by model.
    kinds: dict[str, dict[str, Bar]]


def error_profile(rows: Sequence[ErrorRow]) -> ErrorProfile:
    def per_output(some: Sequence[ErrorRow]) -> float:
        return sum(row.count / row.n for row in some)

    def bar(some: list[ErrorRow]) -> Bar:
        widths = [per_output([r for r in some if r.severity == s]) / longest for s in SEVERITIES]
        starts = accumulate(widths, initial=0.0)
        return Bar(
            some, 100 * per_output(some), list(zip(SEVERITIES, starts, widths, strict=False))
        )

    longest = max(map(per_output, grouped(rows, lambda r: (error_kind(r), r.model)).values())) or 1
    kinds = sorted(grouped(rows, error_kind).items(), key=lambda kind: -per_output(kind[1]))
    # An anchor without any error has no row of its own.
    models = [name for row in rows for name in (row.anchor_model, row.model) if name]
    return ErrorProfile(
        list(dict.fromkeys(models)),
        {
            kind: {model: bar(own) for model, own in grouped(some, lambda r: r.model).items()}
            for kind, some in kinds
        },
    )
