"""A system table in three formats."""

from quorum.analysis.rankings.ranking import Ranking
from quorum.analysis.report import Report
from quorum.analysis.sentences import failure
from quorum.analysis.systems import SystemTable
from quorum.config.judge import PEOPLE
from quorum.core.grouping import grouped
from quorum.core.languages import direction_fields
from quorum.core.wording import UNKNOWN, listed, measured, ranks
from quorum.io.csv_text import csv_text
from quorum.reporting import escaping
from quorum.reporting.document import Code, Paragraph, Table
from quorum.reporting.markdown import render_markdown
from quorum.reporting.paper import latex


def as_latex(table: SystemTable, report: Report) -> str:
    """Each column's best figure is in bold, and a rule divides the clusters."""

    def cell(measure: Ranking, model: str) -> str:
        text, best = (latex.figure(_value(measure, m)) for m in (model, measure.first.model))
        return rf"\textbf{{{text}}}" if text == best else text

    rows = [
        [*map(escaping.latex, _place(table, model)), *(cell(m, model) for m in table.measures)]
        for model in table.models
    ]
    clusters, alignment = grouped(rows, lambda row: row[0]), "ccl" + "r" * len(table.measures)
    body = latex.table(_header(table), clusters.values(), alignment, _caption(table, report))
    return latex.file([body], _signatures(table))


def as_markdown(table: SystemTable, report: Report) -> str:
    rows = [
        [*_place(table, model), *(_value(measure, model) for measure in table.measures)]
        for model in table.models
    ]
    blocks = [Table(_header(table), rows), Paragraph(_caption(table, report))]
    return render_markdown([*blocks, *map(Code, _signatures(table))])


def as_csv(table: SystemTable) -> str:
    """Unrounded, with each measure's interval, number of items and own clusters."""
    measures = [m.as_odds or m for m in table.measures] + [m for m in table.measures if m.as_odds]
    clusters = [measure.clusters for measure in measures]
    rows = []
    for model in table.models:
        low, high = table.leading.ranks(model)
        row: dict[str, object] = {"task": table.task}
        row |= direction_fields(table.language) | {"system": model}
        row |= {"cluster": table.leading.clusters.get(model), "rank_low": low, "rank_high": high}
        for measure, own in zip(measures, clusters, strict=True):
            cell = measure.cells.get(model)
            figures = (cell.score, cell.ci_low, cell.ci_high, cell.n) if cell else (None,) * 4
            values = (*figures, own.get(model))
            for end, value in zip(("", " low", " high", " n", " cluster"), values, strict=True):
                row[measure.heading + end] = value
        rows.append(row)
    return csv_text([rows[0], *(row.values() for row in rows)])


def _caption(table: SystemTable, report: Report) -> str:
    leading = table.leading
    sentences = [f"{table.direction}, ordered by {leading.heading}."]
    for measure in table.measures:
        if failed := report.failed_judges(table.task, measure.first.provider, table.language):
            sentences.append(failure(report, failed))
    if any(cell.ci_low is not None for cell in leading.cells.values()):
        claim = "Each system beats all systems in later clusters at the 5% level"
        sentences.append(f"{claim}, by {leading.test}.")
    else:
        sentences.append("There are too few documents or source texts to test any difference.")
    if lower := [measure.heading for measure in table.measures if measure.first.lower_is_better]:
        sentences.append(f"Lower is better for {listed(lower)}.")
    sizes = grouped((m for m in table.measures if _items(m)), _items)
    for n, same in sizes.items():
        sentences.append(f"{listed([m.heading for m in same], most=len(same))}: {n} items.")
    if not report.complete:
        sentences.append("The run is incomplete.")
    return " ".join(sentences)


def _items(measure: Ranking) -> str:
    sizes = [cell.n for cell in measure.cells.values() if cell.n]
    return ranks(min(sizes), max(sizes)) if sizes else ""


def _header(table: SystemTable) -> list[str]:
    return ["Cluster", "Rank", "System", *(measure.heading for measure in table.measures)]


def _place(table: SystemTable, model: str) -> list[str]:
    cluster = table.leading.clusters.get(model, UNKNOWN)
    return [str(cluster), ranks(*table.leading.ranks(model)), model]


def _value(measure: Ranking, model: str) -> str:
    return measured(cell, cell.score) if (cell := measure.cells.get(model)) else UNKNOWN


def _signatures(table: SystemTable) -> list[str]:
    return [f"{m.heading}|{m.first.signature}{_tiers(m)}" for m in table.measures]


def _tiers(measure: Ranking) -> str:
    if measure.first.provider == PEOPLE:
        return "|tier:people's votes"
    tiers = ("judge failed" if c.judge_failed else c.tier for c in measure.cells.values())
    return f"|tier:{'+'.join(dict.fromkeys(map(str, tiers)))}" if measure.first.tier else ""
