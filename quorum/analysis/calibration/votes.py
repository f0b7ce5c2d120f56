"""A judge's calibration on people's votes, from this run's verdicts and from other runs'."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from quorum.analysis.calibration.against_people import VoteAgreement, votes_agreement
from quorum.analysis.calibration.grids import VerdictGrid
from quorum.analysis.calibration.newest import BaseCalibration
from quorum.analysis.calibration.record import JudgeCalibration
from quorum.analysis.calibration.tiers import has_failed
from quorum.core.grouping import grouped
from quorum.records.labels import Label
from quorum.stats.agreement import Estimate
from quorum.tables.labels import LabelledPair
from quorum.tables.observations import Inherited, Observation, changes_sides, one_per_ballot
from quorum.tables.results import judgments_of
from quorum.tables.stratum import Pair

# What kappa 0.4 comes to where each side wins half of the items. Labels that agree more than this
# and still give a low kappa are lopsided, as on a broken checkpoint, and contradict nothing.
_LOPSIDED_AGREEMENT = 0.7


class VoteCalibration(BaseCalibration[Observation]):
    @cached_property
    def votes(self) -> VoteAgreement:
        judge, people = np.array([(o.verdict, o.pair.vote) for o in self.cases]).T
        items = np.unique([o.pair.item.key for o in self.cases], return_inverse=True)[1]
        sides = any(o.changes_sides for o in self.cases)
        return votes_agreement(judge, people, items.astype(float), sides)

    def last_label(self, case: Observation) -> Label:
        return case.pair.last_label

    @property
    def kappa(self) -> Estimate | None:
        return self.votes.kappa

    @property
    def fails(self) -> bool:
        agreement = self.votes.agreement
        lopsided = agreement is not None and agreement.ci_low > _LOPSIDED_AGREEMENT
        return has_failed(self.kappa, agreement) and not lopsided

    def record(self, allowance: float) -> JudgeCalibration:
        pairs = [o.pair for o in self.cases]
        differing = [o for o in self.cases if not o.pair.identical]
        return self._record(
            allowance,
            models=sorted({model for pair in pairs for model in pair.systems}),
            model_versions=sorted({v for o in self.cases for v in o.versions if v}),
            n_annotators=len({label.annotator for pair in pairs for label in pair.ballot.labels}),
            n_differing=len(differing),
            judge_ties=sum(o.verdict == 0.5 for o in differing),
            human_ties=sum(o.pair.vote == 0.5 for o in differing),
        )


def own_observations(
    pairs: Iterable[LabelledPair], verdicts: Mapping[Pair, VerdictGrid]
) -> list[Observation]:
    """From the verdicts that the run itself collected."""
    pairs = [pair for pair in pairs if pair.place.models in verdicts]
    labelled = {models: verdicts[models] for models in {pair.place.models for pair in pairs}}
    versions = {models: _versions_by_position(found) for models, found in labelled.items()}
    sides = {models: changes_sides(found.result[:, 0]) for models, found in labelled.items()}
    found = []
    for pair in pairs:
        models, at = pair.place.models, pair.place.position
        if np.isfinite(verdict := verdicts[models].result[at, 0]):
            named = frozenset(versions[models].get(at, ()))
            found.append(Observation(pair, verdict, named, sides[models]))
    return one_per_ballot(found)


def _versions_by_position(verdicts: VerdictGrid) -> dict[int, set[str]]:
    judgments, found = judgments_of(verdicts.view.results), dict[int, set[str]]()
    positions = verdicts.view.results["position"].take(judgments["row"]).to_pylist()
    for position, version in zip(positions, judgments["model_version"].to_pylist(), strict=True):
        found.setdefault(position, set()).add(version or "")
    return found


def calibration_on_votes(
    own: Sequence[Observation], inherited: Inherited
) -> VoteCalibration | None:
    """Where a run's replies name several model versions, an inherited one must hold for each."""
    runs = own, *inherited.observations
    found = _over_runs(runs)
    if found is None or len(inherited.versions) < 2 or {*found.cases} <= {*own}:
        return found
    each = [
        _over_runs([o for o in run if o.versions == {version}] for run in runs)
        for version in sorted(inherited.versions)
    ]
    return min(each, key=lambda one: (one is not None and one.passes, not (one and one.fails)))


def _over_runs(runs: Iterable[Sequence[Observation]]) -> VoteCalibration | None:
    """Texts that several runs show count as in the one where they have the most ballots.

    So a later run finds the kappa that the labelled run did.
    """
    kept: dict[str, list[Observation]] = {}
    for run in runs:
        for subject, same in grouped(run, lambda o: o.pair.place.subject).items():
            kept[subject] = max(kept.get(subject, []), same, key=len)
    cases = [observation for same in kept.values() for observation in same]
    return VoteCalibration(cases).decided() if cases else None
