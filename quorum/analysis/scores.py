"""Judges' and people's scores as measures, and their rows with a tier and a signature."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from quorum.analysis.calibration.assess import Assessment
from quorum.analysis.calibration.tiers import TierEvidence, weakest_of
from quorum.analysis.measures import Column
from quorum.analysis.rows import ScoreRow
from quorum.analysis.signature import Settings, merged, settings_of, signature
from quorum.config.judge import PEOPLE
from quorum.config.task import SCALE, Rubric
from quorum.core.grouping import grouped
from quorum.core.wording import metric_digits
from quorum.datasets.prompts import rubric_for
from quorum.stats.arrays import Flags
from quorum.stats.jackknife import difference
from quorum.stats.multiplicity import discoveries
from quorum.tables.declarations import Measure, Traits
from quorum.tables.labels import OVERALL
from quorum.tables.results import scores_by_dimension
from quorum.tables.run import StratumTables

_GRADING = Traits(answers_criteria=True)


def _measures(
    stratum: StratumTables, measures_for: Callable[[Rubric | None], Sequence[Measure]]
) -> tuple[dict[str, Measure], dict[str, Flags]]:
    """By name: each measure, and the items whose rubric has it."""
    items, measures = stratum.items, dict[str, Measure]()
    asked: dict[str, Flags] = defaultdict(lambda: np.zeros(len(items), bool))
    for some in grouped(range(len(items)), lambda i: (items[i].rubric, items[i].criteria)).values():
        for measure in measures_for(rubric_for(stratum.config.definition, items[some[0]])):
            asked[measure.name][some] = True
            measures[measure.name] = measures.get(measure.name, measure).widened(measure)
    return measures, asked


def score_columns(stratum: StratumTables) -> Iterator[Column]:
    by_judge = {judge: _measures(stratum, t.measures_for) for judge, t in stratum.traits.items()}
    for (judge, model), rows in stratum.scores.items():
        measures, asked = by_judge[judge]
        positions, errors = rows["position"].to_numpy(), rows["error"].combine_chunks()
        given, absent = scores_by_dimension(rows["scores"]), np.full(len(rows), np.nan)
        for name, measure in measures.items():
            column = Column(
                stratum, judge, model, measure, positions, given.get(name, absent), errors
            )
            if (kept := asked[name][positions]).any():
                yield column if kept.all() else replace(column.within(asked[name]), share=1)


def people_columns(stratum: StratumTables) -> Iterator[Column]:
    """Scores on the rubric, from marked errors and from imports are three measures."""
    labels = stratum.labels
    graded = (
        _measures(stratum, _GRADING.measures_for)[0]
        if any(x.choices for x in labels.labels)
        else {}
    )
    for name, some in {OVERALL: labels, **labels.dimensions}.items():
        for model, scores in some.scores.items():
            found: dict[Measure, list[tuple[int, float]]] = defaultdict(list)
            for position, score in ((at, s) for at in sorted(scores) for s in scores[at].values()):
                if score.label.choices:
                    if name in graded:
                        found[graded[name]].append((position, score.value))
                    continue
                if score.on_rubric is not None:
                    found[Measure(name, (SCALE[0], SCALE[-1]))].append((position, score.on_rubric))
                if not score.rubric_scale:
                    scale = "error spans" if score.label.kind == "spans" else "own scale"
                    found[Measure(f"{name} ({scale})")].append((position, score.value))
            for measure, given in found.items():
                positions, values = map(np.array, zip(*given, strict=True))
                is_known = measure.scale is not None
                yield Column(stratum, PEOPLE, model, measure, positions, values, pools=is_known)


def score_row(columns: Sequence[Column], assessment: Assessment) -> Callable[..., ScoreRow]:
    """What makes the rows of these columns. A slice has the evidence of its whole."""
    strata = {column.place: column.stratum for column in columns}
    by_subject = grouped(columns, lambda c: (c.place, c.model, c.measure.name))
    digits = {
        key: metric_digits(c.mean.value for c in own if c.mean)
        for key, own in grouped(columns, lambda c: (c.place[0], c.provider)).items()
    }

    @cache
    def settings(place: tuple[str, str], judge: str) -> Settings:
        if judge == PEOPLE:
            return settings_of(strata[place], []) | {"judge": PEOPLE, "stop": "labels"}
        return settings_of(strata[place], [judge])

    def evidence_of(c: Column) -> TierEvidence:
        if c.provider == PEOPLE:
            return TierEvidence(n_labelled=len(c.series.values), n_judges=0)
        peers = c.stratum.scoring_peers(c.provider)
        alike = [o for o in by_subject[c.place, c.model, c.measure.name] if o.provider in peers]
        rated = assessment.score_evidence.get((*c.place, c.provider, c.model, c.measure.name))
        return (rated or TierEvidence()).model_copy(update=_concurrence(alike))

    def row(own: Sequence[Column], **fields: Any) -> ScoreRow:
        judge, measure = own[0].provider, own[0].measure
        evidence = weakest_of([evidence_of(column) for column in own])
        parts = [settings(column.place, judge) for column in own]
        return ScoreRow(
            **fields,
            tier=evidence.tier,
            evidence=evidence,
            provider=judge,
            dimension=measure.name,
            digits=digits[fields["task"], judge] if measure.digits is None else measure.digits,
            missing_reasons=Counter(sorted(why for c in own for why in c.missing_reasons)),
            signature=signature(parts),
            settings=merged(parts),
        )

    return row


def _concurrence(columns: Sequence[Column]) -> dict[str, int | bool]:
    """Judges agree on a mean when theirs lie within the measure's tolerance.

    Judges that rotate score different items, so they differ only where the gap is beyond chance.
    Short of that, each item rests on one judge's word.
    """
    means = [column.mean for column in columns if column.mean]
    values = [mean.value for mean in means]
    agree = not means or max(values) - min(values) <= columns[0].measure.tolerance
    if not agree and columns[0].stratum.config.panel == "rotate":
        pairs = combinations((mean.estimate for mean in means), 2)
        if not any(discoveries([difference(*pair, share_items=False).p_value for pair in pairs])):
            return {"n_judges": 1, "judges_agree": True}
    return {"n_judges": len(means), "judges_agree": agree}
