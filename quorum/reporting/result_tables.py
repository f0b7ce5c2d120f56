"""Tables about the models: win rates, scores, checks and outputs."""

from collections.abc import Sequence
from typing import Any

from quorum.analysis.comparison_result import ComparisonResult, SliceResult
from quorum.analysis.report import Report
from quorum.analysis.rows import (
    CheckRow,
    ErrorRow,
    FaultRow,
    LeaderboardRow,
    MeasureRow,
    MetricRow,
    OutputRow,
    ScoreRow,
)
from quorum.analysis.sentences import to_settle, verdict, win_rate
from quorum.config.judge import PEOPLE
from quorum.core.grouping import grouped
from quorum.core.wording import (
    counted,
    elo,
    figure,
    measured,
    number,
    p_value,
    percent,
    percent_span,
    ranks,
    rate,
    reasons,
    signed,
    span,
)
from quorum.evaluators.corpus import METRICS
from quorum.reporting.document import Block, Paragraph, Table
from quorum.reporting.page.links import slice_name
from quorum.reporting.tables import Columns, place_columns, table


def leaderboard(rows: Sequence[LeaderboardRow], more: Columns[LeaderboardRow]) -> list[Block]:
    """The rows in the order given, with `more` columns at the end, then each distinct note."""
    columns = place_columns(rows) | {
        "Rank": lambda r: ranks(r.rank_low, r.rank_high),
        "Model": lambda r: r.model,
        "Elo": lambda r: elo(r.elo, r.elo_ci_low, r.elo_ci_high),
    }
    notes = dict.fromkeys(row.note for row in rows if row.note)
    return [table(rows, columns | more), *map(Paragraph, notes)]


def tier(row: ComparisonResult | ScoreRow | LeaderboardRow) -> str:
    """A judge that failed its check is called so, as "spot-checked" would read as approval."""
    if row.provider == PEOPLE:
        return "people's votes"
    return "judge failed" if row.evidence and row.evidence.judge_failed else str(row.tier)


def _pair(report: Report, rows: Sequence[ComparisonResult]) -> Columns[ComparisonResult]:
    names: Columns[ComparisonResult] = {
        "Model": lambda r: r.model,
        "Against": lambda r: r.anchor_model,
    }
    return place_columns(rows) | names | judge_column(report)


def win_rates(report: Report, rows: Sequence[ComparisonResult]) -> Table:
    return table(
        rows,
        _pair(report, rows)
        | {
            "Win rate": win_rate,
            "Wins": lambda r: r.n_wins,
            "Losses": lambda r: r.n_losses,
            "Ties": lambda r: r.ties,
            "Missing": lambda r: r.n_missing,
            "Result": verdict,
            "Tier": tier,
        },
    )


def slices(report: Report, rows: Sequence[SliceResult]) -> Table:
    def result(row: SliceResult) -> str:
        unsure = ", not after the correction" if row.winner_survives_correction is False else ""
        return verdict(row) + unsure

    return table(
        rows,
        {
            **_pair(report, rows),
            "Slice": slice_name,
            "Win rate": lambda r: rate(r.win_rate, r.ci_low, r.ci_high),
            "Wins": lambda r: r.n_wins,
            "Losses": lambda r: r.n_losses,
            "Ties": lambda r: r.ties,
            "Missing": lambda r: r.n_missing or None,
            "Result": result,
            "Differs from the rest": lambda r: f"yes ({percent(r.rest_win_rate)})" * r.differs,
        },
    )


def other_rates(report: Report, rows: Sequence[ComparisonResult]) -> Table:
    return table(
        rows,
        _pair(report, rows)
        | {
            # People are not shown identical outputs, so their share of ties is not the judges'.
            "Ties as half": lambda r: (
                rate(r.win_rate_with_ties, r.with_ties_ci_low, r.with_ties_ci_high)
                if r.judges
                else ""
            ),
            "Corrected by people, ties as half": lambda r: rate(
                r.human_win_rate, r.human_ci_low, r.human_ci_high
            ),
            "At equal length": lambda r: rate(
                r.equal_length_win_rate, r.equal_length_ci_low, r.equal_length_ci_high
            ),
            "At equal length and Markdown": lambda r: rate(
                r.equal_style_win_rate, r.equal_style_ci_low, r.equal_style_ci_high
            ),
            "Why ties": lambda r: reasons(r.tie_reasons),
            "Why missing": lambda r: reasons(r.missing_reasons),
            "Notes": _remarks,
        },
    )


def _remarks(row: ComparisonResult) -> str:
    remarks = [row.note, to_settle(row), row.equal_length_warning]
    if row.equal_style_depends_on:
        others = counted(len(row.equal_style_depends_on), "other model")
        remarks.append(f"The rate at equal Markdown depends on the {others} in the run.")
    if row.winner_survives_correction is False:
        remarks.append("The winner does not survive the correction for many comparisons.")
    if row.more_labels_needed:
        width = percent(row.human_half_width)
        remarks.append(f"{row.more_labels_needed:,} more labels would give ±{width}.")
    if len(row.model_versions) > 1:
        remarks.append(f"Mixes {', '.join(row.model_versions)}.")
    return " ".join(filter(None, remarks))


