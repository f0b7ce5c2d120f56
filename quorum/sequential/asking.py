"""Asks judges outside a run: for a suite, a calibration or an audit."""

import asyncio
import math
import secrets
import time
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TypeVar

from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.evaluators.base import Case
from quorum.evaluators.registry import evaluator_for, resolved
from quorum.judging.judge import open_judge
from quorum.llm.budget import Ledger
from quorum.llm.limiter import Limiters
from quorum.llm.prices import require_prices
from quorum.llm.providers.base import Provider
from quorum.llm.providers.registry import api_key_for
from quorum.records.judgments import Judge, Stopped
from quorum.sequential.live import LiveJudge, drive_live
from quorum.sequential.loop import Job, ask
from quorum.store import Store

T = TypeVar("T")
# A judge, and cases that may share its calls.
Work = Sequence[tuple[JudgeConfig, Sequence[Case]]]


class Account:
    """The keys and the budget with which a command asks judges. Both are checked as it is made.

    Calls are stored in the folder of `store`, and the budget covers all that is there.
    """

    def __init__(
        self, judges: Iterable[JudgeConfig], store: Store | None, budget_usd: float | None
    ) -> None:
        judges = dict.fromkeys(judges)
        paid = [judge for judge in judges if evaluator_for(resolved(judge)).traits.needs_provider]
        if budget_usd is not None:
            if not 0 <= budget_usd < math.inf:
                raise QuorumError("--budget-usd must be an amount of 0 or more.")
            require_prices(paid)
        self.keys = {judge: api_key_for(judge) for judge in paid}
        self._store, self._limiters = store, Limiters()
        remedy = "Raise --budget-usd."
        self._ledger = None if budget_usd is None else Ledger(budget_usd, store, remedy=remedy)

    def run(self, work: Awaitable[T]) -> T:
        """Runs what opens and asks the judges, and closes the account."""

        async def closing() -> T:
            try:
                return await work
            finally:
                if self._ledger:
                    await self._ledger.close()

        return asyncio.run(closing())

    def open(
        self, judge: JudgeConfig, shared: Provider | None = None, **changes: object
    ) -> AbstractAsyncContextManager[Judge]:
        """One of its judges, with these settings changed. `shared` is as for `open_judge`."""
        changed, key = judge.model_copy(update=changes), self.keys.get(judge)
        return open_judge(changed, key, self._store, self._ledger, self._limiters, shared)


def new_folder(location: str) -> Store:
    """For one command's calls. It holds no plan, so it is not listed as a run."""
    name = f"gate-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    return Store.open(location, create=True).for_run(name)


def ask_judges(work: Work, store: Store | None, budget_usd: float | None) -> Stopped | None:
    """Fills in the cases' answers through a run's loop. Returns why a judge stopped, if one did."""
    account = Account((judge for judge, _ in work), store, budget_usd)
    return account.run(_ask(work, account))


async def _ask(work: Work, account: Account) -> Stopped | None:
    async with AsyncExitStack() as stack:
        judges = dict.fromkeys(judge for judge, _ in work)
        opened = {judge: await stack.enter_async_context(account.open(judge)) for judge in judges}
        lives, loops = [], []
        for judge, cases in work:
            # One each, as it shares ratings by the model's name, which another run may reuse.
            lives.append(live := LiveJudge(evaluator_for(judge), opened[judge]))
            loops.append(drive_live(ask([Job(judge.name, live.evaluator, cases)]), live.answer))
        await asyncio.gather(*loops)
    return next((live.stopped for live in lives if live.stopped), None)
