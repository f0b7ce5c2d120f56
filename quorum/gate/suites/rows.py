"""What the gate measured on a suite, before any conclusion is drawn from it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from quorum.config.base import Frozen
from quorum.config.task import SCALE
from quorum.gate.calibration import Calibration

Score = Annotated[float, Field(ge=SCALE[0], le=SCALE[-1])]


class CheckResult(Frozen):
    check: str
    blocking: bool
    # None where the check could not be run.
    score: float | None = Field(ge=0, le=1)
    detail: str = ""

    @property
    def passed(self) -> bool:
        return self.score == 1


class CaseResult(Frozen):
    id: str
    # None where the outputs lack the case.
    output: str | None
    checks: tuple[CheckResult, ...] = ()
    # The judge's score per dimension, or why it gave none.
    scores: dict[str, Score] | None = Field(default=None, min_length=1)
    justification: str = ""
    judge_error: str | None = None

    @model_validator(mode="after")
    def _nothing_is_earned_without_an_output(self) -> Self:
        if self.output is None and (self.scores or any(check.score for check in self.checks)):
            raise ValueError(f"Case {self.id!r} has no output, so it cannot have scores.")
        if self.scores and self.judge_error:
            raise ValueError(f"The judge failed on case {self.id!r}, so it cannot have scores.")
        return self

    @property
    def mean_score(self) -> float | None:
        return sum(self.scores.values()) / len(self.scores) if self.scores else None


class SuiteJudge(Frozen):
    """The judge that scored a suite, with its calibration if one was given."""

    name: str
    model: str
    key: str | None = None
    rubric_hash: str
    calibration: Calibration | None = None

    @property
    def why_advisory(self) -> str | None:
        """None if the judge counts."""
        shown = self.calibration
        if shown is None:
            return "no --calibration was given (make one with `quorum calibrate`)"
        if shown.judge_model != self.model:
            return f"the calibration is for {shown.judge_model}, not {self.model}"
        # A calibration without a key goes by the model's name, and "default" is no name.
        if shown.judge_key != self.key and (shown.judge_key or self.model == "default"):
            return f"the calibration is for another server or other settings of {self.model}"
        if shown.rubric_hash != self.rubric_hash:
            return "the calibration is for another rubric"
        return shown.shortfall


class MeasuredSuite(Frozen):
    # Of the policies. See gate/editions.py.
    edition: int = 1
    suite: str
    judge: SuiteJudge | None = None
    # Ids in the outputs that name no case.
    unused_outputs: tuple[str, ...] = ()
    cases: tuple[CaseResult, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _scores_have_a_judge(self) -> Self:
        if self.judge is None and any(case.scores for case in self.cases):
            raise ValueError("There are scores, but no judge.")
        return self

    @property
    def judge_counts(self) -> bool:
        return self.judge is not None and self.judge.why_advisory is None
