"""Opening a judge under plain asyncio."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from quorum.config.judge import JudgeConfig
from quorum.evaluators.llm import LlmEvaluator
from quorum.evaluators.metric import Metric
from quorum.evaluators.registry import evaluator_for
from quorum.judging.base import BaseJudge
from quorum.judging.cache import JudgmentCache
from quorum.judging.collector import uncollected
from quorum.judging.llm_judge import LlmJudge
from quorum.judging.metric_judge import MetricJudge
from quorum.llm.budget import Budget
from quorum.llm.journal import Journal
from quorum.llm.limiter import Limiters
from quorum.llm.providers.base import Provider
from quorum.llm.providers.registry import build_provider, require_batch_api
from quorum.records.judgments import Judge
from quorum.store import Store


@asynccontextmanager
async def open_judge(
    config: JudgeConfig,
    api_key: str | None,
    store: Store | None,
    budget: Budget | None = None,
    limiters: Limiters | None = None,
    shared: Provider | None = None,
) -> AsyncIterator[Judge]:
    """`store` is bound to a run; without one, nothing is cached or written.

    With a store, answers come without their justifications, which are only stored.
    A `shared` provider is used in place of a new one, and is left open.
    """
    evaluator = evaluator_for(config)
    cache = await asyncio.to_thread(JudgmentCache, config, store) if store else None
    async with AsyncExitStack() as stack:
        judge: BaseJudge
        if isinstance(evaluator, Metric):
            stack.callback(evaluator.close)
            judge = MetricJudge(evaluator, cache, Journal(store))
        else:
            assert isinstance(evaluator, LlmEvaluator)
            require_batch_api(config)
            batches = []
            if store and cache:
                batches = await asyncio.to_thread(uncollected, config, store, cache)
            if budget:
                await budget.abandon(config.fingerprint)
            provider = shared or build_provider(config, api_key)
            if not shared:
                stack.push_async_callback(provider.close)
            limiter = (limiters or Limiters()).shared_by(config, api_key)
            judge = LlmJudge(evaluator, cache, Journal(store), provider, budget, limiter, batches)
        stack.push_async_callback(judge.close)
        yield judge
