"""What the gate measured on a stored run, before any conclusion is drawn from it.

Reports are loaded again, so a new field needs a default under which they conclude as they did.
"""

from pydantic import Field

from quorum.analysis.calibration.record import JudgeCalibration, passes_calibration
from quorum.analysis.rows import RowLists
from quorum.config.base import Frozen
from quorum.gate.findings import Example
from quorum.stopping.comparisons import SeriousErrors, Shortage
from quorum.tables.results import CHECKS


class MeasuredRow(Frozen):
    """What was measured of one model in one task and language."""

    task: str
    language: str
    model: str
    # Where it has a defect: the clearest losses, or the first failures.
    examples: tuple[Example, ...] = ()
    # And the slices in which those gather.
    slices: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.model}, {self.task}, {self.language}"


class Voter(Frozen):
    """A judge of one comparison, and whether it has a vote there."""

    judge: str
    is_metric: bool
    # A metric that `--trust` named. `claimed`: only its user says that it is no LLM.
    trusted: bool = False
    claimed: bool = False
    # Against people. Over several languages, the weakest.
    kappa: float | None
    n_kappa_items: int
    # The labels behind that kappa, and whether they come from `--calibration`.
    calibration: JudgeCalibration | None = None
    from_file: bool = False
    # What would calibrate it, where that is more than "labels".
    remedy: str | None = None

    @property
    def needs_calibration(self) -> bool:
        return not self.is_metric

    @property
    def is_checks(self) -> bool:
        return self.is_metric and self.judge == CHECKS

    @property
    def agrees_with_people(self) -> bool:
        return passes_calibration(self.kappa, self.n_kappa_items)

    @property
    def counts(self) -> bool:
        return self.agrees_with_people if self.needs_calibration else self.trusted or self.is_checks


class JudgeResult(Voter):
    """What a judge found in one comparison, in the figures on which the gate decides."""

    n_sampled: int
    n_missing: int
    max_missing: float
    finished: bool
    one_order: bool = False
    # Under `stop=gate`: the verdicts on outputs that differ, and the ties among them.
    ties_as_half: bool = False
    n_differing: int = 0
    n_ties: int = 0
    # As in the run's report. Under `stop=gate`: with ties as half, between `floor` and `ceiling`.
    win_rate: float | None
    ci_low: float | None
    ci_high: float | None
    # The lower end with each missing item taken as a loss.
    floor: float = Field(ge=0, le=1)
    # The upper end, widened for the number of judges and languages that could fail the gate.
    ceiling: float = Field(ge=0, le=1)
    # Whether the run's report names the anchor as the winner.
    anchor_wins: bool = False
    # Under `stop=gate`: what the margin's test lacks, if it is open, and the second test.
    short_of: Shortage | None = None
    serious: SeriousErrors | None = None

    @property
    def figures(self) -> str:
        if self.win_rate is None or self.ci_low is None or self.ci_high is None:
            return "none"
        return f"{self.win_rate:.3f} [{self.ci_low:.3f}, {self.ci_high:.3f}]"


class Coverage(Frozen):
    """How many of a language's items the gate saw of two models."""

    n_items: int
    # Those for which the run holds both outputs, and those among them that differ.
    n_stored: int
    n_differing: int
    # Those that a judge's stop rule reached, or without a judge all that are stored.
    n_compared: int


class GatedPair(MeasuredRow):
    """A model against an anchor in one language, or in "all" of them."""

    anchor: str
    # Under `stop=gate`, the margin that its rule tested.
    margin: float | None = Field(default=None, ge=0, lt=0.5)
    # Whether PASS needs the model shown to be no worse here. Any comparison can fail the gate.
    required: bool
    # Both gave the same outputs, on enough items to need no judge.
    identical: bool
    # People's votes name the anchor, and do not show the gap to lie within the margin.
    people_find_it_worse: bool = False
    readings: tuple[JudgeResult, ...]
    # None for a pool.
    coverage: Coverage | None = None
    # Without a judge: what the run measured that has no vote, such as "BLEU".
    unweighed: tuple[str, ...] = ()
    # People's votes on whether an output has a serious error, where a judge said that too.
    n_severity_votes: int = 0
    n_severity_agreed: int = 0
    n_serious_to_both: int = 0

    @property
    def name(self) -> str:
        return f"{self.model} against {self.anchor}, {self.task}, {self.language}"


class BlockingCheck(MeasuredRow):
    check: str
    failed_items: tuple[str, ...]
    # What is wrong with the first of them.
    detail: str


class FaultRise(MeasuredRow):
    """A kind of faulty output of which a model has more than its anchor, beyond noise."""

    anchor: str
    fault: str
    # Outputs that both have, and the faulty ones of each.
    n: int
    n_model: int
    n_anchor: int


class CheckFall(MeasuredRow):
    """A check on which a model does worse than its anchor, beyond noise."""

    anchor: str
    check: str
    # Outputs that both have, and those on which the model scores lower and higher.
    n: int
    n_worse: int
    n_better: int


class Collapse(MeasuredRow):
    """A kind of faulty output of which a model has too many, whatever its anchor has."""

    fault: str
    n: int
    n_faulty: int


class Absence(Frozen):
    """A task and language in which the run could not compare a model, as the data lacks one."""

    task: str
    language: str
    # Whose outputs are lacking.
    lacking: str


class MeasuredRun(RowLists):
    # Of the policies. See gate/editions.py.
    edition: int = 1
    run_id: str
    # The headline of the run's report. The gate asks less of a model, and more of a judge.
    answer: str | None = None
    margin: float = Field(ge=0, lt=0.5)
    # The run's languages that `--language` left out. Nothing in them moves the verdict.
    advisory_languages: tuple[str, ...] = ()
    matchups: tuple[GatedPair, ...]
    checks: tuple[BlockingCheck, ...] = ()
    faults: tuple[FaultRise, ...] = ()
    falls: tuple[CheckFall, ...] = ()
    collapses: tuple[Collapse, ...] = ()
    absences: tuple[Absence, ...] = ()
    # Such as "model, task, language", where outputs that the run was to make are absent.
    lacking_outputs: tuple[str, ...] = ()
