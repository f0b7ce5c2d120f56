"""What a report says about judges."""

from enum import StrEnum
from typing import Self

from pydantic import model_validator

from quorum.analysis.calibration.record import JudgeCalibration, passes_calibration
from quorum.config.base import Frozen
from quorum.stats.agreement import Estimate
from quorum.stats.meta import OrderAgreement, SpanAgreement
from quorum.tables.declarations import Traits
from quorum.tables.observations import Lapse


class Trust(StrEnum):
    """What a judge's kappa against people says of it."""

    NO_LABELS = "no labels"
    TOO_FEW_LABELS = "too few labels"
    FAILED = "fix the rubric or the judge"
    CAUTION = "use with caution"
    TRUSTWORTHY = "trustworthy"


class AnnotatorPair(Frozen):
    annotator_a: str
    annotator_b: str
    kappa: Estimate | None
    kappa_with_ties: Estimate


class People(Frozen):
    """Agreement between people who voted on the same pairs: the ceiling for any judge."""

    agreement: Estimate | None
    kappa: Estimate | None
    kappa_with_ties: Estimate
    pairs: tuple[AnnotatorPair, ...]


class CriterionAgreement(Frozen):
    """A judge's choices on one criterion against people's."""

    criterion: str
    agreement: Estimate
    kappa: Estimate
    # Where two people answered it for one output.
    people_kappa: Estimate | None
    # The shares of its choices that are worth more than people's, and less.
    lenient: Estimate
    strict: Estimate
    # The judge's choice, people's, and how often they went together: the commonest first.
    counts: tuple[tuple[str, str, int], ...]

    @property
    def commonest_mistake(self) -> str | None:
        mistakes = (f"{a} where people say {b} ({n:,})" for a, b, n in self.counts if a != b)
        return next(mistakes, None)


class ScoreAgreement(Frozen):
    """A judge's overall scores against people's."""

    n_labels: int
    # Where people scored on the rubric's scale. The kappa has quadratic weights.
    exact: Estimate | None = None
    adjacent: Estimate | None = None
    weighted_kappa: Estimate | None = None
    # On any scale: whether the scores put two outputs of one item in people's order.
    order_kappa: Estimate | None = None
    # Where it answers criteria: the kappa of its weakest, and each one.
    choice_kappa: Estimate | None = None
    criteria: tuple[CriterionAgreement, ...] = ()
    calibrated: bool = False


class MetaEvaluation(Frozen):
    """Agreement with people on the order of systems and outputs, and on error spans."""

    order: OrderAgreement | None
    spans: SpanAgreement | None


class JudgeRow(Frozen):
    provider: str
    judge_model: str
    task: str
    language: str
    traits: Traits
    # What a metric measures, in words.
    measures: str | None = None
    # Pairs that both people and the judge gave a verdict on; scored outputs in a run without pairs.
    n_labels: int = 0
    n_annotators: int = 0
    # `agreement` and `kappa` leave out pairs that either side tied.
    agreement: float | None = None
    agreement_ci_low: float | None = None
    agreement_ci_high: float | None = None
    kappa: float | None = None
    kappa_ci_low: float | None = None
    kappa_ci_high: float | None = None
    n_kappa_items: int = 0
    # What is taken off the kappa, as the judge was picked from several on these labels.
    allowance: float = 0
    agreement_with_ties: Estimate | None = None
    kappa_with_ties: Estimate | None = None
    # How often one order alone picks people's winner.
    single_order_agreement: Estimate | None = None
    scores: ScoreAgreement | None = None
    people: People | None = None
    meta_evaluation: MetaEvaluation | None = None
    # One annotator against another.
    people_meta_evaluation: MetaEvaluation | None = None
    calibrated: bool = False
    # What a calibration belongs to: the judge's model and settings, task, rubric and direction.
    calibration_key: str = ""
    # The labels behind the figures above. `inherited`: the run itself did not judge all of those.
    calibration: JudgeCalibration | None = None
    inherited: bool = False
    # Where it is not calibrated: why other runs' labels do not apply.
    lapsed: Lapse | None = None
    # The labelled pairs that lack its verdict, which `quorum calibrate --renew` gets.
    n_renewable: int = 0
    # About how many more would calibrate it. Null where it has failed.
    labels_needed: int | None = None
    reading: Trust = Trust.NO_LABELS
    # The reading is that the judge needs fixing, and not only because it never changed sides.
    failed: bool = False
    in_panel: bool
    # Whole sentences, on calibration and on each bias that the figures below establish.
    caveats: tuple[str, ...] = ()
    # Of the single orders with a winner, the share won by the output shown first.
    first_position_rate: float | None = None
    first_position_ci_low: float | None = None
    first_position_ci_high: float | None = None
    # The share of pairs with the same result in both orders.
    swap_consistency: Estimate | None = None
    # The share of wins that went to the longer output, by the judge and by people.
    longer_win_rate: Estimate | None = None
    human_longer_win_rate: Estimate | None = None
    # Of the spans that it quoted, the share that the output does not hold.
    unlocated_span_rate: Estimate | None = None
    # Candidates of the judge's own family.
    same_family: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _refuse_unearned_calibration(self) -> Self:
        earned = passes_calibration(self.kappa, self.n_kappa_items, self.allowance)
        if self.calibrated != earned:
            raise ValueError("`calibrated` does not follow from the kappa and its items.")
        if not earned and self.reading in (Trust.TRUSTWORTHY, Trust.CAUTION):
            raise ValueError(f"An uncalibrated judge cannot be read as '{self.reading}'.")
        return self


def flattened(estimate: Estimate | None, name: str, prefix: str = "") -> dict[str, float]:
    """As three fields of `JudgeRow`. Those of the interval begin with `prefix`, or else `name`."""
    if estimate is None:
        return {}
    ends = {"ci_low": estimate.ci_low, "ci_high": estimate.ci_high}
    return {name: estimate.value} | {f"{prefix or name}_{end}": at for end, at in ends.items()}


class JudgeAgreementRow(Frozen):
    """Two judges on the pairs that both saw, identical outputs left out."""

    task: str
    language: str
    provider_a: str
    provider_b: str
    agreement: Estimate | None
    kappa: Estimate | None
    agreement_with_ties: Estimate
    kappa_with_ties: Estimate
