"""A stratum's verdicts and scores as arrays, read once for all audits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.stats.arrays import Codes, Flags, Floats
from quorum.tables.columns import to_rows
from quorum.tables.results import judgments_of, overall_scores, scores_by_dimension
from quorum.tables.run import Compared, StratumTables
from quorum.tables.stratum import Pair

Key = TypeVar("Key")


@dataclass(frozen=True)
class VerdictGrid:
    """Arrays by position and sample, from the model's side: 1, 0, 0.5, or NaN without a verdict."""

    view: Compared
    result: Floats
    # What each order said alone: with the model shown first, and shown second.
    shown_first: Floats
    shown_second: Floats
    # Where the judge was asked, which it never is about identical outputs.
    asked: Flags


@dataclass(frozen=True)
class Grids:
    """Verdicts and overall scores by judge, and the outputs' lengths."""

    verdicts: dict[str, dict[Pair, VerdictGrid]]
    scores: dict[str, dict[str, Floats]]
    lengths: dict[str, Floats]


def read_grids(stratum: StratumTables) -> Grids:
    lengths = {model: _read_lengths(stratum, model) for model in stratum.config.models}
    grids = Grids({j: {} for j in stratum.traits}, {j: {} for j in stratum.traits}, lengths)
    for grid in _read_verdicts(stratum) if stratum.comparisons else ():
        grids.verdicts[grid.view.comparison.judge][grid.view.comparison.pair] = grid
    for (judge, model), scores in read_scores(stratum, stratum.scores).items():
        grids.scores[judge][model] = scores
    return grids


def cells_of(results: pa.Table) -> tuple[Codes, Codes]:
    """Where each row lies in a grid."""
    return results["position"].to_numpy(), results["sample"].to_numpy()


def _stacked(stratum: StratumTables, tables: Sequence[pa.Table]) -> tuple[pa.Table, Floats, Codes]:
    """The tables as one, a stack with an empty grid for each, and each row's cell in the stack."""
    rows = pa.concat_tables(tables)
    stack = np.full((len(tables), len(stratum.items), stratum.config.samples), np.nan)
    layers = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return rows, stack, np.ravel_multi_index((layers, *cells_of(rows)), stack.shape)


def _read_verdicts(stratum: StratumTables) -> Iterator[VerdictGrid]:
    rows, result, cells = _stacked(stratum, [view.results for view in stratum.comparisons])
    first, second, asked = result.copy(), result.copy(), np.zeros(result.shape, bool)
    result.flat[cells] = _values(rows["verdict"], ("loss", "tie", "win"))
    judgments = judgments_of(rows)
    cells = cells[judgments["row"].to_numpy()]
    for_a = _values(judgments["winner"], ("B", "tie", "A"))
    model_first = pc.equal(judgments["model_a"], rows["model"].take(judgments["row"])).to_numpy()
    first.flat[cells[model_first]] = for_a[model_first]
    second.flat[cells[~model_first]] = 1 - for_a[~model_first]
    asked.flat[cells] = True
    return map(VerdictGrid, stratum.comparisons, result, first, second, asked)


def _values(words: pa.ChunkedArray, scale: tuple[str, str, str]) -> Floats:
    """0, 0.5 and 1 for the words of the scale, and NaN for any other."""
    return pc.index_in(words, pa.array(scale)).to_numpy() / 2


def read_scores(
    stratum: StratumTables, tables: Mapping[Key, pa.Table], dimension: str | None = None
) -> dict[Key, Floats]:
    """A grid for each table, of one dimension's scores or else the overall ones."""
    if not tables:
        return {}
    rows, stack, cells = _stacked(stratum, [*tables.values()])
    column = rows["scores"]
    if dimension:
        stack.flat[cells] = scores_by_dimension(column).get(dimension, np.nan)
    else:
        stack.flat[cells] = overall_scores(column)
    return dict(zip(tables, stack, strict=True))


def _read_lengths(stratum: StratumTables, model: str) -> Floats:
    grid = np.full((len(stratum.items), stratum.config.samples), np.nan)
    for cell, output in stratum.outputs.get(model, {}).items():
        grid[cell] = len(output.text)
    return grid


def on_first_samples(stratum: StratumTables, judge: str, column: str) -> dict[tuple[str, int], Any]:
    """A judge's `scores` or `spans` by model and position, given for a score or for a verdict."""
    tables = [rows for (name, _), rows in stratum.scores.items() if name == judge]
    tables += [view.results for view in stratum.comparisons if view.comparison.judge == judge]
    return {
        (model, position): value
        for rows in tables
        for side in (("model", column), ("anchor_model", f"anchor_{column}"))
        if rows[side[1]].null_count < len(rows)
        for model, value, position, sample in to_rows(rows.select([*side, "position", "sample"]))
        if value is not None and not sample
    }


def positions_of(mask: Flags) -> Codes:
    """The source item of each true cell, in a stack of grids or of rows by position."""
    return np.nonzero(mask)[1]


def is_decisive(values: Floats) -> Flags:
    return (values == 0) | (values == 1)
