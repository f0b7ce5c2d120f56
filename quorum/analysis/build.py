"""From a run's tables to its report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from quorum.analysis.answer.run import run_answer
from quorum.analysis.answer.task import task_answer
from quorum.analysis.calibration.assess import Assessment, assess
from quorum.analysis.calibration.meta import meta_evaluated
from quorum.analysis.calibration.rows import JudgeRow
from quorum.analysis.caveats import caveats_of, judge_caveats
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.comparisons import language_findings, language_summary, pooled_findings
from quorum.analysis.cost import cost_rows, engine_rows
from quorum.analysis.errors import error_columns, error_rows
from quorum.analysis.findings import DraftRow
from quorum.analysis.label_counts import label_count_rows
from quorum.analysis.leaderboards import leaderboard_rows
from quorum.analysis.measures import Column, measure_rows, slice_rows
from quorum.analysis.metrics import metric_rows
from quorum.analysis.outputs import check_columns, check_row, fault_columns, fault_row, output_rows
from quorum.analysis.report import Figures, Report
from quorum.analysis.rows import MeasureRow, StratumRow
from quorum.analysis.scores import people_columns, score_columns, score_row
from quorum.analysis.signature import dataset_name
from quorum.analysis.slices import slice_results
from quorum.analysis.summary import summary_rows
from quorum.config.judge import PANEL
from quorum.core.grouping import grouped
from quorum.core.languages import split_direction
from quorum.core.wording import timestamp
from quorum.stats.wilson import Interval
from quorum.stopping.outputs import generates_as_needed
from quorum.stopping.sample import Sample
from quorum.tables.run import RunTables, StratumTables


@dataclass(frozen=True)
class Analysis:
    """A run with what every kind of report derives from it."""

    run: RunTables
    assessment: Assessment
    # Each pair and judge, the panel and people included: by language, and pooled over languages.
    findings: list[DraftRow]
    pooled: list[DraftRow]

    @property
    def results(self) -> list[ComparisonResult]:
        return _rows(self.findings)

    @property
    def overall(self) -> list[ComparisonResult]:
        return _rows(self.pooled)

    def finding(self, row: ComparisonResult) -> DraftRow:
        return self._by_subject[_subject(row)]

    def samples_of(self, row: ComparisonResult) -> Sequence[Sample]:
        """One for each language. They are of the pair as planned, even if the row is turned."""
        return self.finding(row).found.samples

    def bounds(self, row: ComparisonResult, n_tests: int) -> Interval:
        return self.finding(row).bounds(row.model, n_tests)

    @cached_property
    def _by_subject(self) -> dict[tuple[str, ...], DraftRow]:
        return {_subject(one.row): one for one in (*self.findings, *self.pooled)}


def _subject(row: ComparisonResult) -> tuple[str, ...]:
    return row.task, row.language, row.provider, *sorted(row.pair)


def _rows(findings: Sequence[DraftRow]) -> list[ComparisonResult]:
    return [one.row for one in findings]


def analyse(run: RunTables) -> Analysis:
    assessment = assess(run)
    findings = language_findings(run, assessment)
    return Analysis(run, assessment, findings, pooled_findings(run, findings))


def build_report(analysis: Analysis) -> Report:
    figures = _figures(analysis)
    answers = [task_answer(figures, task) for task in figures.tasks]
    report = Report(
        **dict(figures),
        answer=run_answer(analysis.run, analysis.pooled, figures, answers),
        task_answers=answers,
        summary=summary_rows(analysis.run, analysis.findings, figures),
        caveats=[],
        warnings=(),
    )
    caveats = caveats_of(report)
    notes = tuple(c.text for c in caveats if c.topic == "note")
    warnings = tuple(c.text for c in caveats if c.topic == "warning" or c.code == "collapse")
    return report.model_copy(update={"caveats": caveats, "notes": notes, "warnings": warnings})


def _figures(analysis: Analysis) -> Figures:
    run, assessment, plan = analysis.run, analysis.assessment, analysis.run.plan
    judged, votes = _judges_and_people(analysis.findings)
    overall, pooled_votes = _judges_and_people(analysis.pooled)
    comparisons = [one for one in judged if one.row.provider != PANEL]
    complete = not (plan.problems or plan.unloaded) and all(s.is_complete for s in run.strata)
    return Figures(
        run_id=plan.run_id,
        version=plan.version,
        started_at=timestamp(plan.created_at),
        complete=complete,
        problems=plan.problems,
        resume=None if complete else plan.command or None,
        unloaded=plan.unloaded,
        notes=plan.notes,
        budget_usd=plan.budget_usd,
        strata=[_stratum_row(stratum, assessment) for stratum in run.strata],
        comparisons=_rows(comparisons),
        panel=[one.row for one in judged if one.row.provider == PANEL],
        overall=_rows(overall),
        slices=slice_results(run, comparisons),
        overall_slices=slice_results(run, overall),
        language_summary=language_summary(_rows(judged)),
        leaderboard=leaderboard_rows(judged, overall),
        people=_rows([*votes, *pooled_votes]),
        people_leaderboard=leaderboard_rows(votes, pooled_votes),
        **_measure_rows(run.strata, assessment),
        metrics=list(metric_rows(run)),
        outputs=[row for stratum in run.strata for row in output_rows(stratum)],
        label_counts=label_count_rows(run.strata),
        judges=_judge_rows(run, assessment),
        judge_agreement=assessment.judge_agreement,
        divergent_items=assessment.divergent_items,
        cost=cost_rows(run),
        engines=engine_rows(run),
    )


def measure_columns(strata: Sequence[StratumTables]) -> dict[str, list[Column]]:
    """By kind, every measure of single outputs but the counts of errors."""
    return {
        "score": [c for s in strata for c in score_columns(s)],
        "people_score": [c for s in strata for c in people_columns(s)],
        "check": [c for s in strata for c in check_columns(s)],
        "fault": [c for s in strata for c in fault_columns(s)],
    }


def _measure_rows(strata: list[StratumTables], assessment: Assessment) -> dict[str, Any]:
    """By their names in the report."""
    errors = list(error_columns(strata))
    rows: dict[str, Any] = {
        "errors": error_rows(errors),
        "overall_errors": error_rows(errors, pooled=True),
    }
    rows_of: dict[str, Callable[..., MeasureRow]] = {"check": check_row, "fault": fault_row}
    for name, columns in measure_columns(strata).items():
        row = rows_of.get(name) or score_row(columns, assessment)
        rows[f"{name}s"] = measure_rows(columns, row)
        rows[f"overall_{name}s"] = measure_rows(columns, row, pooled=True)
        rows[f"{name}_slices"] = slice_rows(columns, row)
    return rows


def _judge_rows(run: RunTables, assessment: Assessment) -> Iterator[JudgeRow]:
    rows = grouped(assessment.judges, lambda row: (row.task, row.language))
    for stratum in run.strata:
        for row in meta_evaluated(stratum, rows.get(stratum.key, ())):
            yield row.model_copy(update={"caveats": tuple(text for _, text in judge_caveats(row))})


def _judges_and_people(findings: Sequence[DraftRow]) -> tuple[list[DraftRow], list[DraftRow]]:
    return [f for f in findings if f.row.judges], [f for f in findings if not f.row.judges]


def _stratum_row(stratum: StratumTables, assessment: Assessment) -> StratumRow:
    config = stratum.config
    return StratumRow(
        task=config.task,
        language=config.language,
        variety=stratum.items[0].variety
        if len({item.variety for item in stratum.items}) == 1
        else split_direction(config.language)[1].title(),
        dataset=dataset_name(stratum),
        n_items=config.n_items,
        stop_rule=config.stop.rule,
        stop_scope=config.stop.scope,
        cap=config.stop.cap,
        alpha=config.stop.alpha,
        anchors=config.anchors,
        panel_judges=assessment.panel_judges[stratum.key],
        most_outputs=config.reach * config.samples if generates_as_needed(config) else None,
    )
