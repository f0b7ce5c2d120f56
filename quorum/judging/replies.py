"""Reading a judge's reply. What is absent, repeated or off the scale is left out, never guessed."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from quorum.core.reasoning import after_reasoning
from quorum.evaluators.llm import Expected, LlmEvaluator, word
from quorum.judging.prompts import ids_for
from quorum.llm.providers.base import Reply
from quorum.records.judgments import Member

_OPENING = re.compile(r'\{\s*"|\[\s*\{')
# Bounds the work on a reply that is full of brackets.
_MOST_FALSE_STARTS = 50

# Takes a judgment's key, the answer, the key of its Call and the model version.
Accept = Callable[[str, Member, str, str | None], None]


@dataclass(slots=True)
class ReplyReader:
    """Reads the reply to one pack, and hands each valid member to `accept`."""

    evaluator: LlmEvaluator
    # Judgment keys, and what each answer must hold, in the order of the pack.
    keys: Sequence[str]
    expected: Sequence[Expected]
    accept: Accept
    answered: set[str] = field(default_factory=set)
    # Why some are not: "truncated", "refused", "empty" or "invalid".
    problem: str | None = None

    def __call__(self, reply: Reply, call_id: str) -> str | None:
        if reply.stop in ("truncated", "refused"):
            self.problem = reply.stop
            return self.problem
        # Servers without structured output have stop reasons of their own, so a reply that is
        # "malformed" gets the same checks as any other.
        ids = ids_for(len(self.keys))
        keys = dict(zip(ids, self.keys, strict=True))
        is_empty = not reply.text.strip()
        text = _sole_json(reply.reasoning or "") if is_empty else reply.text
        members = parse_reply(text, self.evaluator, dict(zip(ids, self.expected, strict=True)))
        if is_empty and len(members) < len(keys):
            self.problem = "empty"
            return self.problem
        for item_id, member in members.items():
            self.answered.add(keys[item_id])
            self.accept(keys[item_id], member, call_id, reply.model_version)
        self.problem = "invalid" if len(self.answered) < len(keys) else None
        return self.problem


def _sole_json(reasoning: str) -> str:
    """Some servers file a constrained reply as reasoning. JSON amid other words is only a draft."""
    text = reasoning.strip().removeprefix("```json").strip("`").strip()
    try:
        _decoder.decode(text)
    except (ValueError, RecursionError):
        return ""
    return text


def parse_reply(
    text: str, evaluator: LlmEvaluator, expected: Mapping[str, Expected]
) -> dict[str, Member]:
    """The valid members by id, of those that are expected."""
    entries = [(word(entry.get("id")), entry) for entry in _entries(text)]
    counts = Counter(item_id for item_id, _ in entries)
    members = {
        item_id: evaluator.read(entry, expected[item_id])
        for item_id, entry in entries
        if item_id in expected and counts[item_id] == 1
    }
    return {item_id: member for item_id, member in members.items() if member}


def _entries(text: str) -> Iterator[dict[str, Any]]:
    for value in _json_values(text):
        if isinstance(value, dict) and "id" not in value:
            arrays = [member for member in value.values() if isinstance(member, list)]
        else:
            arrays = [value if isinstance(value, list) else [value]]
        yield from (entry for array in arrays for entry in array if isinstance(entry, dict))


def _json_values(text: str) -> Iterator[Any]:
    """The JSON in a reply, which a server without structured output wraps in fences or prose."""
    if not _OPENING.match(text.lstrip()):
        # A draft verdict in the model's thinking is not its answer.
        text = after_reasoning(text)
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (opening := _OPENING.search(text, position)):
        try:
            value, position = _decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            # Skipping what was read keeps JSON that a justification quotes from counting.
            position = max(error.pos, opening.end())
            false_starts += 1
        except (ValueError, RecursionError):
            return
        else:
            yield value


def _without_contradictions(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which a field given twice, with different values, has none."""
    merged: dict[str, Any] = {}
    for name, value in fields:
        merged[name] = value if merged.get(name, value) == value else None
    return merged


_decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_contradictions)
