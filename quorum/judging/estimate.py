"""What asking would cost, with no call made and no SDK imported."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from quorum.config.judge import JudgeConfig
from quorum.evaluators.llm import LlmEvaluator
from quorum.evaluators.registry import evaluator_for
from quorum.judging.packing import packs_of
from quorum.judging.prompts import answer_room, request_for
from quorum.llm.prices import cost, worst_cost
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
    most_input_tokens: float = 0
    most_output_tokens: float = 0
    most_usd: float | None = 0.0

    def __add__(self, other: "CostEstimate") -> "CostEstimate":
        return CostEstimate(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            _sum(self.usd, other.usd),
            self.most_input_tokens + other.most_input_tokens,
            self.most_output_tokens + other.most_output_tokens,
            _sum(self.most_usd, other.most_usd),
        )

    def scaled(self, chance: float) -> "CostEstimate":
        """The expectation, where these calls are made with some chance."""
        return CostEstimate(*(None if part is None else part * chance for part in astuple(self)))  # type: ignore[arg-type]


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
    worst = worst_usage(request)
    return CostEstimate(
        calls=1,
        input_tokens=typical.input_tokens,
        output_tokens=typical.output_tokens,
        usd=cost(config, typical, batch=config.batch),
        most_input_tokens=worst.input_tokens,
        most_output_tokens=worst.output_tokens,
        most_usd=worst_cost(config, worst.input_tokens, worst.output_tokens, batch=config.batch),
    )


def _sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
