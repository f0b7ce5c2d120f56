"""The items and slices that show a reader what went wrong."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from quorum.analysis.comparison_result import ComparisonResult
from quorum.gate.findings import Example
from quorum.stats.noninferiority import excess_p_value
from quorum.tables.results import overall
from quorum.tables.run import StratumTables

# An output's position and sample.
Slot = tuple[int, int]

MOST_EXAMPLES = 3
_MOST_SLICES, _SLICE_ALPHA = 3, 0.05
_LONGEST_TEXT, _LEAD_IN = 300, 80
_CONFIDENCE = {"high": 2, "medium": 1}


def example(
    stratum: StratumTables, slot: Slot, model: str, anchor: str | None, why: str
) -> Example:
    item, theirs = stratum.items[slot[0]], stratum.outputs.get(anchor or "", {}).get(slot)
    ours = stratum.outputs[model][slot].text
    start = _start(ours, theirs.text) if theirs else 0
    return Example(
        item_id=item.item_id,
        source=_short(item.source),
        output=_short(ours, start),
        anchor_output=_short(theirs.text, start) if theirs else None,
        why=_short(why),
    )


def _start(one: str, other: str) -> int:
    """Where to begin showing two texts, so that cutting them leaves their first difference."""
    shared = sum(takewhile(bool, map(str.__eq__, one, other)))
    is_cut = max(len(one), len(other)) > _LONGEST_TEXT
    return shared - _LEAD_IN if is_cut and shared > _LONGEST_TEXT - _LEAD_IN else 0


def _short(text: str, start: int = 0) -> str:
    text = "…" * bool(start) + text[start:]
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def losses(
    judges: Sequence[tuple[StratumTables, Sequence[str]]], result: ComparisonResult, serious: bool
) -> dict[str, Any]:
    """The `examples` and `slices` of the model's losses, or of its `serious` ones alone.

    The clearest come first: by the gap in scores, or else by the judge's confidence.
    """
    lost, seen = [], []
    for stratum, names in judges:
        view = stratum.compared(result.pair, names[0])
        loss = "loss" if view.comparison.model == result.model else "win"
        rows = view.results.to_pylist()
        weighed = view.severity.to_pylist() if serious and view.severity else rows
        for row, own in zip(rows, weighed, strict=True):
            seen.append((stratum, row["position"], own["verdict"] == loss))
            lost += [(stratum, row, own)] if own["verdict"] == loss else []
    lost.sort(key=lambda loss: -_clearness(loss[1]))
    examples = (
        example(s, (row["position"], row["sample"]), *result.pair, _why(row, own, result.model))
        for s, row, own in lost[:MOST_EXAMPLES]
    )
    return {"examples": tuple(examples), "slices": worst_slices(seen)}


def _clearness(row: Mapping[str, Any]) -> float:
    if row["scores"] and row["anchor_scores"]:
        return abs(overall(dict(row["scores"])) - overall(dict(row["anchor_scores"])))
    return sum(_CONFIDENCE.get(judgment["confidence"], 0) for judgment in row["judgments"])


def _why(row: Mapping[str, Any], weighed: Mapping[str, Any], model: str) -> str:
    """The judge's reason. It calls the outputs A and B, so this says which is the model's."""
    judge, judgments = row["evaluator"], row["judgments"]
    if weighed is not row and weighed["judgments"]:
        return f"{judge}: {weighed['judgments'][0]['reasoning']}"
    first = min(judgments or [{}], key=lambda judgment: judgment.get("model_a") != model)
    if first.get("model_b"):
        side = "A" if first["model_a"] == model else "B"
        return f"{judge}, with the output as {side}: {first['reasoning'] or 'no reason'}"
    sides = ("scores", "anchor_scores")[:: 1 if row["model"] == model else -1]
    ours, theirs = (overall(dict(row[side])) for side in sides)
    return f"{judge} scores it {ours:g} against {theirs:g}. {first.get('reasoning') or ''}".strip()


def worst_slices(seen: Sequence[tuple[StratumTables, int, bool]]) -> tuple[str, ...]:
    """From each item's position and whether it was lost: the slices with more than their share.

    By Fisher's exact test, with Bonferroni's correction over the slices.
    """
    inside, lost = Counter[str](), Counter[str]()
    for stratum, position, is_lost in seen:
        for column in stratum.config.slices:
            if value := stratum.items[position].metadata.get(column):
                inside[f"{column}={value}"] += 1
                lost[f"{column}={value}"] += is_lost
    n_lost = sum(is_lost for *_, is_lost in seen)
    named = [
        f"{name} (lost {n} of {inside[name]})"
        for name, n in lost.most_common()
        if excess_p_value(n, inside[name], n_lost, len(seen)) * len(inside) <= _SLICE_ALPHA
    ]
    return tuple(named[:_MOST_SLICES])
