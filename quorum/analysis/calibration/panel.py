"""Judges taken together: their majority, how well they agree, and where they do not."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from quorum.analysis.calibration.against_people import compare_votes
from quorum.analysis.calibration.grids import VerdictGrid, positions_of
from quorum.analysis.calibration.rows import JudgeAgreementRow
from quorum.analysis.rows import DivergenceRow
from quorum.stopping.comparisons import Outcomes
from quorum.tables.run import Compared, StratumTables
from quorum.tables.stratum import Pair


def combined(views: Sequence[Compared]) -> Outcomes:
    """The panel's outcome on each item: the majority, or under `panel=rotate` its one judge's."""
    outcomes = [view.by_position for view in views]
    return np.fmax.reduce(outcomes) if views[0].whole else majority(outcomes)


def majority(outcomes: Sequence[Outcomes]) -> Outcomes:
    """A side wins an item with more than half of the verdicts on it; anything else is a tie.

    Judges stop at different items, so the panel ends where most of them have stopped. An item on
    which most have no verdict is missing. A judge with no verdict at all has no seat.
    """
    seated = [row for row in outcomes if np.isfinite(row).any()] or list(outcomes)
    needed = len(seated) // 2 + 1
    length = sorted(map(len, seated))[-needed]
    votes = np.full((len(seated), length), np.nan)
    for index, row in enumerate(seated):
        votes[index, : len(row)] = row[:length]
    cast = np.isfinite(votes).sum(axis=0)
    won, lost = 2 * (votes == 1).sum(axis=0) > cast, 2 * (votes == 0).sum(axis=0) > cast
    return np.select([cast < needed, won, lost], [np.nan, 1.0, 0.0], 0.5)


def judge_agreement(
    stratum: StratumTables, verdicts: Mapping[str, Mapping[Pair, VerdictGrid]]
) -> Iterator[JudgeAgreementRow]:
    for a, b in combinations(verdicts, 2):
        shared = [(v, verdicts[b][pair]) for pair, v in verdicts[a].items() if pair in verdicts[b]]
        if not shared:
            continue
        first = np.stack([np.where(v.asked, v.result, np.nan) for v, _ in shared])
        second = np.stack([v.result for _, v in shared])
        both = np.isfinite(first) & np.isfinite(second)
        found = compare_votes(first[both], second[both], positions_of(both).astype(float))
        if both.any():
            task, language = stratum.key
            yield JudgeAgreementRow(
                task=task, language=language, provider_a=a, provider_b=b, **vars(found)
            )


def divergences(
    stratum: StratumTables, pair: Pair, verdicts: Sequence[VerdictGrid]
) -> Iterator[DivergenceRow]:
    """The items on which judges name opposite winners, if there are any."""
    outcomes = np.full((len(verdicts), len(stratum.items)), np.nan)
    for row, found in zip(outcomes, verdicts, strict=True):
        row[: len(found.view.by_position)] = found.view.by_position
    opposed = np.flatnonzero((outcomes == 1).any(axis=0) & (outcomes == 0).any(axis=0))
    if ids := [stratum.items[position].item_id for position in opposed]:
        task, language = stratum.key
        yield DivergenceRow(
            task=task, language=language, model=pair[0], anchor_model=pair[1], item_ids=ids
        )
