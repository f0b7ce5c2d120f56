"""What the labelling page can ask for: a vote, scores, grades, or error spans and a score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from quorum.annotate.grades import grade_label
from quorum.annotate.units import Author, Unit
from quorum.config.criteria import choices_in
from quorum.config.task import SCALE
from quorum.core.errors import QuorumError
from quorum.records.judgments import LocatedSpan
from quorum.records.labels import GRADES, Label
from quorum.tables.labels import OVERALL, HumanScore


class Refused(QuorumError):
    """A request that does not fit the annotator's queue or the form."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class MarkedError(Strict):
    """An error in code points of the output. An omission has no place."""

    start: Annotated[int, Field(ge=0)] | None = None
    end: int | None = None
    severity: Literal["minor", "major", "critical"]


class FilledForm(Strict):
    """A filled-in form. Its sides are those shown."""

    winner: Literal["a", "b", "tie"] | None = None
    # One mapping per output.
    scores: list[dict[str, Annotated[int, Field(ge=SCALE[0], le=SCALE[-1])]]] = []
    score: Annotated[int, Field(ge=0, le=100)] | None = None
    errors: list[MarkedError] | None = None
    # By criterion.
    choices: dict[str, str] = {}

    @property
    def parts(self) -> set[str]:
        return set(self.model_dump(exclude_defaults=True))


class Form(ABC):
    name: str
    # The `kind` of its labels, unless that is a plain vote or score.
    kind: str | None = None

    def screens(self, unit: Unit) -> Sequence[Unit]:
        """What a drawn unit is shown as, one after another. Each gets a label."""
        return [unit]

    @abstractmethod
    def label(self, unit: Unit, answer: FilledForm, author: Author) -> Label:
        """Raises Refused if the answer does not fill in this form."""

    @abstractmethod
    def answer_in(self, unit: Unit, label: Label) -> FilledForm | None:
        """The inverse of `label`. None if the label does not fill in this form."""

    def is_satisfied_by(self, score: HumanScore | None) -> bool:
        """Whether what a person said of one output, in any run, is all that this form asks."""
        return True


class VoteForm(Form):
    name = "vote"

    def label(self, unit: Unit, answer: FilledForm, author: Author) -> Label:
        if answer.parts != {"winner"}:
            raise Refused("Vote a, b or tie.")
        return unit.label(author, winner=answer.winner)

    def answer_in(self, unit: Unit, label: Label) -> FilledForm | None:
        if label.winner is None:
            return None
        return FilledForm.model_validate({"winner": unit.side(label.winner)})


class RubricForm(Form):
    name = "scores"

    def screens(self, unit: Unit) -> Sequence[Unit]:
        if unit.rubric is None:
            raise QuorumError(
                f"The task {unit.stratum.task} has no rubric to score. "
                "Give it one, or vote on pairs of models without --scores."
            )
        return [unit]

    def label(self, unit: Unit, answer: FilledForm, author: Author) -> Label:
        wanted = [set(unit.rubric.dimensions if unit.rubric else ())] * len(unit.texts)
        if answer.parts != {"scores"} or list(map(set, answer.scores)) != wanted:
            raise Refused("Score each output on every dimension of the rubric.")
        scores = [{name: float(value) for name, value in one.items()} for one in answer.scores]
        return unit.label(author, scores=scores)

    def answer_in(self, unit: Unit, label: Label) -> FilledForm | None:
        if not label.rubric_scale:
            return None
        stored = label.scores_a or {}, label.scores_b or {}
        return FilledForm(scores=[{k: round(v) for k, v in stored[i].items()} for i in unit.order])

    def is_satisfied_by(self, score: HumanScore | None) -> bool:
        return score is not None and score.on_rubric is not None


class GradeForm(Form):
    """A choice on each criterion, for one output at a time."""

    name = "grades"
    kind = GRADES

    def label(self, unit: Unit, answer: FilledForm, author: Author) -> Label:
        if answer.parts != {"choices"} or not self._fills(unit, answer.choices):
            raise Refused("Answer every criterion with one of its choices.")
        return grade_label(unit, answer.choices, author)

    def answer_in(self, unit: Unit, label: Label) -> FilledForm | None:
        chosen = choices_in(label.scores_a or {})
        return FilledForm(choices=chosen) if self._fills(unit, chosen) else None

    def is_satisfied_by(self, score: HumanScore | None) -> bool:
        return score is not None and score.label.kind == GRADES

    def _fills(self, unit: Unit, chosen: dict[str, str]) -> bool:
        criteria = unit.criteria
        fit = (choice in criteria[name].choices for name, choice in chosen.items())
        return chosen.keys() == criteria.keys() and all(fit)


class SpanForm(Form):
    """Error Span Annotation (Kocmi et al., 2024): one output at a time, as a span judge sees it."""

    name = "spans"
    kind = "spans"

    def screens(self, unit: Unit) -> Sequence[Unit]:
        return [unit.showing([side]) for side in range(len(unit.texts))]

    def label(self, unit: Unit, answer: FilledForm, author: Author) -> Label:
        if answer.parts != {"score", "errors"}:
            raise Refused("Mark the errors, if there are any, and give a score from 0 to 100.")
        errors = [_located(mark, unit.texts[0]) for mark in answer.errors or ()]
        scores = [{OVERALL: float(answer.score or 0)}]
        return unit.label(author, kind=self.kind, scores=scores, rubric_scale=False, errors=errors)

    def answer_in(self, unit: Unit, label: Label) -> FilledForm | None:
        score = (label.scores_a or {}).get(OVERALL)
        if label.errors is None or score is None:
            return None
        fields = MarkedError.model_fields
        marks = [{k: v for k, v in error.items() if k in fields} for error in label.errors]
        return FilledForm.model_validate({"score": round(score), "errors": marks})

    def is_satisfied_by(self, score: HumanScore | None) -> bool:
        return score is not None and score.errors is not None


def _located(mark: MarkedError, text: str) -> LocatedSpan:
    start, end = mark.start, mark.end
    if start is None and end is None:
        span = ""
    elif start is not None and end is not None and start < end <= len(text):
        span = text[start:end]
    else:
        raise Refused("A marked error must lie within the output.")
    return LocatedSpan(span=span, category=None, severity=mark.severity, start=start, end=end)
