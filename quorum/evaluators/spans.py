"""LLMs that mark the errors in a translation: `protocol=esa`, and the base of `mqm`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from quorum.config.plan import Stratum
from quorum.core.errors import QuorumError
from quorum.core.text import well_formed
from quorum.evaluators.base import Case, Result
from quorum.evaluators.llm import (
    Expected,
    Fields,
    JudgePrompt,
    LlmEvaluator,
    judge_prompt,
    strict_object,
    word,
)
from quorum.evaluators.rating import RATING_RULES, SCORE_FIELD, SCORE_GUIDE, read_score
from quorum.records.judgments import ErrorSpan, Judgment, LocatedSpan, Member, Question
from quorum.tables.declarations import Measure, Traits

_SEVERITIES = ("minor", "major", "critical")
MARKING_GUIDE = """\
# Marking errors

"span" is the shortest run of words that holds the error, copied letter for letter from "output". \
For something that is left out, it is the empty string. Mark each error once, in reading order. \
Another wording that is just as good is no error.

- minor: a reader notices it, and still understands what the source says.
- major: it changes or obscures the meaning.
- critical: it makes the text unusable, or could mislead a reader to their harm."""


def errors_field(categories: Sequence[str] = ()) -> Fields:
    category = {"category": {"type": "string", "enum": list(categories)}} if categories else {}
    severity = {"severity": {"type": "string", "enum": list(_SEVERITIES)}}
    error = strict_object({"span": {"type": "string"}, **category, **severity})
    names = '"span", "category"' if categories else '"span"'
    meaning = (
        f'one object for each error, with {names} and "severity". '
        "A flawless translation has an empty list"
    )
    return {"errors": ({"type": "array", "items": error}, meaning)}


class SpanEvaluator(LlmEvaluator):
    """Its results carry the errors that it marked, located in the output."""

    gives_reasons = False

    def check(self, strata: Sequence[Stratum]) -> None:
        if other := next((s for s in strata if not s.definition.traits.translates), None):
            raise QuorumError(
                f"protocol={self.config.protocol} marks errors in translations, and {other.task} "
                "is another kind of task. Use protocol=score or pairwise."
            )

    def result(self, case: Case) -> Result:
        result = super().result(case)
        if result.scores:
            result.spans, *anchor = (
                locate(answer.errors or (), output.text)
                for answer, output in zip(case.answers, case.outputs, strict=True)
                if isinstance(answer, Judgment)
            )
            result.anchor_spans = anchor[0] if anchor else None
        return result


_ESA_PROMPT = judge_prompt(
    task="Each output is a translation. Mark its errors, then score it as a whole.",
    fields=errors_field() | {"score": SCORE_FIELD},
    rules=[RATING_RULES, MARKING_GUIDE, SCORE_GUIDE],
    member_tokens=450,
)


class EsaEvaluator(SpanEvaluator):
    """Error Span Annotation (Kocmi et al., 2024): the errors first, then a score from 0 to 100."""

    traits = Traits(measures=(Measure("esa", (0, 100), tolerance=10),))

    def prompt(self, question: Question) -> JudgePrompt:
        return _ESA_PROMPT

    def read(self, entry: Mapping[str, Any], expected: Expected) -> Member | None:
        errors = read_errors(entry, with_categories=False)
        score = read_score(entry.get("score"), self.traits.main_measure)
        if errors is None or score is None:
            return None
        return Member("", scores={"esa": score}, errors=errors)


def read_errors(entry: Mapping[str, Any], with_categories: bool) -> list[ErrorSpan] | None:
    """None if any error is unreadable, as leaving it out would flatter the output."""
    if not isinstance(given := entry.get("errors"), list):
        return None
    errors = []
    for error in given:
        if not isinstance(error, dict) or not isinstance(span := error.get("span") or "", str):
            return None
        severity = word(error.get("severity"))
        category = well_formed(word(error.get("category"))).rstrip("!") if with_categories else None
        if severity not in _SEVERITIES or category == "":
            return None
        errors.append(ErrorSpan(span=well_formed(span), category=category, severity=severity))
    return errors


def locate(errors: Sequence[ErrorSpan], output: str) -> list[LocatedSpan]:
    """Each error with its offsets in code points. An omission or a misquotation has none.

    Of several occurrences, one that is whole words and not yet marked is taken first.
    """
    places = _places(tuple(error["span"] for error in errors), output)
    return [
        {**error, "start": start, "end": end}
        for error, (start, end) in zip(errors, places, strict=True)
    ]


# An output's errors are located again for each pair that it is in.
@lru_cache(maxsize=2**15)
def _places(spans: tuple[str, ...], output: str) -> Sequence[tuple[int | None, int | None]]:
    places: list[tuple[int | None, int | None]] = []
    for span in spans:
        found = _occurrences(span.strip() or span, output)
        places.append(
            min(
                found,
                key=lambda place: (_splits_a_word(output, *place), place in places),
                default=(None, None),
            )
        )
    return places


def _occurrences(quoted: str, text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while quoted and (start := text.find(quoted, end)) >= 0:
        end = start + len(quoted)
        yield start, end


def _splits_a_word(text: str, start: int, end: int) -> bool:
    return any(0 < at < len(text) and text[at - 1 : at + 1].isalnum() for at in (start, end))
