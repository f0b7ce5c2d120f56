"""Which questions share a call."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from quorum.evaluators.llm import LlmEvaluator
from quorum.llm.tokens import BYTES_PER_TOKEN, size_of
from quorum.records.judgments import Question

# Judges attend less well to a longer prompt, and a failed call wastes more.
PACK_TOKENS = 12_000

# Questions by judgment key.
Pack = dict[str, Question]
# A key, its question, and the most tokens that the answer should take.
_Sized = tuple[str, Question, int]


def packs_of(evaluator: LlmEvaluator, questions: Mapping[str, Question]) -> Iterator[Pack]:
    """Packs of one prompt each, in order. An item over the token budget goes alone."""
    groups: dict[tuple[str, int], list[_Sized]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for key, question in questions.items():
        prompt = evaluator.prompt(question)
        # An output is rated by itself, so no pack holds two for one source.
        seen[question.source] += evaluator.traits.rates_outputs
        groups[prompt.system, seen[question.source]].append((key, question, prompt.member_tokens))
    for group in groups.values():
        yield from _filled(evaluator, group)


def halves(pack: Pack) -> list[Pack]:
    members = list(pack.items())
    middle = (len(members) + 1) // 2
    return [dict(half) for half in (members[:middle], members[middle:]) if half]


def _filled(evaluator: LlmEvaluator, group: Sequence[_Sized]) -> Iterator[Pack]:
    config = evaluator.config
    # The cap allows for the longest justifications; usual ones take under half of that.
    most_room = 2 * config.max_tokens if config.max_tokens else evaluator.most_pack_tokens
    pack: Pack = {}
    tokens = room = 0.0
    for key, question, needed in group:
        extra = map(str, (question.extra or {}).values())
        size = size_of(question.source, question.a, question.b, question.reference, *extra)
        is_full = len(pack) == config.pack or room + needed > most_room
        if pack and (is_full or tokens + size / BYTES_PER_TOKEN > PACK_TOKENS):
            yield pack
            pack, tokens, room = {}, 0.0, 0.0
        pack[key] = question
        tokens, room = tokens + size / BYTES_PER_TOKEN, room + needed
    yield pack