def _difference(row: MeasureRow | MetricRow, digits: int = 2, unit: int = 1, name: str = "") -> str:
    ends = row.difference_ci_low, row.difference_ci_high
    low, high = (None if end is None else unit * end for end in ends)
    if row.difference is None:
        return ""
    interval = "" if low is None else f" ({span(low, high, digits)})"
    return signed(unit * row.difference, digits) + name + interval


def _share(row: MeasureRow) -> str:
    interval = "" if row.ci_low is None else f" ({percent_span(row.ci_low, row.ci_high, 1)})"
    return percent(row.mean, 1) + interval


def _measure_columns(
    rows: Sequence[MeasureRow], name: str, share: str = "", judge: Columns[Any] | None = None
) -> Columns[Any]:
    """The columns of any measure. `name` heads its label, and `share` a mean shown in percent."""
    columns = place_columns(rows) | {"Model": lambda r: r.model} | (judge or {})
    columns |= {"Slice": lambda r: r.column and slice_name(r), name: lambda r: r.label}
    if share:
        return columns | {
            share: _share,
            "People would give": lambda r: rate(r.human_mean, r.human_ci_low, r.human_ci_high),
            "Points from the anchor": lambda r: _difference(r, 1, unit=100),
            "Outputs": lambda r: r.n,
        }
    return columns | {
        "Mean": lambda r: measured(r, r.mean, r.ci_low, r.ci_high),
        "People would give": lambda r: measured(r, r.human_mean, r.human_ci_low, r.human_ci_high),
        "Difference from the anchor": lambda r: (
            _difference(r, 0, 100, " points") if r.is_rate else _difference(r, r.digits)
        ),
        "Items": lambda r: r.n,
    }


def scores(report: Report, rows: Sequence[ScoreRow]) -> Table:
    columns = _measure_columns(rows, "Dimension", judge=judge_column(report))
    columns["Missing"] = lambda r: reasons(r.missing_reasons)
    return table(rows, columns | {"Tier": tier})


def checks(rows: Sequence[CheckRow]) -> Table:
    columns = _measure_columns(rows, "Check", share="Passed")
    return table(rows, columns | {"Could not run": lambda r: r.n_missing or None})


def faults(rows: Sequence[FaultRow]) -> Table:
    return table(rows, _measure_columns(rows, "Fault", share="Have it"))


def metrics(rows: Sequence[MetricRow]) -> Table:
    return table(
        _best_first(rows),
        place_columns(rows)
        | {
            "Metric": lambda r: METRICS[r.metric].label,
            "Model": lambda r: r.model,
            "Score": lambda r: figure(r.score, r.ci_low, r.ci_high),
            "Difference from the anchor": _difference,
            "p": lambda r: p_value(r.p_value),
            "Items": lambda r: r.n,
        },
    )


def metric_signatures(rows: Sequence[MetricRow]) -> list[str]:
    return list(dict.fromkeys(f"{METRICS[row.metric].label}|{row.signature}" for row in rows))


def _best_first(rows: Sequence[MetricRow]) -> list[MetricRow]:
    return [
        row
        for (*_, metric), same in grouped(rows, lambda r: (r.task, r.language, r.metric)).items()
        for row in sorted(same, key=lambda r: r.score, reverse=not METRICS[metric].lower_is_better)
    ]


def errors(report: Report, rows: Sequence[ErrorRow]) -> Table:
    def difference(row: ErrorRow) -> str:
        noise = "beyond noise" if row.beyond_noise else "within noise"
        return "" if row.difference is None else f"{signed(100 * row.difference, 1)}, {noise}"

    columns = place_columns(rows) | {"Model": lambda r: r.model} | judge_column(report)
    columns |= {
        "Category": lambda r: r.category,
        "Severity": lambda r: r.severity,
        "Errors": lambda r: r.count,
        "Per 100 outputs": lambda r: number(100 * r.count / r.n, 1),
        "Difference from the anchor": difference,
    }
    return table(rows, columns)


def outputs(rows: Sequence[OutputRow]) -> Table:
    return table(
        rows,
        place_columns(rows)
        | {
            "Model": lambda r: r.model,
            "Outputs": lambda r: r.n,
            "Empty": lambda r: r.n_empty,
            "Truncated": lambda r: r.n_truncated,
            "Untranslated": lambda r: r.n_untranslated,
            "Wrong language": lambda r: r.n_wrong_language,
        },
    )


def judge_column(report: Report) -> Columns[Any]:
    labels = {row.provider: report.label(row.provider) for row in report.judges}
    return {"Judge": lambda row: labels.get(row.provider, row.provider)}
