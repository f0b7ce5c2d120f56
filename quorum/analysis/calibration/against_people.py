"""A judge's verdicts and scores against people's, and people against each other."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from quorum.analysis.calibration.grids import VerdictGrid, is_decisive
from quorum.analysis.calibration.record import CALIBRATED_ITEMS
from quorum.analysis.calibration.rows import AnnotatorPair, People, ScoreAgreement
from quorum.analysis.calibration.tiers import calibrates
from quorum.stats.agreement import Estimate, adjacent_agreement, agreement, cohen_kappa
from quorum.stats.arrays import Floats
from quorum.tables.labels import HumanLabels
from quorum.tables.stratum import Pair


@dataclass(frozen=True)
class VoteAgreement:
    agreement: Estimate | None = None
    kappa: Estimate | None = None
    agreement_with_ties: Estimate | None = None
    kappa_with_ties: Estimate | None = None


def compare_votes(first: Floats, second: Floats, items: Floats) -> VoteAgreement:
    """Two raters' 1, 0 and 0.5 on the same pairs, with the source item of each."""
    decisive = is_decisive(first) & is_decisive(second)
    without_ties = first[decisive], second[decisive], items[decisive]
    return VoteAgreement(
        agreement(*without_ties),
        cohen_kappa(*without_ties),
        agreement(first, second, items),
        cohen_kappa(first, second, items),
    )


def scores_against_votes(scores: Mapping[str, Floats], human: HumanLabels) -> VoteAgreement:
    """By the verdicts that a judge's scores imply, on the pairs that people labelled."""
    results = {
        (model, anchor): 0.5 + np.sign(scores[model][:, 0] - scores[anchor][:, 0]) / 2
        for model, anchor in human.votes
        if model in scores and anchor in scores
    }
    changes_sides = any((each == 1).any() and (each == 0).any() for each in results.values())
    judge, people, items = _beside_people(results, human)
    return votes_agreement(judge, people, items, changes_sides)


def _beside_people(values: Mapping[Pair, Floats], human: HumanLabels) -> Floats:
    """Three rows: a value, people's majority and the position, for each ballot with a value."""
    rows = []
    for ballot in human.ballots:
        for place in ballot.places:
            value = values[place.models][place.position] if place.models in values else np.nan
            if np.isfinite(value):
                rows.append((value, ballot.majority_at(place), place.position))
                break
    return np.array(rows, float).reshape(-1, 3).T


def votes_agreement(
    judge: Floats, people: Floats, items: Floats, changes_sides: bool
) -> VoteAgreement:
    found = compare_votes(judge, people, items)
    if changes_sides:
        return found
    # A judge that never changes sides within a pair of models shows nothing, though pooling the
    # pairs would credit it for knowing which model is usually better.
    counted = is_decisive(people) & (is_decisive(judge) if found.kappa else True)
    nothing = cohen_kappa(np.ones(counted.sum()), people[counted], items[counted])
    with_ties = cohen_kappa(np.ones(len(people)), people, items)
    return replace(found, kappa=nothing, kappa_with_ties=with_ties)


def single_order_agreement(
    verdicts: Mapping[Pair, VerdictGrid], human: HumanLabels
) -> Estimate | None:
    first = {pair: found.shown_first[:, 0] for pair, found in verdicts.items()}
    second = {pair: found.shown_second[:, 0] for pair, found in verdicts.items()}
    judge, people, items = np.hstack([_beside_people(order, human) for order in (first, second)])
    decisive = is_decisive(judge) & is_decisive(people)
    return agreement(judge[decisive], people[decisive], items[decisive])


def human_longer_win_rate(human: HumanLabels, lengths: Mapping[str, Floats]) -> Estimate | None:
    gaps = {pair: (lengths[pair[0]] - lengths[pair[1]])[:, 0] for pair in human.votes}
    extra, people, items = _beside_people(gaps, human)
    counted = is_decisive(people) & (extra != 0)
    return agreement(people[counted] == 1, extra[counted] > 0, items[counted])


def judge_against_scores(
    scores: Mapping[str, Floats], human: HumanLabels, on_rubric: bool
) -> ScoreAgreement | None:
    outputs = [(m, at) for m in scores for at in human.scores.get(m, ())]
    rated = list(human.scores_once((m, at) for m, at in outputs if np.isfinite(scores[m][at, 0])))
    n_labels = len(rated)
    rows = [
        (round(scores[model][position, 0]), round(score.on_rubric), position)
        for model, position, given in rated
        for score in given
        if on_rubric and score.on_rubric is not None
    ]
    order = scores_against_votes(scores, human).kappa
    if not n_labels and not order:
        return None
    judge, people, items = np.array(rows).reshape(-1, 3).T
    found = ScoreAgreement(
        n_labels=n_labels,
        exact=agreement(judge, people, items),
        adjacent=adjacent_agreement(judge, people, items),
        weighted_kappa=cohen_kappa(judge, people, items, "quadratic"),
        order_kappa=order,
    )
    return found.model_copy(update={"calibrated": calibrates(deciding_kappa(found))})


def deciding_kappa(scores: ScoreAgreement) -> Estimate | None:
    """Scores are used to order outputs, so their order decides once enough is known of it."""
    if scores.choice_kappa:
        return scores.choice_kappa
    order = scores.order_kappa
    return order if order and order.n_items >= CALIBRATED_ITEMS else scores.weighted_kappa or order


def between_people(human: HumanLabels) -> People | None:
    shared: dict[tuple[str, str], list[tuple[float, float, int]]] = defaultdict(list)
    for ballot in human.ballots:
        place = ballot.places[0]
        given = {name: place.turned(vote) for name, vote in ballot.votes.items()}
        for first, second in combinations(sorted(given), 2):
            shared[first, second].append((given[first], given[second], place.position))
    if not shared:
        return None
    pooled = compare_votes(*np.concatenate([*shared.values()]).T)
    each = {names: compare_votes(*np.array(shared[names]).T) for names in sorted(shared)}
    return People(
        agreement=pooled.agreement,
        kappa=pooled.kappa,
        kappa_with_ties=pooled.kappa_with_ties,
        pairs=tuple(
            AnnotatorPair(
                annotator_a=a, annotator_b=b, kappa=x.kappa, kappa_with_ties=x.kappa_with_ties
            )
            for (a, b), x in each.items()
        ),
    )
