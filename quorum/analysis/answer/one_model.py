"""The answer of a task with one model: its main measure, and its weakest languages."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

from quorum.analysis.report import Figures
from quorum.analysis.rows import Answer, AnswerCode, MeasureRow
from quorum.analysis.sentences import of_task, so_far
from quorum.core.languages import direction_label
from quorum.core.wording import figure, listed, measured
from quorum.stats.wilson import Z_95

_MOST_LANGUAGES_NAMED = 3


class _Main(NamedTuple):
    code: AnswerCode
    pooled: MeasureRow
    by_language: Sequence[MeasureRow]
    measure: str
    source: str


def one_model_answer(figures: Figures, task: str) -> Answer | None:
    """None where the task has several models, or no figure."""
    if len({row.model for row in figures.outputs if row.task == task}) != 1:
        return None
    main = _judged(figures, task) or _checked(figures, task)
    if not (text := _words(figures, task, main) if main else _by_corpus_metric(figures, task)):
        return None
    return Answer(
        code=main.code if main else "scores_only",
        text=so_far(text, figures.complete),
        task=task,
        complete=figures.complete,
    )


def main_row(figures: Figures, task: str) -> MeasureRow | None:
    """The figure that such an answer gives."""
    main = _judged(figures, task) or _checked(figures, task)
    return main.pooled if main else None


def _words(figures: Figures, task: str, main: _Main) -> str:
    rows = sorted((r for r in main.by_language if r.mean is not None), key=lambda r: r.mean or 0)
    n_languages = len(figures.languages(task))
    where = (
        f"across {len(rows)} languages" if rows[1:] else f"in {direction_label(rows[0].language)}"
    )
    where += f" (of {n_languages} in the run)" if len(rows) < n_languages else ""
    where += of_task(figures, task)
    claim = f"scores {_shown(main.pooled)} on {main.measure}"
    sentences = [f"{main.pooled.model} {claim} {where}{main.source}."]
    if (row := main.pooled).human_mean is not None:
        corrected = measured(row, row.human_mean, row.human_ci_low, row.human_ci_high)
        sentences.append(f"Corrected by people's labels, that is {corrected}.")
    return " ".join(sentences) + _weakest(main.pooled, rows)


def _judged(figures: Figures, task: str) -> _Main | None:
    """The main score of the judge whose word counts."""
    rows = [row for row in figures.overall_scores if row.task == task and row.mean is not None]
    if not rows:
        return None
    order = figures.by_precedence(task)
    judge = min(rows, key=lambda row: order.index(row.provider))
    traits, own = figures.traits(judge.provider), [r for r in rows if r.provider == judge.provider]
    pooled = next((row for row in own if row.dimension == traits.main_measure.name), own[0])
    key = task, pooled.provider, pooled.dimension
    source = f", by {figures.label(pooled.provider)}"
    source += ", which failed its check against people" if pooled.evidence.judge_failed else ""
    parts = [row for row in figures.scores if (row.task, row.provider, row.dimension) == key]
    return _Main("scores_only", pooled, parts, pooled.label, source)


def _checked(figures: Figures, task: str) -> _Main | None:
    """The check that it does worst on, unless a judge or a corpus metric was to measure it."""
    rows = [row for row in figures.overall_checks if row.task == task and row.mean is not None]
    covered = {row.task for row in figures.judges} | {row.task for row in figures.metrics}
    if not rows or task in covered:
        return None
    pooled = min(rows, key=lambda row: row.mean or 0)
    parts = [row for row in figures.checks if (row.task, row.check) == (task, pooled.check)]
    among = f", the lowest of its {len(rows)} checks" if rows[1:] else ""
    return _Main("checks_only", pooled, parts, f"the check {pooled.label}", among)


def _by_corpus_metric(figures: Figures, task: str) -> str | None:
    """chrF, or else the first. A corpus metric is not pooled, as its scale varies by language."""
    rows = [row for row in figures.metrics if row.task == task]
    if not rows or any(row.task == task for row in figures.judges):
        return None
    metric = min(rows, key=lambda row: row.metric != "chrf").metric
    low, *others = sorted((r for r in rows if r.metric == metric), key=lambda row: row.score)
    ends = " to ".join(
        f"{figure(row.score, row.ci_low, row.ci_high)} in {direction_label(row.language)}"
        for row in (low, *others[-1:])
    )
    return f"{low.model} scores {'from ' * bool(others)}{ends} on corpus {metric}."


def _shown(row: MeasureRow) -> str:
    return measured(row, row.mean, row.ci_low, row.ci_high)


def _weakest(pooled: MeasureRow, rows: Sequence[MeasureRow]) -> str:
    """Those below the pooled mean, with Bonferroni's correction. Failing that, the lowest."""
    if rows[0].mean == rows[-1].mean:
        return ""
    # A language's gap from the mean of all has this part of its own error.
    part = math.sqrt(1 - 1 / len(rows))
    widening = part * NormalDist().inv_cdf(1 - 0.025 / len(rows)) / Z_95
    clear = [
        row
        for row in rows
        if row.mean is not None and row.ci_high is not None
        if row.mean + widening * (row.ci_high - row.mean) < (pooled.mean or 0)
    ]
    names = [f"{direction_label(r.language)} at {_shown(r)}" for r in clear or rows[:1]]
    doubt = "" if clear else ", though that could be chance"
    return f" It is weakest in {listed(names, most=_MOST_LANGUAGES_NAMED)}{doubt}."
