"""A judge's choices on criteria against people's, and people's against each other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from quorum.analysis.calibration.grids import on_first_samples
from quorum.analysis.calibration.newest import BaseCalibration
from quorum.analysis.calibration.record import JudgeCalibration
from quorum.analysis.calibration.rows import CriterionAgreement, ScoreAgreement
from quorum.analysis.calibration.tiers import calibrates, has_failed
from quorum.config.criteria import choices_in, is_shared
from quorum.config.task import Task
from quorum.datasets.prompts import rubric_for
from quorum.records.labels import Label
from quorum.stats.agreement import Estimate, agreement, cohen_kappa, proportion
from quorum.tables.observations import Graded, Inherited
from quorum.tables.run import StratumTables

OWN_CRITERIA = "the items' own criteria"


class _TwoChoices(NamedTuple):
    """On one criterion of one output."""

    first: str
    second: str
    position: int
    # What the first adds to the grade, less what the second does.
    lead: float = 0


@dataclass(frozen=True, kw_only=True)
class ChoiceCalibration(BaseCalibration[Graded]):
    task: Task
    # The keys of the labels on this run's own outputs.
    own_labels: Set[str]

    @cached_property
    def found(self) -> ScoreAgreement | None:
        return agreement_on_choices(self.task, self.cases)

    def last_label(self, case: Graded) -> Label:
        return max(case.labels, key=lambda label: label.created_at)

    @property
    def kappa(self) -> Estimate | None:
        return self.found.choice_kappa if self.found else None

    @property
    def fails(self) -> bool:
        return self.found is not None and has_failed(self.kappa, self.found.exact)

    @property
    def is_inherited(self) -> bool:
        return any(case.labels[0].key not in self.own_labels for case in self.cases)

    def record(
        self, allowance: float, versions: Iterable[str], votes: JudgeCalibration | None
    ) -> JudgeCalibration:
        """`votes` is the record on the pairs that these labels imply, which counts the ties."""
        labels = [label for case in self.cases for label in case.labels]
        return self._record(
            allowance,
            models=sorted({label.system_a for label in labels}),
            model_versions=sorted(filter(None, versions)),
            n_annotators=len({label.annotator for label in labels}),
            **{n: getattr(votes, n, 0) for n in ("n_differing", "judge_ties", "human_ties")},
        )


def calibration_on_choices(
    stratum: StratumTables, judge: str, inherited: Inherited
) -> ChoiceCalibration | None:
    """From the labels on this run's outputs and on other runs'."""
    if not stratum.traits[judge].answers_criteria:
        return None
    given = stratum.labels.for_judge(judge).choices()
    scores = on_first_samples(stratum, judge, "scores") if given else {}
    own = [
        Graded(stratum.items[position], choices_in(scores[model, position]), labels)
        for (model, position), labels in given.items()
        if scores.get((model, position))
    ]
    seen = {label.key for one in own for label in one.labels}
    others = {one.labels[0].key: one for one in inherited.graded if one.labels[0].key not in seen}
    task = stratum.config.definition
    whole = ChoiceCalibration([*own, *others.values()], task=task, own_labels=seen)
    return whole.decided() if whole.found else None


def agreement_on_choices(task: Task, graded: Sequence[Graded]) -> ScoreAgreement | None:
    """The judge is as good as its weakest criterion. Items' own criteria count as one."""
    against, between = (defaultdict[str, list[_TwoChoices]](list) for _ in range(2))
    numbers: dict[str, int] = {}
    for item, judged, labels in graded:
        at, rubric = numbers.setdefault(item.key, len(numbers)), rubric_for(task, item)
        given = [choices_in(label.choices) for label in labels]
        for name, criterion in ((rubric and rubric.criteria) or {}).items():
            said = [own[name] for own in given if own.get(name) in criterion.choices]
            group, ours = name if is_shared(name) else OWN_CRITERIA, judged[name]
            worth = {c: criterion.weight * value for c, value in criterion.choices.items()}
            against[group] += (_TwoChoices(ours, c, at, worth[ours] - worth[c]) for c in said)
            between[group] += (_TwoChoices(*two, at) for two in combinations(said, 2))
    rows = [_row(name, pairs, between[name]) for name, pairs in against.items() if pairs]
    if not rows:
        return None
    # Where nobody ever made another choice, kappa says nothing.
    weakest = min(
        rows, key=lambda row: (len(row.counts) == row.agreement.value == 1, row.kappa.value)
    )
    return ScoreAgreement(
        n_labels=len(graded),
        exact=weakest.agreement,
        choice_kappa=weakest.kappa,
        criteria=tuple(rows),
        calibrated=calibrates(weakest.kappa),
    )


def _row(
    name: str, pairs: Sequence[_TwoChoices], between: Sequence[_TwoChoices]
) -> CriterionAgreement:
    ours, theirs, items, leads = zip(*pairs, strict=True)
    first, second, places, _ = zip(*between, strict=True) if between else ((),) * 4
    counts = Counter(zip(ours, theirs, strict=True))
    return CriterionAgreement(
        criterion=name,
        agreement=agreement(ours, theirs, items),
        kappa=cohen_kappa(ours, theirs, items),
        people_kappa=cohen_kappa(first, second, places),
        lenient=proportion([lead > 0 for lead in leads], items),
        strict=proportion([lead < 0 for lead in leads], items),
        counts=tuple((*choices, n) for choices, n in counts.most_common()),
    )
