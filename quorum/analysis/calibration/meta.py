"""A judge's order of systems and its error spans against people's, and people's own."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from quorum.analysis.calibration.grids import on_first_samples
from quorum.analysis.calibration.rows import JudgeRow, MetaEvaluation
from quorum.records.judgments import LocatedSpan
from quorum.stats.arrays import Floats
from quorum.stats.meta import Span, order_agreement, span_agreement
from quorum.tables.labels import HumanLabels, HumanScore
from quorum.tables.results import overall_scores
from quorum.tables.run import Compared, StratumTables
from quorum.tables.stratum import Pair


def meta_evaluated(stratum: StratumTables, rows: Iterable[JudgeRow]) -> Iterator[JudgeRow]:
    """A stratum's judges, each with its own figures and people's."""
    people = _between_annotators(stratum, stratum.labels)
    for row in rows:
        own = _judge_against_people(stratum, row.provider, stratum.labels.for_judge(row.provider))
        yield row.model_copy(update={"meta_evaluation": own, "people_meta_evaluation": people})


def _judge_against_people(
    stratum: StratumTables, judge: str, human: HumanLabels
) -> MetaEvaluation | None:
    views = {v.comparison.pair: v for v in stratum.comparisons if v.comparison.judge == judge}
    pairs = [pair for pair in human.votes if pair in views]
    theirs = _grid(stratum, human, pairs, lambda gaps: sum(gaps) / len(gaps))
    ours = np.reshape([_judge_gaps(stratum, views[pair]) for pair in pairs], theirs.shape)
    spans = on_first_samples(stratum, judge, "spans") if human.scores else {}
    marked = (
        (_spans(spans[model, position]), people[0])
        for model, position, scores in human.scores_once(spans)
        if (people := _marked(scores))
    )
    return _evaluation(ours, theirs, marked)


def _between_annotators(stratum: StratumTables, human: HumanLabels) -> MetaEvaluation | None:
    """The second annotator of each item against the first, in the order of their names."""

    def of_turn(n: int) -> Floats:
        return _grid(stratum, human, list(human.votes), lambda g: g[n] if g[1:] else np.nan)

    outputs = ((model, at) for model, scores in human.scores.items() for at in scores)
    people = (_marked(scores) for *_, scores in human.scores_once(outputs))
    return _evaluation(of_turn(1), of_turn(0), ((m[1], m[0]) for m in people if m[1:]))


def _evaluation(
    ours: Floats, theirs: Floats, spans: Iterable[tuple[Sequence[Span], Sequence[Span]]]
) -> MetaEvaluation | None:
    found = MetaEvaluation(order=order_agreement(ours, theirs), spans=span_agreement(spans))
    return found if found.order or found.spans else None


def _judge_gaps(stratum: StratumTables, view: Compared) -> Floats:
    """By position: the difference in scores where verdicts come from scores, else the verdict."""
    gaps = np.full(len(stratum.items), np.nan)
    gaps[: len(view.by_position)] = view.by_position - 0.5
    rated = view.results.filter(pc.field("scores").is_valid() & (pc.field("sample") == 0))
    ours, theirs = (overall_scores(rated[side]) for side in ("scores", "anchor_scores"))
    gaps[rated["position"].to_numpy()] = ours - theirs
    return gaps


def _grid(
    stratum: StratumTables,
    human: HumanLabels,
    pairs: Sequence[Pair],
    pick: Callable[[list[float]], float],
) -> Floats:
    """By pair and position, one value from the annotators' gaps."""
    grid = np.full((len(pairs), len(stratum.items)), np.nan)
    for row, pair in zip(grid, pairs, strict=True):
        gaps = dict(_human_gaps(human, pair))
        row[list(gaps)] = list(map(pick, gaps.values()))
    return grid


def _human_gaps(human: HumanLabels, pair: Pair) -> Iterator[tuple[int, list[float]]]:
    """Differences in scores if every vote on the pair has them. Scales are never mixed."""
    ours, theirs = (human.scores.get(model, {}) for model in pair)
    votes = human.votes[pair].by_annotator
    scored = all(
        ours.get(at, {}).keys() & theirs.get(at, {}).keys() >= by.keys() for at, by in votes.items()
    )
    for at, by in votes.items():
        yield (
            at,
            [
                ours[at][name].value - theirs[at][name].value if scored else by[name] - 0.5
                for name in sorted(by)
            ],
        )


def _marked(scores: Iterable[HumanScore]) -> list[list[Span]]:
    """The spans of each annotator who looked for errors in an output."""
    return [_spans(score.errors) for score in scores if score.errors is not None]


def _spans(errors: Iterable[LocatedSpan]) -> list[Span]:
    return [
        (error["start"], error["end"], error["severity"] != "minor")
        for error in errors
        if error["start"] is not None and error["end"] is not None
    ]
