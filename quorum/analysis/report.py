"""report.json: a run's figures, whose word counts among them, and the answer."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from pydantic import SerializerFunctionWrapHandler, field_validator, model_serializer

from quorum.analysis.calibration.rows import JudgeAgreementRow, JudgeRow
from quorum.analysis.calibration.tiers import Tier
from quorum.analysis.comparison_result import ComparisonResult, SliceResult
from quorum.analysis.label_counts import LabelCountRow
from quorum.analysis.rows import (
    ALL,
    Answer,
    Caveat,
    CheckRow,
    CostRow,
    DivergenceRow,
    EngineRow,
    ErrorRow,
    FaultRow,
    LanguageSummaryRow,
    LeaderboardRow,
    MetricRow,
    OutputRow,
    RowLists,
    ScoreRow,
    StratumRow,
    SummaryRow,
    Topic,
)
from quorum.config.judge import PANEL, PEOPLE
from quorum.config.sweeps import without_seed
from quorum.core.grouping import grouped
from quorum.tables.declarations import METRIC, Traits
from quorum.tables.results import CHECKS

_JUDGED = (
    *("comparisons", "panel", "overall", "slices", "overall_slices"),
    *("people", "scores", "overall_scores", "score_slices", "judges"),
)
_FEW_PAIRS = 3
Result = TypeVar("Result", bound=ComparisonResult)


class Figures(RowLists):
    """All rows of a report. The answer and its caveats are functions of these alone."""

    run_id: str
    version: str
    started_at: str
    complete: bool
    # What ended part of the run early, and the command that continues it.
    problems: tuple[str, ...]
    resume: str | None
    # Each task and language whose data could not be loaded.
    unloaded: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]
    budget_usd: float | None
    strata: list[StratumRow]
    comparisons: list[ComparisonResult]
    # The panel's majority per language. Its pooled rows are in `overall`.
    panel: list[ComparisonResult]
    overall: list[ComparisonResult]
    # `comparisons` and `overall` by the values of metadata columns.
    slices: list[SliceResult]
    overall_slices: list[SliceResult]
    language_summary: list[LanguageSummaryRow]
    leaderboard: list[LeaderboardRow]
    # People's votes, per language and pooled, and the ratings from them.
    people: list[ComparisonResult]
    people_leaderboard: list[LeaderboardRow]
    # Each kind of measure by language, pooled, and in slices both pooled and by language.
    scores: list[ScoreRow]
    overall_scores: list[ScoreRow]
    score_slices: list[ScoreRow]
    checks: list[CheckRow]
    overall_checks: list[CheckRow]
    check_slices: list[CheckRow]
    faults: list[FaultRow]
    overall_faults: list[FaultRow]
    fault_slices: list[FaultRow]
    people_scores: list[ScoreRow]
    overall_people_scores: list[ScoreRow]
    people_score_slices: list[ScoreRow]
    errors: list[ErrorRow]
    overall_errors: list[ErrorRow]
    metrics: list[MetricRow]
    outputs: list[OutputRow]
    label_counts: list[LabelCountRow]
    judges: list[JudgeRow]
    judge_agreement: list[JudgeAgreementRow]
    divergent_items: list[DivergenceRow]
    cost: list[CostRow]
    engines: list[EngineRow]

    @model_serializer(mode="wrap")
    def _published(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """For readers of the JSON, a judge's rows say whether it is a metric."""
        document = super()._published(handler)
        metrics = {row.provider for row in self.judges if row.traits.tag == METRIC.tag}
        for name in _JUDGED:
            for row in document.get(name, ()):
                row["is_metric"] = row["provider"] in metrics
        return document

    @field_validator(*_JUDGED, mode="before")
    @classmethod
    def _as_declared(cls, rows: Iterable[Any]) -> list[Any]:
        return [
            {k: v for k, v in row.items() if k != "is_metric"} if isinstance(row, dict) else row
            for row in rows
        ]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(row.task for row in self.strata))

    @property
    def repeats(self) -> dict[str, list[str]]:
        """Tasks that differ only in a swept seed, by their name without it. Others stand alone."""
        found = grouped(self.tasks, without_seed)
        return {name if tasks[1:] else tasks[0]: tasks for name, tasks in found.items()}

    def languages(self, task: str) -> list[str]:
        return list(dict.fromkeys(row.language for row in self.strata if _is_of(row.task, task)))

    def failed_judges(self, task: str, provider: str, language: str = ALL) -> list[JudgeRow]:
        """A judge's rows where it failed its check against people: in this language, or in any."""
        own = (row for row in self.judges if row.failed and row.provider == provider)
        return [row for row in own if _is_of(row.task, task) and language in (ALL, row.language)]

    def traits(self, provider: str) -> Traits:
        """What a judge declares. The panel and people have the defaults."""
        return next((row.traits for row in self.judges if row.provider == provider), Traits())

    def label(self, provider: str) -> str:
        return self.traits(provider).label(provider)

    def pooled(self) -> list[ComparisonResult]:
        return [*self.overall, *(row for row in self.people if row.language == ALL)]

    def by_language(self) -> list[ComparisonResult]:
        return [*self.comparisons, *self.panel, *(r for r in self.people if r.language != ALL)]

    def providers(self, task: str, language: str = ALL) -> list[str]:
        """A task's judges, the one whose word counts first: a calibrated one, else the panel.

        People come last, unless no judge gave a verdict. A panel that is one judge is left out.
        """
        rows = self.pooled() if language == ALL else self.by_language()
        rows = [row for row in rows if (row.task, row.language) == (task, language)]
        by_judge = grouped(rows, lambda row: row.provider)
        panel = by_judge.get(PANEL, [])
        covered = {name for row in panel for name in row.languages}
        seats = [row for row in self.panel if row.task == task and row.language in covered]
        if len({name for row in seats if row.n_sampled for name in row.judges}) < 2:
            by_judge.pop(PANEL, None)
        in_panel = {name for row in panel for name in row.judges}

        def precedence(judge: str) -> tuple[bool, ...]:
            answered = any(row.n_sampled for row in by_judge[judge])
            calibrated = all(row.tier == Tier.HUMAN_CALIBRATED for row in by_judge[judge])
            covers = covered <= {name for row in by_judge[judge] for name in row.languages}
            return answered, judge != PEOPLE, covers, calibrated, judge == PANEL, judge in in_panel

        return sorted(by_judge, key=precedence, reverse=True)

    def by_precedence(self, task: str, language: str = ALL) -> list[str]:
        """The judges of `providers`, then those that only score: calibrated ones, then LLMs."""
        rows = (r for r in self.judges if r.task == task and language in (ALL, r.language))
        order = {
            name: (
                -len(own),
                not all(row.calibrated for row in own),
                any(row.failed for row in own),
                not own[0].traits.on_panel,
            )
            for name, own in grouped(rows, lambda row: row.provider).items()
        }
        names = dict.fromkeys(
            [*self.providers(task, language), *sorted(order, key=order.__getitem__)]
        )
        return [name for name in names if name not in (PEOPLE, CHECKS)]

    def leading(self, rows: Iterable[Result]) -> list[Result]:
        """Those of the judge whose word counts in their task."""
        leading = {task: self.providers(task)[:1] for task in self.tasks}
        return [row for row in rows if row.provider in leading[row.task]]

    def pairs(self, task: str | None = None) -> list[ComparisonResult]:
        """The pooled results that the answer follows, best first within each task."""
        order = self.tasks
        rows = self.leading(row for row in self.pooled() if task in (None, row.task))
        return sorted(rows, key=lambda row: (order.index(row.task), -(row.win_rate or 0)))

    def same_pair(self, row: ComparisonResult) -> dict[str, ComparisonResult]:
        """Every provider's pooled result for this row's pair, from the same side."""
        alike = (r for r in self.pooled() if r.task == row.task and {*r.pair} == {*row.pair})
        return {other.provider: other.seen_from(row.model) for other in alike}

    def judges_behind(self, row: ComparisonResult) -> list[JudgeRow]:
        """Of a pooled result. The panel has none that failed."""
        own = (j for j in self.judges if j.task == row.task and j.provider in row.judges)
        return [judge for judge in own if judge.in_panel or judge.provider == row.provider]

    def ratings(self, task: str) -> list[LeaderboardRow]:
        return [row for row in (*self.leaderboard, *self.people_leaderboard) if row.task == task]

    def pooled_ratings(self, task: str, provider: str) -> list[LeaderboardRow]:
        return [
            row for row in self.ratings(task) if (row.language, row.provider) == (ALL, provider)
        ]

    def slices_worth_showing(self) -> list[SliceResult]:
        """With one language, the pooled rows hold the panel's too, and the others repeat them."""
        several = {task for task in self.tasks if self.languages(task)[1:]}
        rows = [*self.overall_slices, *(row for row in self.slices if row.task in several)]
        shown = {task: self.providers(task) for task in self.tasks}
        return [row for row in rows if row.provider in shown[row.task]]

    def worth_showing(self, rows: Iterable[Any]) -> list[Any]:
        """Pooled rows and the leading judge first, less the rows that only repeat others."""
        tasks = self.tasks
        judges = {task: self.providers(task) for task in tasks}
        places = {}
        for task in tasks:
            languages = self.languages(task)
            places[task] = [ALL, *languages] if languages[1:] else languages
        return sorted(
            (r for r in rows if r.provider in judges[r.task] and r.language in places[r.task]),
            key=lambda r: (
                tasks.index(r.task),
                places[r.task].index(r.language),
                judges[r.task].index(r.provider),
            ),
        )


def _is_of(task: str, name: str) -> bool:
    """Whether the task has this name, or is one seed of it."""
    return name == task or name == without_seed(task)


class Report(Figures):
    """A pure function of a run's facts: built twice, it is the same to the byte."""

    answer: Answer
    task_answers: list[Answer]
    # Each task's main measure: over all languages, by language and by slice.
    summary: list[SummaryRow]
    caveats: list[Caveat]
    # The texts of the warnings among the caveats, and of those on collapsed outputs.
    warnings: tuple[str, ...]

    def deciding_pairs(self) -> Iterator[ComparisonResult]:
        """The pairs on which a choice turns: all of a few, else those of the model in the lead."""
        pairs = grouped(self.pairs(), lambda row: row.task)
        for answer in self.task_answers:
            rows = pairs.get(answer.task or "", [])
            board = self.pooled_ratings(answer.task or "", answer.provider or "")
            best = answer.winner or (board[0].model if board else None)
            for row in rows:
                if best in row.pair or len(rows) <= _FEW_PAIRS:
                    yield row.seen_from(best if best in row.pair else row.winner or row.model)

    def lines(self, topic: Topic) -> list[str]:
        return [caveat.text for caveat in self.caveats if caveat.topic == topic]
