"""The report's tables as plain text, for the terminal, Markdown and the page to set."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from quorum.calibration.rows import JudgeAgreementRow, JudgeRow
from quorum.reporting.answer import findings, to_settle, verdict
from quorum.reporting.formats import (
    UNKNOWN,
    dollars,
    duration,
    number,
    percent,
    percent_span,
    signed,
    span,
)
from quorum.reporting.report import Report
from quorum.reporting.rows import CheckRow, ComparisonRow, OutputRow, ScoreRow
from quorum.reporting.selection import judge_label, shown_judges
from quorum.reporting.warnings import reasons
from quorum.stats.agreement import Estimate

T = TypeVar("T")
Columns = dict[str, Callable[[T], object]]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def table(rows: Iterable[T], columns: Columns[T]) -> Table:
    """A column with nothing to say in any row is left out."""
    rows = list(rows)
    cells = {name: [_text(cell(row)) for row in rows] for name, cell in columns.items()}
    kept = {name: column for name, column in cells.items() if set(column) - {"", UNKNOWN}}
    return Table(list(kept), [list(row) for row in zip(*kept.values(), strict=True)])


def _text(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def rate(value: float | None, low: float | None, high: float | None) -> str:
    return UNKNOWN if value is None else f"{percent(value)} ({percent_span(low, high)})"


def _figure(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) if low is None else f"{number(value)} ({span(low, high)})"


def _share(found: Estimate | None) -> str:
    return rate(found.value, found.ci_low, found.ci_high) if found else UNKNOWN


def _kappa(found: Estimate | None) -> str:
    return _figure(found.value, found.ci_low, found.ci_high) if found else UNKNOWN


def place_columns(rows: Sequence[Any]) -> Columns[Any]:
    """The task and the language, where the rows differ in them."""
    columns: Columns[Any] = {"Task": lambda r: r.task, "Language": lambda r: r.language.title()}
    return {name: cell for name, cell in columns.items() if len(set(map(cell, rows))) > 1}


def _judge(report: Report) -> Columns[Any]:
    labels = {row.provider: judge_label(report, row.provider) for row in report.judges}
    return {"Judge": lambda row: labels.get(row.provider, row.provider)}


def summary(report: Report) -> Table:
    """The shortest table that holds the run's result."""
    leading = [finding.row for finding in findings(report)]
    if not any(row.n_sampled or row.n_missing for row in leading):
        main = [row for row in report.scores if row.is_metric or row.dimension == "overall"]
        if report.scores:
            return scores(report, main or report.scores, brief=True)
        return checks(report.checks) if report.checks else outputs(report.outputs)
    rows = leading
    if len(leading) <= 3:
        pooled = {(row.task, row.pair, row.provider): row for row in report.overall}
        keys = [(r.task, r.pair, judge) for r in leading for judge in shown_judges(report, r.task)]
        rows = [pooled[key] for key in keys if key in pooled]
    where = {(s.task, s.model, s.anchor_model, s.provider): s for s in report.language_summary}

    def languages(row: ComparisonRow) -> str:
        found = where[row.task, *row.pair, row.provider]
        counts = len(found.better), len(found.worse), len(found.undecided)
        return "{} better, {} worse, {} open".format(*counts) if sum(counts) > 1 else ""

    return table(
        rows,
        place_columns(rows)
        | {"Model": lambda r: r.model, "Against": lambda r: r.anchor_model}
        | _judge(report)
        | {
            "Win rate": lambda r: rate(r.win_rate, r.ci_low, r.ci_high),
            "Items": lambda r: r.n_sampled,
            "Result": verdict,
            "Languages": languages,
        },
    )


def _pair(report: Report, rows: Sequence[ComparisonRow]) -> Columns[ComparisonRow]:
    names: Columns[ComparisonRow] = {
        "Model": lambda r: r.model,
        "Against": lambda r: r.anchor_model,
    }
    return place_columns(rows) | names | _judge(report)


def win_rates(report: Report, rows: Sequence[ComparisonRow]) -> Table:
    return table(
        rows,
        _pair(report, rows)
        | {
            "Win rate": lambda r: rate(r.win_rate, r.ci_low, r.ci_high),
            "Wins": lambda r: r.n_wins,
            "Losses": lambda r: r.n_losses,
            "Ties": lambda r: r.ties,
            "Missing": lambda r: r.n_missing,
            "Result": verdict,
            "Status": lambda r: r.status,
            "Tier": lambda r: r.tier,
        },
    )


def other_rates(report: Report, rows: Sequence[ComparisonRow]) -> Table:
    return table(
        rows,
        _pair(report, rows)
        | {
            "Ties as half": lambda r: rate(
                r.win_rate_with_ties, r.with_ties_ci_low, r.with_ties_ci_high
            ),
            "At equal length": lambda r: rate(
                r.equal_length_win_rate, r.equal_length_ci_low, r.equal_length_ci_high
            ),
            "Corrected by people": lambda r: rate(
                r.human_win_rate, r.human_ci_low, r.human_ci_high
            ),
            "Why ties": lambda r: reasons(r.tie_reasons),
            "Why missing": lambda r: reasons(r.missing_reasons),
            "Notes": _remarks,
        },
    )


