"""`protocol=mqm`: an LLM marks each translation's errors, and their weights give its score.

The typology is Multidimensional Quality Metrics (Lommel, Uszkoreit and Burchardt, 2014), weighted
as in Freitag et al. (2021), "Experts, Errors, and Context".
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from quorum.config.judge import MqmWeights
from quorum.evaluators.base import Case
from quorum.evaluators.llm import Expected, JudgePrompt, judge_prompt
from quorum.evaluators.rating import RATING_RULES
from quorum.evaluators.spans import MARKING_GUIDE, SpanEvaluator, errors_field, read_errors
from quorum.records.judgments import ErrorSpan, Judgment, Member, Question
from quorum.tables.declarations import Measure, Traits

_CATEGORIES = {
    "accuracy/mistranslation": "the meaning differs from the source's",
    "accuracy/omission": "something in the source is left out",
    "accuracy/addition": "something is said that the source does not say",
    "accuracy/untranslated": "source text is left as it was, where it needed translating",
    "fluency/grammar": "word form, agreement, word order or a function word",
    "fluency/spelling": "spelling, capitals or broken characters",
    "fluency/punctuation": "a mark or a space is wrong, absent or unpaired",
    "fluency/register": "too formal or too familiar",
    "fluency/inconsistency": "the text contradicts its own earlier choices",
    "terminology/inappropriate for context": "not the term that this field uses",
    "terminology/inconsistent": "one thing is given different terms",
    "style/unnatural or awkward": "correct, but no native writer would put it so",
    "locale convention": "the form of a date, time, number, currency, name or address",
    "other": "an error of none of these kinds",
    "non-translation": "the output is empty, in another language, or too garbled to mark. "
    "Give this error alone, as critical",
}
_LISTED = "\n".join(f"- {name}: {meaning}." for name, meaning in _CATEGORIES.items())
_PROMPT = judge_prompt(
    task="Review each output as a professional translator would, and list its errors.",
    fields=errors_field(list(_CATEGORIES)),
    rules=[RATING_RULES, MARKING_GUIDE, "# Categories", _LISTED],
    member_tokens=600,
)


class MqmEvaluator(SpanEvaluator):
    # Two judges agree on an output if they differ by no more than one major error.
    traits = Traits(measures=(Measure("mqm", (-math.inf, 0), tolerance=5),))
    own_settings = ("weights",)

    def prompt(self, question: Question) -> JudgePrompt:
        return _PROMPT

    def read(self, entry: Mapping[str, Any], expected: Expected) -> Member | None:
        errors = read_errors(entry, with_categories=True)
        return None if errors is None else Member("", errors=errors)

    def scores(self, case: Case, judgment: Judgment) -> dict[str, float]:
        # The weights are applied here and not stored, so new ones cost no call.
        return {"mqm": mqm_score(judgment.errors or (), self.config.weights)}


def mqm_score(errors: Iterable[ErrorSpan], weights: MqmWeights) -> float:
    """The negated sum of the errors' weights, so 0 is flawless and higher is better."""
    # Rounded, so that ten errors of 0.1 tie with one of 1.
    penalty = round(sum(_weight(error, weights) for error in errors), 9)
    return 0 - (penalty if weights.cap is None else min(penalty, weights.cap))


def _weight(error: ErrorSpan, weights: MqmWeights) -> float:
    category, severity = (error["category"] or "").rstrip("!"), error["severity"]
    if category in weights.categories:
        return weights.categories[category]
    if category == "non-translation":
        return weights.non_translation
    if (category, severity) == ("fluency/punctuation", "minor"):
        return weights.minor_punctuation
    return getattr(weights, severity)
