"""Audits of a judge that need no people and no further calls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from quorum.analysis.calibration.grids import VerdictGrid, is_decisive, positions_of
from quorum.analysis.calibration.rows import flattened
from quorum.stats.agreement import Estimate, agreement, proportion
from quorum.stats.arrays import Floats
from quorum.tables.columns import to_rows
from quorum.tables.stratum import Pair


def verdict_biases(
    verdicts: Mapping[Pair, VerdictGrid], lengths: Mapping[str, Floats]
) -> dict[str, Any]:
    """The fields of `JudgeRow` on a taste for one slot, and for the longer output."""
    if not verdicts:
        return {}
    first = np.stack([grid.shown_first for grid in verdicts.values()])
    second = np.stack([grid.shown_second for grid in verdicts.values()])
    won = np.stack([grid.result for grid in verdicts.values()])
    extra = np.stack([lengths[model] - lengths[anchor] for model, anchor in verdicts])

    for_first = np.concatenate([first, 1 - second])
    decisive, both = is_decisive(for_first), np.isfinite(first + second)
    unequal = is_decisive(won) & (np.abs(extra) > 0)
    first_wins = proportion(for_first[decisive], positions_of(decisive))
    return {
        **flattened(first_wins, "first_position_rate", "first_position"),
        "swap_consistency": agreement(first[both], second[both], positions_of(both)),
        "longer_win_rate": agreement(won[unequal] == 1, extra[unequal] > 0, positions_of(unequal)),
    }


def unlocated_span_rate(ratings: Sequence[pa.Table]) -> Estimate | None:
    """From a judge's rows of the results table. An omission quotes nothing, and is left out."""
    quoted = [
        (span["start"] is None, position)
        for rows in ratings
        if rows["spans"].null_count < len(rows)
        for position, spans in to_rows(rows.select(["position", "spans"]))
        for span in spans or ()
        if span["span"]
    ]
    return proportion(*np.array(quoted, float).T) if quoted else None