def _remarks(row: ComparisonRow) -> str:
    remarks = [row.note, to_settle(row), row.equal_length_warning]
    if row.winner_survives_correction is False:
        remarks.append("The winner does not survive the correction for many comparisons.")
    if row.more_labels_needed:
        width = percent(row.human_half_width)
        remarks.append(f"{row.more_labels_needed:,} more labels would give ±{width}.")
    if len(row.model_versions) > 1:
        remarks.append(f"Mixes {', '.join(row.model_versions)}.")
    return " ".join(filter(None, remarks))


def scores(report: Report, rows: Sequence[ScoreRow], brief: bool = False) -> Table:
    def difference(row: ScoreRow) -> str:
        if row.difference is None:
            return ""
        return f"{signed(row.difference)} ({span(row.difference_ci_low, row.difference_ci_high)})"

    columns = place_columns(rows) | {"Model": lambda r: r.model} | _judge(report)
    columns |= {
        "Dimension": lambda r: r.dimension,
        "Mean": lambda r: _figure(r.mean, r.ci_low, r.ci_high),
        "Difference from the anchor": difference,
        "Items": lambda r: r.n,
        "Missing": lambda r: reasons(r.missing_reasons),
    }
    return table(rows, columns if brief else columns | {"Tier": lambda r: r.tier})


def checks(rows: Sequence[CheckRow]) -> Table:
    return table(
        rows,
        place_columns(rows)
        | {
            "Model": lambda r: r.model,
            "Check": lambda r: r.check,
            "Mean score": lambda r: percent(r.mean, 1),
            "Outputs": lambda r: r.n,
            "Could not run": lambda r: r.n_missing or None,
        },
    )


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


def calibration(report: Report, rows: Sequence[JudgeRow]) -> Table:
    rows = [row for row in rows if row.n_labels or row.scores]
    return table(
        rows,
        place_columns(report.judges)
        | _judge(report)
        | {
            "Reading": lambda r: r.reading,
            "Labels": lambda r: r.n_labels,
            "Annotators": lambda r: r.n_annotators,
            "Agreement": lambda r: rate(r.agreement, r.agreement_ci_low, r.agreement_ci_high),
            "Kappa": lambda r: _figure(r.kappa, r.kappa_ci_low, r.kappa_ci_high),
            "Kappa with ties": lambda r: _kappa(r.kappa_with_ties),
            "Kappa between people": lambda r: _kappa(r.people and r.people.kappa),
            "Same score": lambda r: _share(r.scores and r.scores.exact),
            "Within one point": lambda r: _share(r.scores and r.scores.adjacent),
        },
    )


def biases(report: Report, rows: Sequence[JudgeRow]) -> Table:
    return table(
        rows,
        place_columns(rows)
        | _judge(report)
        | {
            "Model": lambda r: r.judge_model,
            "Picks the first": lambda r: rate(
                r.first_position_rate, r.first_position_ci_low, r.first_position_ci_high
            ),
            "Same in both orders": lambda r: _share(r.swap_consistency),
            "Picks the longer": lambda r: _share(r.longer_win_rate),
            "People pick the longer": lambda r: _share(r.human_longer_win_rate),
            "In the panel": lambda r: "yes" if r.in_panel else "no",
            "Caveats": lambda r: " ".join(r.caveats),
        },
    )


def agreement(report: Report, rows: Sequence[JudgeAgreementRow]) -> Table:
    return table(
        rows,
        place_columns(rows)
        | {
            "Judge": lambda r: judge_label(report, r.provider_a),
            "Other judge": lambda r: judge_label(report, r.provider_b),
            "Agreement": lambda r: _share(r.agreement),
            "Kappa": lambda r: _kappa(r.kappa),
            "Kappa with ties": lambda r: _kappa(r.kappa_with_ties),
            "Pairs": lambda r: r.agreement_with_ties.n,
        },
    )


def cost(report: Report) -> Table:
    return table(
        [row for row in report.cost if row.calls],
        {
            "Provider": lambda r: r.provider,
            "Cost": lambda r: dollars(r.usd),
            "Calls": lambda r: r.calls,
            "Retries": lambda r: r.retries,
            "Failed": lambda r: r.failed_calls,
            "Input tokens": lambda r: r.input_tokens,
            "Cached": lambda r: r.cached_tokens,
            "Output tokens": lambda r: r.output_tokens,
            "Thinking": lambda r: r.thinking_tokens,
            "Latency p50": lambda r: duration(r.latency_p50),
            "p90": lambda r: duration(r.latency_p90),
            "p99": lambda r: duration(r.latency_p99),
            "Wall time": lambda r: duration(r.seconds),
        },
    )


def engines(report: Report) -> Table:
    return table(
        report.engines,
        {
            "Model": lambda r: r.model,
            "Loads": lambda r: r.loads,
            "Loading": lambda r: duration(r.load_seconds),
            "Generating": lambda r: duration(r.generate_seconds),
            "GPU-seconds": lambda r: round(r.gpu_seconds),
            "Outputs": lambda r: r.outputs,
            "Output tokens": lambda r: r.output_tokens,
        },
    )
