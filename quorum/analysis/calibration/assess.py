"""How far a run's judges can be believed: a pure function of its tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pyarrow as pa

from quorum.analysis.calibration import panel
from quorum.analysis.calibration.against_people import deciding_kappa, judge_against_scores
from quorum.analysis.calibration.grids import Grids, VerdictGrid, cells_of, read_grids, read_scores
from quorum.analysis.calibration.judges import judge_rows
from quorum.analysis.calibration.rows import JudgeAgreementRow, JudgeRow
from quorum.analysis.calibration.tiers import (
    Tier,
    TierEvidence,
    calibrates,
    earned_tier,
    has_failed,
    weakest_of,
)
from quorum.analysis.rows import DivergenceRow
from quorum.config.judge import PANEL
from quorum.datasets.prompts import rubric_for
from quorum.stats.arrays import Flags, Floats
from quorum.stats.selection import allowance
from quorum.stopping.comparisons import Comparison, Outcomes
from quorum.tables.labels import OVERALL, HumanLabels
from quorum.tables.observations import Inherited
from quorum.tables.run import RunTables, StratumTables
from quorum.tables.stratum import Pair, StratumId

# A sweep has a million items and only sixteen cases, so each case is worked out once.
_CASES = product((False, True), (False, True), (1, 2), (False, True))
_TIERS = np.array([earned_tier(*case) for case in _CASES], object)


@dataclass
class Assessment:
    judges: list[JudgeRow] = field(default_factory=list)
    judge_agreement: list[JudgeAgreementRow] = field(default_factory=list)
    divergent_items: list[DivergenceRow] = field(default_factory=list)
    # The calibrated judges, or else all that have not failed. Never a metric. It may be empty.
    panel_judges: dict[StratumId, tuple[str, ...]] = field(default_factory=dict)
    # The panel's majority per source item, under comparisons whose judge is PANEL.
    panel_outcomes: dict[Comparison, Outcomes] = field(default_factory=dict)
    # For every comparison, the panel's included. `evidence.tier` is its tier.
    evidence: dict[Comparison, TierEvidence] = field(default_factory=dict)
    # A tier for each row of `Compared.results`.
    item_tiers: dict[Comparison, list[Tier]] = field(default_factory=dict)
    # By (task, language, judge, model): a tier for each of `StratumTables.scores[judge, model]`.
    score_tiers: dict[tuple[str, str, str, str], list[Tier]] = field(default_factory=dict)
    # By the same key and a dimension: what people's labels of that dimension show. Absent without.
    score_evidence: dict[tuple[str, str, str, str, str], TierEvidence] = field(default_factory=dict)


def assess(run: RunTables) -> Assessment:
    found = Assessment()
    for stratum in run.strata:
        grids = read_grids(stratum)
        rows = {row.provider: row for row in _seated(judge_rows(stratum, grids), grids)}
        found.judges += rows.values()
        found.judge_agreement += panel.judge_agreement(stratum, grids.verdicts)
        found.panel_judges[stratum.key] = tuple(name for name in rows if rows[name].in_panel)
        for pair in stratum.config.pairs:
            verdicts = {name: own[pair] for name, own in grids.verdicts.items() if pair in own}
            _assess_pair(found, stratum, pair, verdicts, rows)
            if members := [v for name, v in verdicts.items() if rows[name].in_panel]:
                _assess_panel(found, members)
        for judge in grids.scores:
            _assess_scores(found, stratum, rows[judge], grids)
    return found


def _seated(rows: list[JudgeRow], grids: Grids) -> list[JudgeRow]:
    """Where calibrated judges gave verdicts, the panel is theirs alone."""
    calibrated = (row.provider for row in rows if row.in_panel and row.calibrated)
    if not any(v.view.counts.sampled for name in calibrated for v in grids.verdicts[name].values()):
        return rows
    return [row.model_copy(update={"in_panel": row.in_panel and row.calibrated}) for row in rows]


def _assess_pair(
    into: Assessment,
    stratum: StratumTables,
    pair: Pair,
    verdicts: dict[str, VerdictGrid],
    rows: dict[str, JudgeRow],
) -> None:
    peers = {name: found for name, found in verdicts.items() if stratum.traits[name].on_panel}
    into.divergent_items += panel.divergences(stratum, pair, list(peers.values()))
    votes = stratum.labels.votes.get(pair)
    labelled = _mask(stratum, votes.by_annotator if votes else ())
    for name, found in verdicts.items():
        row, compared = rows[name], found.view
        group = list(peers.values()) if name in peers else [found]
        into.evidence[compared.comparison] = TierEvidence(
            kappa=row.kappa and row.kappa - row.allowance,
            n_kappa_items=row.n_kappa_items,
            n_labelled=int(labelled[cells_of(compared.results)].sum()),
            judge_failed=row.failed,
            **_concurrence(group),
        )
        into.item_tiers[compared.comparison] = _item_tiers(
            compared.results, row.calibrated, labelled, [v.result for v in group], 0
        )


def _assess_panel(into: Assessment, members: Sequence[VerdictGrid]) -> None:
    comparison = members[0].view.comparison._replace(judge=PANEL)
    parts = [into.evidence[found.view.comparison] for found in members]
    into.panel_outcomes[comparison] = panel.combined([found.view for found in members])
    into.evidence[comparison] = weakest_of(parts).model_copy(
        update={"n_labelled": max(part.n_labelled for part in parts), **_concurrence(members)}
    )


def _concurrence(verdicts: Iterable[VerdictGrid]) -> dict[str, int | bool]:
    """Whether judges name the same winner. One that failed on every item has no say."""
    winners = [v.view.conclusion.winner for v in verdicts if np.isfinite(v.result).any()]
    return {"n_judges": len(winners), "judges_agree": len(set(winners)) < 2}


def _assess_scores(into: Assessment, stratum: StratumTables, row: JudgeRow, grids: Grids) -> None:
    judge = row.provider
    calibrated = _calibrate_scores(into, stratum, row, list(grids.scores[judge]))
    peers = [grids.scores[peer] for peer in stratum.scoring_peers(judge)]
    rated = (stratum.labels, *stratum.labels.dimensions.values())
    for model in grids.scores[judge]:
        into.score_tiers[*stratum.key, judge, model] = _item_tiers(
            stratum.scores[judge, model],
            calibrated,
            _mask(stratum, (at for labels in rated for at in labels.scores.get(model, ()))),
            [peer[model] for peer in peers if model in peer],
            stratum.traits[judge].main_measure.tolerance,
        )


def _calibrate_scores(
    into: Assessment, stratum: StratumTables, row: JudgeRow, models: Sequence[str]
) -> bool:
    """Measures each dimension against people's scores of it. True if all are calibrated."""
    judge, traits, passed = row.provider, row.traits, []
    labels = stratum.labels.for_judge(judge)
    n_contenders = stratum.inherited.get(judge, Inherited()).n_contenders
    choices = row.scores if row.scores and row.scores.criteria else None
    if not (models and (choices or labels.annotators)):
        return False
    rubrics = {rubric_for(stratum.config.definition, item) for item in stratum.items}
    names = {measure.name for rubric in rubrics for measure in traits.measures_for(rubric)}
    for dimension in names:
        # A judge's only dimension, such as a metric's, is its overall score.
        is_overall = dimension == OVERALL or len(names) == 1
        human = labels if is_overall else labels.dimensions.get(dimension, HumanLabels())
        grids = read_scores(stratum, {m: stratum.scores[judge, m] for m in models}, dimension)
        agreement = choices or judge_against_scores(grids, human, traits.needs_rubric)
        kappa = deciding_kappa(agreement) if agreement else None
        luck = allowance(kappa, n_contenders)
        for model, grid in grids.items():
            labelled = _mask(stratum, human.scores.get(model, ())) & np.isfinite(grid)
            into.score_evidence[*stratum.key, judge, model, dimension] = TierEvidence(
                kappa=kappa.value - luck if kappa else None,
                n_kappa_items=kappa.n_items if kappa else 0,
                n_labelled=int(labelled.sum()),
                judge_failed=has_failed(kappa, agreement.exact if agreement else None),
            )
        passed.append(calibrates(kappa, luck))
    return all(passed)


def _mask(stratum: StratumTables, positions: Iterable[int]) -> Flags:
    mask = np.zeros((len(stratum.items), stratum.config.samples), dtype=bool)
    mask[list(positions), 0] = True
    return mask


def _item_tiers(
    results: pa.Table, calibrated: bool, labelled: Flags, grids: list[Floats], tolerance: float
) -> list[Tier]:
    values = np.stack(grids)
    several = np.isfinite(values).sum(axis=0) > 1
    agree = np.fmax.reduce(values) - np.fmin.reduce(values) <= tolerance
    return _TIERS[(8 * calibrated + 4 * labelled + 2 * several + agree)[cells_of(results)]].tolist()
