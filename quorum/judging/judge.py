"""A judge under plain asyncio: it answers from the store where it can, and pays where it must."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.evaluators.judge import JudgeEvaluator
from quorum.evaluators.llm import LlmEvaluator
from quorum.evaluators.metric import Metric
from quorum.evaluators.registry import evaluator_for
from quorum.judging.answers import Answers
from quorum.judging.batches import Batcher
from quorum.judging.cache import JudgmentCache
from quorum.judging.collector import Collector, uncollected
from quorum.judging.metrics import MetricSolver
from quorum.judging.packing import Pack
from quorum.judging.prompts import judgment_key
from quorum.judging.replies import ReplyReader
from quorum.judging.solver import PackSolver
from quorum.llm.background import Tasks
from quorum.llm.budget import Budget
from quorum.llm.caller import Caller
from quorum.llm.journal import Journal
from quorum.llm.limiter import Limiters
from quorum.llm.providers.base import BatchProvider, Provider
from quorum.llm.providers.registry import build_provider, require_batch_api
from quorum.records.calls import BatchMember
from quorum.records.judgments import Answer, Judgment, Question, Stopped
from quorum.store import Store

# How long calls in flight may take to end once the judge is closed.
GRACE_SECONDS = 3.0
# While there is other work, answers wait this long to share a write to the store.
_LINGER_SECONDS = 0.4


@asynccontextmanager
async def open_judge(
    config: JudgeConfig,
    api_key: str | None,
    store: Store | None,
    budget: Budget | None = None,
    limiters: Limiters | None = None,
    shared: Provider | None = None,
) -> AsyncIterator["OpenJudge"]:
    """A Judge. `store` is bound to a run; without one, nothing is cached or written.

    With a store, answers come without their justifications, which are only stored.
    A `shared` provider is used in place of a new one, and is left open.
    """
    evaluator = evaluator_for(config)
    if evaluator.traits.needs_provider:
        require_batch_api(config)
    cache = await asyncio.to_thread(JudgmentCache, config, store) if store else None
    batches = await asyncio.to_thread(uncollected, config, store, cache) if store and cache else []
    if budget:
        await budget.abandon(config.fingerprint)
    provider = shared or (
        build_provider(config, api_key) if evaluator.traits.needs_provider else None
    )
    judge = OpenJudge(evaluator, cache, Journal(store))
    try:
        if provider:
            judge.connect(provider, budget, limiters or Limiters(), api_key, batches)
        yield judge
    finally:
        await judge.close()
        if provider and not shared:
            await provider.close()
        if isinstance(evaluator, Metric):
            evaluator.close()


class OpenJudge:
    def __init__(
        self, evaluator: JudgeEvaluator, cache: JudgmentCache | None, journal: Journal
    ) -> None:
        self._evaluator = evaluator
        self._config = config = evaluator.config
        self._journal = journal
        self._has_stored_answers = bool(cache and cache.has_stored_answers)
        self._answers = Answers(config, cache, journal)
        self._tasks = Tasks(self._crashed)
        self._sender: Caller | Batcher | None = None
        self._solver: MetricSolver | PackSolver
        if isinstance(evaluator, Metric):
            self._solver = MetricSolver(evaluator, self._answers, self._abort)
        # The collection of each earlier batch, by the keys of the judgments that it holds.
        self._collections: dict[str, asyncio.Task[None]] = {}
        self._stopped: Stopped | None = None

    def connect(
        self,
        provider: Provider,
        budget: Budget | None,
        limiters: Limiters,
        api_key: str | None,
        batches: Sequence[Sequence[BatchMember]],
    ) -> None:
        config, journal, evaluator = self._config, self._journal, self._evaluator
        assert isinstance(evaluator, LlmEvaluator)
        if isinstance(provider, BatchProvider):
            collector = Collector(config, provider, journal, budget)
            for members in batches:
                task = self._tasks.start(self._collect(collector, evaluator, members))
                self._collections.update((key, task) for m in members for key in m.judgment_keys)
            if config.batch:
                self._sender = Batcher(
                    config,
                    provider,
                    collector,
                    journal,
                    budget,
                    self._tasks,
                    self._has_stored_answers,
                )
        if self._sender is None:
            limiter = limiters.shared_by(config, api_key)
            self._sender = Caller(
                config.name,
                config,
                provider,
                journal.writer,
                budget,
                limiter,
                self._has_stored_answers,
            )
        self._solver = PackSolver(evaluator, self._sender, self._answers)

    async def ask(self, *groups: Sequence[Question]) -> list[Answer]:
        """A judgment is durable before it is returned, so a run can never name one that is lost."""
        keyed = [[(judgment_key(self._answers.judge_key, q), q) for q in group] for group in groups]
        keys = [key for group in keyed for key, _ in group]
        if earlier := {self._collections[key] for key in keys if key in self._collections}:
            await asyncio.wait(earlier)
        found = {key: a for group in keyed for key, a in self._look_up(dict(group)).items()}
        # Unlike awaiting them, this leaves the futures alone if the ask is cancelled.
        if futures := [answer for answer in found.values() if isinstance(answer, asyncio.Future)]:
            await asyncio.wait(futures)
        answers = [a.result() if isinstance(a := found[key], asyncio.Future) else a for key in keys]
        busy = len(self._answers.pending) > self._config.concurrency
        try:
            await self._journal.commit(_LINGER_SECONDS if busy else 0)
        except QuorumError as error:
            self._stop(str(error))
            return [Stopped(str(error))] * len(keys)
        return answers

    async def close(self) -> None:
        self._stop("The run was stopped. Run it again to carry on.")
        if isinstance(self._sender, Batcher):
            await self._sender.finish_submitting()
            # A batch takes hours, and the next start of the run collects it.
            await self._tasks.close(0)
        await self._tasks.close(GRACE_SECONDS)
        self._fail_pending()
        await self._journal.close()

    def _look_up(self, questions: Pack) -> dict[str, Judgment | Stopped | asyncio.Future[Answer]]:
        """Each question's answer, or its future. Starts the calls that nobody has started yet."""
        found: dict[str, Judgment | Stopped | asyncio.Future[Answer]] = {}
        new: Pack = {}
        for key, question in questions.items():
            answer = self._answers.known(key) or self._answers.pending.get(key) or self._stopped
            if answer is None:
                new[key] = question
            found[key] = answer or self._answers.expect(key)
        for pack in self._solver.packs(new):
            self._tasks.start(self._solver.solve(pack))
        return found

    async def _collect(
        self, collector: Collector, evaluator: LlmEvaluator, members: Sequence[BatchMember]
    ) -> None:
        readings = [
            ReplyReader(evaluator, m.judgment_keys, m.dimensions, self._answers.accept)
            for m in members
        ]
        results = await collector.resume(members, readings)
        if isinstance(results, Stopped):
            self._stop(results.reason)
        for member in members:
            for key in member.judgment_keys:
                self._collections.pop(key, None)

    def _stop(self, reason: str) -> None:
        self._stopped = self._stopped or Stopped(reason)
        if self._sender:
            self._sender.stop(reason)

    def _crashed(self, error: BaseException) -> None:
        self._abort(f"{self._config.name} failed with {type(error).__name__}; see the run's log.")

    def _abort(self, reason: str) -> None:
        self._stop(reason)
        self._fail_pending()

    def _fail_pending(self) -> None:
        assert self._stopped
        self._answers.fail(list(self._answers.pending), self._stopped)
