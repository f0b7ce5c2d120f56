"""The index of a stratum's cards, on which the item browser filters.

A card is a pair of outputs that has a verdict, or else an output that is in no such pair. Models
and raters are numbers. The raters are the judges, then the panel, then people.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.analysis.calibration.assess import Assessment
from quorum.analysis.calibration.tiers import Tier
from quorum.config.judge import PANEL, PEOPLE
from quorum.core.languages import parse_language, split_direction
from quorum.stats.arrays import Codes, Flags, Floats
from quorum.stopping.comparisons import Comparison
from quorum.tables.columns import numbers_in
from quorum.tables.run import StratumTables

# The anchor of a card that shows one output.
ALONE = -1
# filters.js explains the characters.
_UNSEEN = b"-"


def card_index(
    stratum: StratumTables,
    rows: pa.Table,
    assessment: Assessment,
    counted: Mapping[Comparison, Codes],
    n_items: int,
) -> dict[str, Any]:
    """`rows` are the judges' results on the first `n_items`. `counted` has the positions that each
    win rate rests on."""
    config, models, votes = stratum.config, list(stratum.config.models), stratum.labels.votes
    raters = [*stratum.traits, PANEL, PEOPLE]
    pairs = {p: (models.index(p[0]), models.index(p[1])) for p in (*config.pairs, *votes)}
    sides = sorted([*pairs.values(), *((model, ALONE) for model in range(len(models)))])
    side_of = np.zeros((len(models), len(models) + 1), int)
    side_of[*np.transpose(sides)] = range(len(sides))
    results, tiers = np.full((2, n_items, config.samples, len(sides), len(raters)), _UNSEEN)

    model, anchor = (
        numbers_in(rows[c], models).fill_null(ALONE) for c in ("model", "anchor_model")
    )
    judge, side = numbers_in(rows["evaluator"], raters), side_of[model, anchor]
    cells = rows["position"].to_numpy(), rows["sample"].to_numpy(), side, judge.to_numpy()
    results[cells] = _result_codes(rows)
    tiers[cells] = numbers_in(rows["tier"], Tier).to_numpy().astype("S1")

    for pair, numbers in pairs.items():
        own = results[:, :, side_of[numbers]]
        panel, people = (Comparison(*stratum.key, *pair, rater) for rater in raters[-2:])
        if (outcomes := assessment.panel_outcomes.get(panel)) is not None:
            # Its verdict is on an item, so each of the item's samples shows it.
            at, sample = np.nonzero((own[: len(outcomes)] != _UNSEEN).any(axis=-1))
            own[at, sample, -2] = _outcome_codes(outcomes, at, counted.get(panel))
        if pair in votes:
            at = np.array([p for p in votes[pair].by_annotator if p < n_items], int)
            own[at, 0, -1] = _outcome_codes(votes[pair].majority, at, counted.get(people))
    for labels in (stratum.labels, *stratum.labels.dimensions.values()):
        for name, scores in labels.scores.items():
            at = np.array([position for position in scores if position < n_items], int)
            results[at, 0, side_of[models.index(name), ALONE], -1] = b"s"

    is_card = _cards(stratum, sides, (results != _UNSEEN).any(axis=-1))
    position, sample, side = np.nonzero(is_card)
    source, target = (parse_language(name) for name in split_direction(config.language))
    return {
        "task": config.task,
        "language": config.language,
        "sourceCode": source.iso639_1 if source and config.definition.traits.translates else "",
        "targetCode": target.iso639_1 if target else "",
        "samples": config.samples,
        "models": models,
        "raters": raters,
        "kinds": [*(traits.tag or "llm" for traits in stratum.traits.values()), "panel", "people"],
        "hasPanel": len(assessment.panel_judges[stratum.key]) > 1,
        "sides": [[model for model in side if model != ALONE] for side in sides],
        "cards": {
            "position": position.tolist(),
            "sample": sample.tolist(),
            "side": side.tolist(),
            # A character for each card and rater.
            "results": results[is_card].tobytes().decode(),
            "tiers": tiers[is_card].tobytes().decode(),
        },
    }


def _result_codes(rows: pa.Table) -> np.ndarray:
    verdicts = numbers_in(rows["verdict"], ("win", "loss", "tie", "missing"))
    is_scored = rows["scores"].is_valid().to_numpy()
    codes = np.array([b"w", b"l", b"t", b"m", b"s"])[verdicts.fill_null(pa.array(3 + is_scored))]
    differ = pc.is_in(rows["tie_reason"], pa.array(["order_disagreement", "tie_in_one_order"]))
    return np.where(differ, b"o", codes)


def _outcome_codes(outcomes: Floats, positions: Codes, counted: Codes | None) -> np.ndarray:
    """In capitals where the win rate leaves the item out."""
    doubled = np.nan_to_num(2 * outcomes[positions], nan=3).astype(int)
    codes = np.array([b"l", b"t", b"w", b"m"])[doubled]
    is_counted = np.isin(positions, () if counted is None else counted)
    return np.where(is_counted, codes, np.char.upper(codes))


def _cards(stratum: StratumTables, sides: list[tuple[int, int]], is_rated: Flags) -> Flags:
    """By position, sample and sides. Where a model's server failed, a pair has only one side."""
    exists = np.zeros((len(stratum.config.models), len(stratum.items), is_rated.shape[1]), bool)
    for grid, name in zip(exists, stratum.config.models, strict=True):
        grid[*np.array(list(stratum.outputs[name]), int).reshape(-1, 2).T] = True
    exists = exists[:, : len(is_rated)]
    is_card, unpaired = np.zeros_like(is_rated), exists.copy()
    for index, (model, anchor) in enumerate(sides):
        if anchor != ALONE:
            is_card[..., index] = is_rated[..., index] & exists[model] & exists[anchor]
            unpaired[[model, anchor]] &= ~is_card[..., index]
    is_card[..., [anchor == ALONE for _, anchor in sides]] = np.moveaxis(unpaired, 0, -1)
    return is_card
