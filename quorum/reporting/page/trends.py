"""Where the marks of a history's charts go."""

from collections.abc import Sequence

from quorum.analysis.history import Point
from quorum.core import wording

# The plot area, in the units of a chart's viewBox.
_LEFT, _WIDTH, _HEIGHT = 36, 186, 90

Series = Sequence[Point]


class Trend:
    """The series of one language. Runs are evenly spaced, alike in every chart."""

    def __init__(self, title: str, series: Sequence[Series], runs: Sequence[str]) -> None:
        self.title, self.series, self.runs = title, series, runs
        self.low, self.high = _ends([point for one in series for point in one])

    def x(self, point: Point, line: int) -> float:
        """Lines are set a little apart, so that their intervals do not hide each other."""
        step = _WIDTH / len(self.runs)
        apart = min(4, step / 2 / len(self.series)) * (line - (len(self.series) - 1) / 2)
        return round(_LEFT + step * (self.runs.index(point.run_id) + 0.5) + apart, 1)

    def y(self, value: float) -> float:
        return round(_HEIGHT * (self.high - value) / (self.high - self.low), 1)

    @property
    def falls(self) -> list[tuple[Point, int]]:
        """The first point of each series in every stretch of runs that fell, with its line."""
        return [
            (point, line)
            for line, series in enumerate(self.series)
            for before, point in zip([None, *series], series, strict=False)
            if point.fell and not (before and before.fell)
        ]

    def tick(self, value: float) -> str:
        if self.series[0][-1].is_rate:
            return wording.percent(value)
        return wording.number(value, 0 if self.high - self.low >= 10 else 1)


def _ends(points: Sequence[Point]) -> tuple[float, float]:
    """Of the axis, which is at least 1 long."""
    if all(point.is_rate for point in points):
        return 0, 1
    ends = [end for p in points for end in (p.value, p.ci_low, p.ci_high) if end is not None]
    low, high = min(ends, default=0), max(ends, default=0)
    return (low, high) if high - low >= 1 else ((low + high - 1) / 2, (low + high + 1) / 2)
