"""The win rate or the mean that people would give: a judge's, corrected by their random labels."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from quorum.analysis.findings import DraftRow, Fields
from quorum.config.task import SCALE
from quorum.records.labels import GRADES
from quorum.stats.arrays import Floats
from quorum.stats.clusters import shared_codes
from quorum.stats.jackknife import Scale
from quorum.stats.ppi import Labelled, corrected_rate
from quorum.stopping.comparisons import Outcomes
from quorum.tables.labels import OVERALL, HumanScore, is_left_out
from quorum.tables.results import identical
from quorum.tables.run import StratumTables
from quorum.tables.stratum import Pair

if TYPE_CHECKING:
    from quorum.analysis.measures import Column


def _population(
    stratum: StratumTables, models: Iterable[str], judges: Collection[str]
) -> list[int]:
    """The items that all these models have answered, less those where a judge sought examples."""
    answered = sorted(set.intersection(*({*stratum.first_texts(model)} for model in models)))
    own = [judge for name, judge in stratum.config.judges.items() if name in judges]
    return [at for at in answered if not any(is_left_out(stratum.items[at], j) for j in own)]


def labelled_items(
    stratum: StratumTables, pair: Pair, outcomes: Outcomes, judges: Sequence[str]
) -> Labelled | None:
    """People's votes beside a judge's outcomes, on the items that both models have answered."""
    votes = stratum.labels.votes.get(pair)
    if votes is None or not (present := _population(stratum, pair, judges)):
        return None
    first, second = map(stratum.first_texts, pair)
    judge = np.full(len(votes.sample), np.nan)
    judge[: len(outcomes)] = outcomes
    same = np.array([identical(first[position], second[position]) for position in present])
    return Labelled(votes.sample[present], judge[present], stratum.clusters.codes[present], same)


def corrected(languages: Sequence[Labelled], half_width: float | None = None) -> Fields:
    """None of the fields where there are too few labels. With `half_width`, how many it needs."""
    if not (rate := corrected_rate(languages)):
        return {}
    return {
        "human_win_rate": rate.rate,
        "human_ci_low": rate.ci_low,
        "human_ci_high": rate.ci_high,
        "n_human_labels": rate.n_labels,
        "more_labels_needed": half_width and rate.more_labels_for(half_width),
        "human_half_width": half_width,
    }


def pooled_correction(members: Sequence[DraftRow]) -> Fields:
    """The corrected rate over the languages of the judge's rate, if each of them has one."""
    counted = [m for m in members if m.row.n_sampled and m.found.samples[0].stratum.weight]
    frames = [member.found.samples[0].frame for member in counted]
    clusters = shared_codes(tuple(frame.clusters for frame in frames))
    languages = []
    for member, codes, frame in zip(counted, clusters, frames, strict=True):
        if (own := member.labelled) is None or member.row.human_win_rate is None:
            return {}
        shared = codes[np.unique(frame.clusters.codes, return_index=True)[1]]
        languages.append(replace(own, clusters=shared[own.clusters], weight=frame.stratum.weight))
    return corrected(languages)


def corrected_mean(columns: Sequence["Column"], scale: Scale | None) -> Fields:
    """Of one language or several. None of the fields unless each has enough random labels."""
    if not all(column.stratum.labels.labels for column in columns):
        return {}
    # A metric without a scale may still be a share, as a string match is.
    low, high = scale or (0, 1)
    is_bounded = 0 < high - low < np.inf
    if not is_bounded or any(np.any((c.values < low) | (c.values > high)) for c in columns):
        return {}
    languages = []
    codes = shared_codes(tuple(column.stratum.clusters for column in columns))
    for column, clusters in zip(columns, codes, strict=True):
        judge = np.full(len(clusters), np.nan)
        judge[column.items] = column.series.values
        values = (np.stack([_labels(column, (low, high)), judge]) - low) / (high - low)
        present = _population(column.stratum, [column.model], [column.provider])
        human, judge = values[:, present]
        ties, weight = np.zeros(len(present), bool), column.stratum.config.weight
        languages.append(
            Labelled(human, judge, clusters[present], ties, weight if columns[1:] else 1)
        )
    if not (rate := corrected_rate([one for one in languages if one.weight])):
        return {}
    found = {"human_mean": rate.rate, "human_ci_low": rate.ci_low, "human_ci_high": rate.ci_high}
    return {k: low + (high - low) * v for k, v in found.items()} | {"n_human_labels": rate.n_labels}


def _labels(column: "Column", scale: Scale) -> Floats:
    """By position: the mean of people's random scores on this measure and scale, or NaN."""
    labels, name = column.stratum.labels, column.measure.name
    traits = column.stratum.traits.get(column.provider)
    # A judge's only measure is its overall score.
    is_overall = name == OVERALL or (traits and [m.name for m in traits.measures] == [name])
    some = labels if is_overall else labels.dimensions.get(name)
    values = np.full(len(column.stratum.items), np.nan)
    for position, given in some.scores.get(column.model, {}).items() if some else ():
        drawn = (_on(scale, score) for score in given.values() if score.random)
        if known := [value for value in drawn if value is not None]:
            values[position] = np.mean(known)
    return values


def _on(scale: Scale, score: HumanScore) -> float | None:
    """None unless the score is known to be on this scale. Of imported ones only the order is."""
    if score.label.kind == GRADES:
        return score.value if scale != (0, 100) and scale[0] <= score.value <= scale[1] else None
    if scale == (SCALE[0], SCALE[-1]):
        return score.on_rubric
    return score.value if scale == (0, 100) and score.label.kind == "spans" else None
