"""The wire format: the call that puts a pack of questions to an LLM, and a judgment's key."""

import json
from collections.abc import Sequence
from typing import Any

from quorum.core.keys import digest
from quorum.core.text import well_formed
from quorum.evaluators.llm import LlmEvaluator
from quorum.llm.providers.base import Request
from quorum.llm.tokens import thinking_tokens
from quorum.records.judgments import Question

# Part of every judgment's key. Raise it with any change to a prompt that could change a verdict.
PROMPT_VERSION = 1

_encode = json.JSONEncoder(ensure_ascii=False).encode
# Added to the system prompt of a call in which some item has the field.
_EXTRA_RULES = {
    "source_language": 'An item\'s "source_language" is the language of its "source".',
    "context": 'An item\'s "context" is what comes before its "source". Use it to understand the '
    '"source", and judge only the work on the "source": no output should cover the "context".',
    "materials": 'An item\'s "materials" are further texts, by name, that were given with its '
    '"source". Judge the outputs in their light.',
    "history": 'An item\'s "history" is the conversation before its "source". It was given, and is '
    "no part of any output: judge only how each output goes on from it.",
    "terms": 'An item\'s "terms" are a glossary, as source = target, with | between alternatives. '
    "An output should use them, inflected as its grammar needs.",
}


def judgment_key(judge_key: str, question: Question) -> str:
    """Covers everything that determines a judgment. `judge_key` is the judge's fingerprint."""
    return digest(
        judge_key,
        PROMPT_VERSION,
        question.rubric and question.rubric.fingerprint,
        question.language,
        question.source,
        question.a,
        question.b,
        question.reference,
        *([question.extra] if question.extra else []),
    )


def ids_for(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def request_for(evaluator: LlmEvaluator, pack: Sequence[Question], cap_factor: int = 1) -> Request:
    """The call for questions that share a prompt. `cap_factor` widens the default output cap."""
    config, prompt = evaluator.config, evaluator.prompt(pack[0])
    cap = thinking_tokens(config.effort) + answer_room(evaluator, pack)
    extra = {name for question in pack for name in question.extra or ()}
    rules = (rule for name, rule in _EXTRA_RULES.items() if name in extra)
    return Request(
        system="\n\n".join([prompt.system, *rules, *evaluator.coaching()]),
        messages=(("user", well_formed(_encode(list(map(_item, ids_for(len(pack)), pack))))),),
        max_tokens=config.max_tokens or cap_factor * cap,
        schema=prompt.schema,
        temperature=config.temperature,
    )


def answer_room(evaluator: LlmEvaluator, pack: Sequence[Question]) -> int:
    """The most output tokens that the answers should take, thinking aside."""
    return sum(evaluator.prompt(question).member_tokens for question in pack)


def _item(item_id: str, question: Question) -> dict[str, Any]:
    return {"id": item_id, **shown(question)}


def shown(question: Question) -> dict[str, Any]:
    """What an LLM sees of a question."""
    item: dict[str, Any] = {"language": question.language, **(question.extra or {})}
    item["source"] = question.source
    if question.reference is not None:
        item["reference"] = question.reference
    if question.b is None:
        return item | {"output": question.a}
    return item | {"a": question.a, "b": question.b}
