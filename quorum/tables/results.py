"""The results table: a row per item, sample, evaluator and model or pair, in Arrow."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.core.text import canonical
from quorum.stats.arrays import Floats
from quorum.tables.columns import as_lists

# The `evaluator` of the rows that come from the deterministic checks, and from people's labels.
CHECKS, HUMAN = "checks", "human"
# The fault of an output that is in the right language as a whole, but not in every line.
MIXED = "mixed_languages"

_SCORES = pa.map_(pa.string(), pa.float64())
_JUDGMENT = pa.struct(
    dict.fromkeys(
        [
            *("model_a", "model_b", "winner", "confidence", "reasoning"),
            *("model_version", "call_id", "error"),
        ],
        pa.string(),
    )
)
_CHECK = pa.struct(
    {"check": pa.string(), "blocking": pa.bool_(), "score": pa.float64(), "detail": pa.string()}
)
_TEXTS = dict.fromkeys(("span", "category", "severity"), pa.string())
_SPANS = pa.list_(pa.struct(_TEXTS | dict.fromkeys(("start", "end"), pa.int64())))
# The columns that an evaluator's result fills.
MEASURED = {
    "verdict": pa.string(),
    "tie_reason": pa.string(),
    "error": pa.string(),
    "scores": _SCORES,
    "anchor_scores": _SCORES,
    "spans": _SPANS,
    "anchor_spans": _SPANS,
    "checks": pa.list_(_CHECK),
    "faults": pa.list_(pa.string()),
}
SCHEMA = pa.schema(
    {
        "position": pa.int64(),
        "sample": pa.int64(),
        "evaluator": pa.string(),
        "model": pa.string(),
        "anchor_model": pa.string(),
        "annotator": pa.string(),
        **MEASURED,
        # What the row rests on, in the order asked.
        "judgments": pa.list_(_JUDGMENT),
    }
)


def judgments_of(results: pa.Table) -> pa.Table:
    """A row per judgment, with the `row` of `results` that rests on it."""
    column = results["judgments"]
    flat = pa.Table.from_struct_array(pc.list_flatten(column))
    return flat.append_column("row", pc.list_parent_indices(column))


def overall(scores: Mapping[str, float]) -> float:
    """The `overall` dimension, or else the mean of those that there are."""
    return scores["overall"] if "overall" in scores else sum(scores.values()) / len(scores)


def scores_by_dimension(scores: pa.ChunkedArray) -> dict[str, Floats]:
    """A column of scores as an array for each dimension, with NaN where a row lacks it."""
    lists = as_lists(scores).combine_chunks()
    keys, values = lists.flatten().flatten()
    dimensions = keys.dictionary_encode()
    grid = np.full((len(dimensions.dictionary), len(lists)), np.nan)
    grid[dimensions.indices.to_numpy(), lists.value_parent_indices().to_numpy()] = values
    return dict(zip(dimensions.dictionary.to_pylist(), grid, strict=True))


def overall_scores(scores: pa.ChunkedArray) -> Floats:
    """`overall` for each row of a column of scores, with NaN where it has none."""
    given = scores_by_dimension(scores)
    grid = np.reshape([*given.values()], (len(given), len(scores)))
    counts = np.isfinite(grid).sum(axis=0)
    means = np.nansum(grid, axis=0) / np.where(counts, counts, np.nan)
    return np.where(np.isnan(named := given.get("overall", means)), means, named)


def identical(text: str, other: str) -> bool:
    """Whether two outputs are the same, and so tie without a judge."""
    return canonical(text.strip()) == canonical(other.strip())
