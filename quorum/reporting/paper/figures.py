"""The report's charts as SVG files that stand alone. They use no style sheet and no script."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.rankings.ranking import Ranking
from quorum.analysis.rows import ErrorRow
from quorum.analysis.sentences import verdict
from quorum.core import wording
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.reporting.escaping import plain
from quorum.reporting.page import charts
from quorum.reporting.templating import templates_in

_COLOURS = {"better": "#1461b4", "worse": "#ad4a00", "open": "#555555", "none": "#555555"}
_STAR = "* does not survive the correction for many comparisons"


class _Interval(NamedTuple):
    """A row of an interval chart. Places are shares of the axis."""

    label: str
    text: str
    places: tuple[float, float, float] | None
    tone: str = "open"
    # A rule is drawn above a row whose group differs from the last.
    group: int = 0


def scores(measure: Ranking, title: str) -> str:
    """Each model's score and interval, best first, with rules between the clusters."""
    cells = {model: (c.score, c.ci_low, c.ci_high) for model, c in measure.cells.items()}
    ends = [end for cell in cells.values() for end in cell if end is not None]
    low, high = min(ends), max(ends)
    place = charts.scale(low, high)
    marks = []
    for model, cluster in measure.clusters.items():
        value, *interval = cells[model]
        left, right = (place(value if end is None else end) for end in interval)
        text = wording.measured(measure.first, value, *interval)
        marks.append(_Interval(model, text, (place(value), left, right), group=cluster))
    ticks = {place(end): wording.measured(measure.first, end) for end in (low, high)}
    legend = "Lines divide the significance clusters" if marks[-1].group > 1 else ""
    return _render("intervals", title=title, marks=marks, ticks=ticks, even=None, legend=legend)


def win_rates(rows: Sequence[ComparisonResult], title: str) -> str:
    marks = [
        _Interval(
            f"{row.model} against {row.anchor_model}",
            f"{wording.rate(row.win_rate, row.ci_low, row.ci_high)}: {verdict(row, named=False)}",
            None
            if row.win_rate is None or row.ci_low is None or row.ci_high is None
            else (row.win_rate, row.ci_low, row.ci_high),
            charts.tone(row),
        )
        for row in rows
    ]
    ticks = {share: wording.percent(share) for share in (0, 0.5, 1)}
    legend = _STAR if any(row.winner_survives_correction is False for row in rows) else ""
    return _render("intervals", title=title, marks=marks, ticks=ticks, even=0.5, legend=legend)


def narrowing(rows: Sequence[ComparisonResult], title: str) -> str:
    return _render("narrowing", title=title, rows=rows)


def languages(rows: Sequence[ComparisonResult], title: str) -> str:
    """The heat map: a row for each pair and a column for each language."""
    names = {row.language: direction_label(row.language) for row in rows}
    pairs = grouped(rows, lambda row: f"{row.model} against {row.anchor_model}")
    legend = f"▲ better, ▼ worse, {_STAR}"
    return _render("languages", title=title, names=names, pairs=pairs, legend=legend)


def errors(rows: Sequence[ErrorRow], title: str) -> str:
    return _render("errors", title=title, profile=charts.error_profile(rows))


def _render(name: str, **values: object) -> str:
    template = templates_in("paper/templates").get_template(f"{name}.svg")
    tools = {"charts": charts, "formats": wording, "width": _width, "verdict": verdict}
    return template.render(values, colours=_COLOURS, **tools)


def _width(texts: Iterable[str]) -> int:
    """Room for the longest at 12 pixels. No font is at hand to measure with, so it is generous."""

    def pixels(letter: str) -> float:
        is_wide = unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%"
        return 12.5 if is_wide else 9 if letter.isupper() else 7

    return round(max((sum(map(pixels, plain(text))) for text in texts), default=0))
