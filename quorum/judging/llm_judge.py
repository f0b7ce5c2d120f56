"""A judge that is an LLM: sending each pack, asking again, splitting it, and giving up."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from quorum.evaluators.llm import LlmEvaluator
from quorum.judging.base import GRACE_SECONDS, BaseJudge
from quorum.judging.batches import Batcher
from quorum.judging.cache import JudgmentCache
from quorum.judging.collector import collect, expected_of
from quorum.judging.packing import Pack, halves, packs_of
from quorum.judging.prompts import request_for
from quorum.judging.replies import ReplyReader
from quorum.llm.budget import Budget, OverBudget
from quorum.llm.caller import Attempts, Caller
from quorum.llm.journal import Journal
from quorum.llm.limiter import Limiter
from quorum.llm.metering import Meter
from quorum.llm.providers.base import BatchProvider, Provider, Reply
from quorum.records.calls import BatchMember
from quorum.records.judgments import Missing, Question, Stopped

# Were a fifth of all replies bad at random, one item in two million would meet this many.
_MOST_BAD_REPLIES = 9
# After this many in a row they are no accident, and an item gets only two.
_BAD_RUN = 12
# A judge that has answered nothing, and failed on this many items alone, gets one call a pack.
_HOPELESS_ITEMS = 20
_WIDEST_CAP_FACTOR = 4


@dataclass(frozen=True, slots=True)
class _Try:
    """A pack, or a part of one, that is yet to be answered."""

    pack: Pack
    attempts: Attempts
    # Set once every pack that was asked before this one has its answers.
    is_oldest: asyncio.Event
    bad_replies: int = 0
    cap_factor: int = 1

    def of(self, pack: Pack) -> "_Try":
        return replace(self, pack=pack, attempts=replace(self.attempts))


class LlmJudge(BaseJudge):
    def __init__(
        self,
        evaluator: LlmEvaluator,
        cache: JudgmentCache | None,
        journal: Journal,
        provider: Provider,
        budget: Budget | None,
        limiter: Limiter,
        earlier_batches: Sequence[Sequence[BatchMember]],
    ) -> None:
        super().__init__(config := evaluator.config, cache, journal)
        self._evaluator = evaluator
        has_stored_answers = bool(cache and cache.has_stored_answers)
        batch_meter = Meter(config.name, config, journal, budget, batch=True)
        self._sender: Caller | Batcher
        if config.batch:
            assert isinstance(provider, BatchProvider)
            self._sender = Batcher(config, batch_meter, provider, self._start, has_stored_answers)
        else:
            meter = Meter(config.name, config, journal, budget)
            self._sender = Caller(meter, provider, limiter, has_stored_answers)
        for members in earlier_batches:
            assert isinstance(provider, BatchProvider)
            task = self._start(self._collect(provider, batch_meter, members))
            self._collections.update((key, task) for m in members for key in m.judgment_keys)
        # Replies in a row that answered nothing, and items that failed in a pack of their own.
        self._bad_run = self._given_up = 0
        self._has_answered = False
        # Each pack's `is_oldest`, in the order of asking.
        self._unsolved: OrderedDict[asyncio.Event, None] = OrderedDict()
        self._last_dollars = asyncio.Lock()

    def _stop(self, reason: str) -> None:
        super()._stop(reason)
        self._sender.stop(reason)

    async def _wind_down(self) -> float:
        if not isinstance(self._sender, Batcher):
            return GRACE_SECONDS
        await self._sender.finish_submitting()
        # A batch takes hours, and the next start of the run collects it.
        return 0

    async def _collect(
        self, provider: BatchProvider, meter: Meter, members: Sequence[BatchMember]
    ) -> None:
        """Collects a batch that an earlier start of the run submitted."""
        # Other calls may then wait for the money that it frees.
        await meter.reserve([member.hold for member in members])
        readers = [
            ReplyReader(self._evaluator, m.judgment_keys, expected_of(m), self._accept)
            for m in members
        ]
        if isinstance(results := await collect(provider, meter, members, readers), Stopped):
            self._stop(results.reason)
        for member in members:
            for key in member.judgment_keys:
                self._collections.pop(key, None)

    def _packs(self, questions: Pack) -> Iterable[Pack]:
        return packs_of(self._evaluator, questions)

    async def _solve(self, pack: Pack) -> None:
        is_oldest = asyncio.Event()
        self._unsolved[is_oldest] = None
        self._tell_oldest()
        try:
            await self._keep_trying(_Try(pack, Attempts(), is_oldest))
        finally:
            del self._unsolved[is_oldest]
            self._tell_oldest()

    def _tell_oldest(self) -> None:
        if self._unsolved:
            next(iter(self._unsolved)).set()

    async def _keep_trying(self, attempt: _Try) -> None:
        rest = await self._try(attempt)
        if isinstance(rest, OverBudget):
            rest = await self._use_up_budget(attempt)
        if rest:
            await asyncio.gather(*map(self._keep_trying, rest))

    async def _use_up_budget(self, attempt: _Try) -> list[_Try]:
        """Sends a pack that the budget refused in ever smaller parts, one pack at a time."""
        # Refusals arrive in any order, and a comparison cannot use answers that follow a gap.
        await attempt.is_oldest.wait()
        async with self._last_dollars:
            parts, rest = [attempt], []
            while parts:
                part = parts.pop()
                outcome = await self._try(part)
                if not isinstance(outcome, OverBudget):
                    rest += outcome
                elif len(part.pack) > 1:
                    parts += [part.of(half) for half in reversed(halves(part.pack))]
                else:
                    self._sender.stop(outcome.reason)
                    self._fail(part.pack, Stopped(outcome.reason))
            return rest

    async def _try(self, attempt: _Try) -> list[_Try] | OverBudget:
        """Makes one request, and returns what is to be tried next."""
        pack = attempt.pack
        questions = list(pack.values())
        request = request_for(self._evaluator, questions, attempt.cap_factor)
        expected = [self._evaluator.prompt(question).expected for question in questions]
        reader = ReplyReader(self._evaluator, list(pack), expected, self._accept)
        subjects = [_subject(question) for question in questions]
        result = await self._sender.call(request, subjects, attempt.attempts, reader)
        if isinstance(result, OverBudget):
            return result
        if isinstance(result, Reply):
            return self._after_reply(attempt, reader)
        if isinstance(result, Missing) and len(pack) > 1:
            # Single items soonest show whether a provider that rejects one pack rejects anything.
            singly = result.reason == "rejected" and self._sender.rejections.is_in_doubt
            parts = [{key: pack[key]} for key in pack] if singly else halves(pack)
            return [attempt.of(part) for part in parts]
        self._fail(pack, result)
        return []

    def _after_reply(self, attempt: _Try, reader: ReplyReader) -> list[_Try]:
        """The parts in which to ask again for what the reply left unanswered."""
        self._has_answered |= bool(reader.answered)
        self._bad_run = 0 if reader.answered else self._bad_run + 1
        if reader.problem is None:
            return []
        left = {key: q for key, q in attempt.pack.items() if key not in reader.answered}
        alone = len(attempt.pack) == 1
        widen = 2 if reader.problem == "truncated" and len(left) <= 2 else 1
        attempt = replace(
            attempt,
            bad_replies=attempt.bad_replies + 1,
            cap_factor=min(attempt.cap_factor * widen, _WIDEST_CAP_FACTOR),
        )
        allowed = 2 if self._bad_run >= _BAD_RUN else _MOST_BAD_REPLIES
        hopeless = not self._has_answered and self._given_up >= _HOPELESS_ITEMS
        if hopeless or (alone and attempt.bad_replies >= allowed):
            self._given_up += alone
            self._fail(left, Missing(reader.problem))
            return []
        already_smaller = 2 * len(left) <= len(attempt.pack)
        return [attempt.of(part) for part in ([left] if already_smaller else halves(left))]


def _subject(question: Question) -> int:
    """Identifies an item to the breakers. Both orders of a pair count as one item."""
    return hash((question.language, question.source, frozenset((question.a, question.b))))
