"""Figures over runs, as a table for a terminal and as a page with a chart per language."""

from collections.abc import Iterator, Sequence

from quorum.analysis.history import KINDS, History, Kind, Point
from quorum.analysis.rows import ALL
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import counted, listed, measured, signed
from quorum.reporting.document import Block, Chart, Paragraph, Section, Table
from quorum.reporting.page.frame import render
from quorum.reporting.page.trends import Series, Trend
from quorum.reporting.tables import table
from quorum.stopping.comparisons import FINDING_WORDS

# Each kind's section, and the heading of its figures.
_TITLES: dict[Kind, tuple[str, str]] = {
    "win_rates": ("Win rates", "Win rate"),
    "scores": ("Scores", "Score"),
    "checks": ("Checks", "Passed"),
    "metrics": ("Corpus metrics", "Score"),
}
_HOW_TO_READ = (
    "Each point is a run, with its interval, as its report.json has it. A dotted line leads to a "
    "run that was measured with other settings. Whether a change is beyond noise is for "
    "“quorum compare” to say."
)
_FILLED_POINTS = (
    "A filled point is a run with a winner: the model above 50%, its anchor below. Under "
    "stop=gate a tie is half a win. A run that fails, also on a check or a fault, is filled too."
)


def history_blocks(history: History, kind: Kind, pooled: bool) -> list[Block]:
    """For a terminal: the figures of one kind, and which others there are."""
    series = history.of(kind, pooled=pooled)
    if not history.run_ids:
        return [Paragraph("This store has no run with a report yet. Start one with `quorum run`.")]
    noise = "`quorum compare RUN RUN` says whether a change is beyond noise."
    others = ", ".join(f"--show {k}" for k in KINDS if k != kind and history.of(k, pooled=False))
    return [
        _table(series) if series else Paragraph(f"These runs have no {kind.replace('_', ' ')}."),
        Paragraph(noise if any(one[1:] for one in series) else "", "soft"),
        Paragraph(others and f"Other figures: {others}", "soft"),
    ]


def history_page(history: History) -> str:
    runs = history.run_ids
    ends = f"From {runs[0]} on the left to {runs[-1]} on the right. " if runs else ""
    title = Paragraph(f"History of {counted(len(runs), 'run')}", "headline")
    sections = [Section("", [title, Paragraph(ends + _HOW_TO_READ)], menu=("runs", "Runs"))]
    for kind, (name, _) in _TITLES.items():
        measures = list(_measures([s for s in history.series if s[0].kind == kind], runs))
        lede = _FILLED_POINTS if kind == "win_rates" else ""
        sections.append(Section(name, measures, lede=lede, menu=(kind, name)))
    document = Section("Quorum history", sections)
    return render("frame.html", document, ["reporting/page/static/trends.css"], caption=_caption)


def _measures(series: Sequence[Series], runs: list[str]) -> Iterator[Section]:
    """A section for each measure by one judge in one task."""
    for group in grouped(series, lambda s: (s[0].task, s[0].provider, s[0].measure)).values():
        by_language = grouped(group, lambda s: s[0].language)
        if len(by_language) == 2:
            # Pooled, a single language repeats itself.
            by_language.pop(ALL, None)
        languages = sorted(by_language, key=lambda name: (name != ALL, name))
        trends = [Trend(_language(name), by_language[name], runs) for name in languages]
        figures = _table([one for trend in trends for one in trend.series])
        last = group[0][-1]
        names = dict.fromkeys(filter(None, (last.task, last.provider, _measure(last))))
        blocks = [Chart("trends", trends), Section("Every figure", [figures], "folded")]
        yield Section(" · ".join(names), blocks)


def _table(series: Sequence[Series]) -> Table:
    """One series after another, all of one kind."""
    points = [point for one in series for point in one]
    tasks = {point.task for point in points}
    return table(
        points,
        {
            "Task": lambda p: p.task if len(tasks) > 1 else None,
            "Language": lambda p: _language(p.language),
            "Judge": lambda p: p.provider,
            "Measure": _measure,
            "Run": lambda p: p.run_id,
            "Started (UTC)": lambda p: p.started_at[:16].replace("T", " "),
            "Model": lambda p: p.model,
            "Anchor": lambda p: p.anchor_model,
            _TITLES[points[0].kind][1]: lambda p: measured(p, p.value, p.ci_low, p.ci_high),
            "Change": _change,
            "Serious errors": lambda p: p.serious and p.serious.brief,
            "Items": lambda p: p.n,
            "Winner": lambda p: p.winner,
            "Note": _note,
        },
    )


def _caption(point: Point) -> str:
    against = f" against {point.anchor_model}" if point.anchor_model else ""
    value = measured(point, point.value, point.ci_low, point.ci_high)
    change, note = _change(point), _note(point)
    return f"{point.model}{against}: {value}{change and f', {change}'}{note and f' ({note})'}"


def _language(name: str) -> str:
    return "All languages" if name == ALL else direction_label(name)


def _measure(point: Point) -> str:
    return "" if point.kind == "win_rates" else point.label


def _change(point: Point) -> str:
    if point.change is None:
        return ""
    if point.is_rate:
        return f"{signed(100 * point.change, 0)} pts"
    return signed(point.change, point.digits)


def _note(point: Point) -> str:
    changed = listed(name.replace("_", " ") for name in point.changed_settings)
    notes = [
        FINDING_WORDS.get(point.margin_finding),
        *point.defects,
        "" if point.complete else "incomplete run",
        changed and f"changed: {changed}",
    ]
    return "; ".join(filter(None, notes))
