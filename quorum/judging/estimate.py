"""What asking would cost, with no call made and no SDK imported."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Self

from quorum.config.judge import Endpoint, JudgeConfig
from quorum.evaluators.llm import LlmEvaluator
from quorum.evaluators.registry import evaluator_for
from quorum.judging.packing import packs_of
from quorum.judging.prompts import answer_room, request_for
from quorum.llm.prices import PriceList
from quorum.llm.providers.base import Usage
from quorum.llm.tokens import typical_input, worst_usage
from quorum.records.judgments import Question

# The share of the room for justifications, and of that for thinking, that a reply is taken to use.
_TYPICAL_SHARE = 1 / 3
_TYPICAL_THINKING_SHARE = 1 / 8


@dataclass(frozen=True, slots=True)
class CostEstimate:
    """Retries are not counted. Dollars are None where the price is unknown."""

    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    usd: float | None = 0.0
    most_usd: float | None = 0.0

    @classmethod
    def of_call(cls, endpoint: Endpoint, typical: Usage, worst: Usage, batch: bool = False) -> Self:
        prices = PriceList(endpoint, batch)
        usd, most_usd = prices.cost(typical), prices.cost(worst)
        return cls(1, typical.input_tokens, typical.output_tokens, usd, most_usd)

    def __add__(self, other: Self) -> Self:
        pairs = zip(_parts(self), _parts(other), strict=True)
        return type(self)(*(None if None in pair else sum(pair) for pair in pairs))  # type: ignore[arg-type]

    def scaled(self, chance: float) -> Self:
        """The expectation, where these calls are made with some chance."""
        return type(self)(*(part and part * chance for part in _parts(self)))


_parts = attrgetter(*(field.name for field in fields(CostEstimate)))


def estimate(config: JudgeConfig, questions: Iterable[Question]) -> CostEstimate:
    """For the questions of one ask, packed as the judge would pack them. Estimates add up."""
    if not isinstance(evaluator := evaluator_for(config), LlmEvaluator):
        return CostEstimate()
    numbered = {str(number): question for number, question in enumerate(questions)}
    packs = packs_of(evaluator, numbered)
    return sum((_of_pack(evaluator, list(pack.values())) for pack in packs), CostEstimate())


def _of_pack(evaluator: LlmEvaluator, pack: list[Question]) -> CostEstimate:
    config, request = evaluator.config, request_for(evaluator, pack)
    room = min(answer_room(evaluator, pack), request.max_tokens)
    thinking = (request.max_tokens - room) * _TYPICAL_THINKING_SHARE if config.effort else 0
    typical = Usage(typical_input(request), round(room * _TYPICAL_SHARE + thinking))
    return CostEstimate.of_call(config, typical, worst_usage(request), config.batch)
