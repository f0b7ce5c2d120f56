"""How often people and the judges agree on which outputs have a serious error."""

import numpy as np

from quorum.config.criteria import choices_in
from quorum.evaluators.severity import SERIOUS, has_major_error
from quorum.gate.runs.matchups import Matchup
from quorum.records.labels import subject_key
from quorum.tables.labels import majority
from quorum.tables.run import StratumTables


def severity_votes(matchup: Matchup) -> dict[str, int]:
    """`GatedPair`'s counts of the outputs on which both people's majority and a judge spoke.

    The question is whether an output has a serious error that the other model's lacks.
    """
    stratum, pair = matchup.stratum, (matchup.model, matchup.anchor)
    views = [view for view in stratum.comparisons if {*view.comparison.pair} == {*pair}]
    if not stratum.labels.labels or all(view.harms is None for view in views):
        return {}
    said, votes = {name: _said(stratum, name) for name in pair}, []
    for own, other in (pair, pair[::-1]):
        for harms in (h for view in views if (h := view.seen_from(own)[1]) is not None):
            for at in said[own].keys() & set(np.flatnonzero(np.isfinite(harms)).tolist()):
                votes.append((said[own][at] and not said[other].get(at), bool(harms[at] == 0)))
    return {
        "n_severity_votes": len(votes),
        "n_severity_agreed": sum(people == judge for people, judge in votes),
        "n_serious_to_both": sum(map(all, votes)),
    }


def _said(stratum: StratumTables, model: str) -> dict[int, bool]:
    """By position, from answers to the criterion `serious` and from the errors that they marked."""
    answers: dict[str, list[float]] = {}
    for label in stratum.labels.labels:
        if choice := choices_in(label.choices).get(SERIOUS):
            answers.setdefault(label.subject, []).append(choice == "yes")
        elif label.errors is not None:
            answers.setdefault(label.subject, []).append(has_major_error(label.errors))
    texts = stratum.first_texts(model).items()
    subjects = {at: subject_key(stratum.config, stratum.items[at], text) for at, text in texts}
    return {at: majority(answers[key]) == 1 for at, key in subjects.items() if key in answers}
