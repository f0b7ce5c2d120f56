"""Which of two outputs has a serious error that the other lacks: the gate's second test.

A judge that chose the winner is asked about the loser. Of one that rated both, the ratings decide.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from quorum.config.criteria import Criterion, choices_in
from quorum.config.plan import Stratum
from quorum.evaluators.base import Case, Request, Result, Verdict
from quorum.evaluators.grade import asking
from quorum.records.judgments import Judgment, LocatedSpan, Missing, Question
from quorum.tables.declarations import Traits
from quorum.tables.results import overall

SERIOUS = "serious"
CRITERIA = {
    SERIOUS: Criterion(
        ask='Does "output" have a serious error that the "other_output" among the materials '
        "lacks? An error is serious if it would mislead a reader, as a wrong number, name or "
        "negation does, or if it makes the output unusable, as a large omission does. Clumsy "
        "wording is not serious."
    )
}
_LOSER_FIRST: dict[Verdict | None, Request] = {"loss": (0, 1), "win": (1, 0)}


@dataclass(slots=True)
class SeverityCase(Case):
    """A pair that has been compared, and is now to be tested for a serious error."""

    compared: Result = field(kw_only=True)

    @classmethod
    def after(cls, result: Result) -> "SeverityCase":
        c = result.case
        return cls(c.stratum, c.item, c.position, c.sample, c.models, c.outputs, compared=result)


def filed_under(judge: str, case: Case) -> str:
    """The name under which a run notes the answer, apart from the judge's verdict on that pair."""
    return f"{judge}/{SERIOUS}" if isinstance(case, SeverityCase) else judge


def severity_question(pair: Question) -> Question:
    """Turns the question about a pair, loser first, into that on the loser's serious errors."""
    extra = dict(pair.extra or {})
    extra["materials"] = {**extra.get("materials", {}), "other_output": pair.b}
    return asking(replace(pair, b=None, extra=extra), CRITERIA)


class Severity:
    """A loss is a serious error that only the model has, and a win one that only the anchor has."""

    def __init__(self, traits: Traits) -> None:
        self.traits = traits

    def reads_reference(self, stratum: Stratum) -> bool:
        return False

    def requests(self, case: Case) -> Sequence[Request]:
        assert isinstance(case, SeverityCase)
        request = _LOSER_FIRST.get(case.compared.verdict)
        return (request,) if request and self.traits.chooses_winner and not case.requests else ()

    def result(self, case: Case) -> Result:
        assert isinstance(case, SeverityCase)
        pair = case.compared
        match case.answers:
            case [Missing(reason=reason)]:
                return Result(case, "missing", error=reason)
            case [Judgment(scores=scores)]:
                is_serious = choices_in(scores or {})[SERIOUS] == "yes"
                return Result(case, pair.verdict if is_serious else "tie")
        if not (pair.scores and pair.anchor_scores):
            return Result(case, pair.verdict, error=pair.error)
        ours = self._is_serious(pair.scores, pair.spans)
        theirs = self._is_serious(pair.anchor_scores, pair.anchor_spans)
        return Result(case, "tie" if ours == theirs else "loss" if ours else "win")

    def _is_serious(self, scores: Mapping[str, float], spans: Sequence[LocatedSpan] | None) -> bool:
        """A major or critical error, or a score that is not above the middle of its scale."""
        scale = self.traits.main_measure.scale
        is_low = scale is not None and overall(scores) <= sum(scale) / 2
        return is_low or has_major_error(spans or ())


def has_major_error(spans: Sequence[LocatedSpan]) -> bool:
    return any(span["severity"] in ("major", "critical") for span in spans)
