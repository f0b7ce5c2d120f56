"""The judges as actors, one per provider so that providers fail apart, and their one ledger."""

import asyncio
import gc
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.execution.base import Actor, ActorDiedError, Executor
from quorum.execution.engine_judge import EngineProvider, JudgeBacklog
from quorum.judging.base import GRACE_SECONDS
from quorum.judging.judge import open_judge
from quorum.llm.budget import Balance, Budget, Ledger
from quorum.llm.limiter import Limiters
from quorum.records.base import now
from quorum.records.calls import Hold
from quorum.records.judgments import Answer, Judge, Question, Stopped
from quorum.store import Store

log = logging.getLogger(__name__)

# On top of the grace for calls in flight: the last write to the store.
_FLUSH_SECONDS = 20.0
_POLL_SECONDS = 0.5
_CLOSED = Stopped("The run was stopped. Run it again to carry on.")


@dataclass(frozen=True)
class KeyedJudge:
    """A judge and its API key, which Ray's errors and logs cannot print."""

    config: JudgeConfig
    api_key: str | None = field(repr=False)


class JudgeActor:
    def __init__(
        self, judges: Mapping[str, KeyedJudge], store: Store, budget: Budget | None
    ) -> None:
        self._judges = judges
        self._store = store
        self._budget = budget
        self._limiters = Limiters()
        self._openings: dict[str, asyncio.Task[Judge | Stopped]] = {}
        self._exits = {judge_key: AsyncExitStack() for judge_key in judges}
        self._engines = {
            key: EngineProvider(judge.config)
            for key, judge in judges.items()
            if judge.config.engine_model
        }
        self._closed = False
        # At the default of 700, the collector keeps walking the SDK's types and the open calls.
        gc.set_threshold(50_000)

    async def open(self) -> None:
        """Starts opening every judge, so that a restart frees all that they had reserved."""
        if not self._openings and not self._closed:
            self._openings = {key: asyncio.create_task(self._open(key)) for key in self._judges}

    async def ask(self, judge_key: str, groups: Sequence[Sequence[Question]]) -> list[Answer]:
        await self.open()
        judge = _CLOSED if self._closed else await asyncio.shield(self._openings[judge_key])
        if isinstance(judge, Stopped):
            return [judge] * sum(map(len, groups))
        return await judge.ask(*groups)

    async def limited(self) -> list[str]:
        return self._limiters.limited()

    async def engine(self, judge_key: str, method: str, *arguments: object) -> Any:
        """Calls a method of the judge's EngineProvider."""
        return await getattr(self._engines[judge_key], method)(*arguments)

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(engine.close() for engine in self._engines.values()))
        await asyncio.gather(*self._openings.values())
        await asyncio.gather(*(exits.aclose() for exits in self._exits.values()))

    async def _open(self, judge_key: str) -> Judge | Stopped:
        keyed, engine = self._judges[judge_key], self._engines.get(judge_key)
        # An engine is the judge's own, so its limits are too.
        limiters = None if engine else self._limiters
        opening = open_judge(
            keyed.config, keyed.api_key, self._store, self._budget, limiters, engine
        )
        try:
            return await self._exits[judge_key].enter_async_context(opening)
        except QuorumError as error:
            return Stopped(str(error))


@dataclass(frozen=True)
class JudgeHandle:
    """A Judge that passes each call to its actor."""

    actor: Actor
    judge_key: str
    name: str

    async def ask(self, *groups: Sequence[Question]) -> list[Answer]:
        try:
            return await asyncio.wrap_future(self.actor.call("ask", self.judge_key, groups))
        except ActorDiedError:
            reason = f"The actor of {self.name} keeps dying. The run's log may say why."
            return [Stopped(reason)] * sum(map(len, groups))


class LedgerActor:
    def __init__(self, limit_usd: float, store: Store, started_at: int) -> None:
        self._arguments = (limit_usd, store, started_at)

    @cached_property
    def _ledger(self) -> Ledger:
        # Built on first use, as the constructor runs outside the actor's event loop.
        return Ledger(*self._arguments)

    async def apply(self, method: str, *arguments: object) -> Any:
        return await getattr(self._ledger, method)(*arguments)

    async def close(self) -> None:
        await self._ledger.close()


@dataclass(frozen=True)
class BudgetHandle:
    """A Budget that passes each call to the ledger's actor."""

    actor: Actor

    async def reserve(self, holds: Sequence[Hold]) -> int | Stopped:
        try:
            return await self._apply("reserve", holds)
        except QuorumError as error:
            return Stopped(str(error))
        except ActorDiedError:
            return Stopped("The budget's actor keeps dying. Check the node's memory and run again.")

    async def settle(self, costs: Mapping[str, float | None]) -> None:
        # With the ledger gone, nothing more is reserved, and the store has the calls.
        with suppress(QuorumError, ActorDiedError):
            await self._apply("settle", costs)

    async def abandon(self, owner: str) -> None:
        with suppress(QuorumError, ActorDiedError):
            await self._apply("abandon", owner)

    async def balance(self) -> Balance:
        with suppress(QuorumError, ActorDiedError):
            return await self._apply("balance")
        return Balance(0, has_refused=False)

    async def _apply(self, method: str, *arguments: object) -> Any:
        return await asyncio.wrap_future(self.actor.call("apply", method, *arguments))


class JudgeActors:
    """Starts a run's judges and its ledger, and returns before they are ready."""

    def __init__(
        self,
        executor: Executor,
        configs: Sequence[JudgeConfig],
        keys: Mapping[str, str | None],
        store: Store,
        budget_usd: float | None,
    ) -> None:
        """`keys` holds API keys by fingerprint, and `store` is bound to a run."""
        self.budget: BudgetHandle | None = None
        if budget_usd is not None:
            self.budget = BudgetHandle(executor.start(LedgerActor, budget_usd, store, now()))
        by_provider: dict[str, dict[str, KeyedJudge]] = defaultdict(dict)
        for config in configs:
            keyed = KeyedJudge(config, keys.get(config.fingerprint))
            by_provider[config.provider].setdefault(config.fingerprint, keyed)
        # By JudgeConfig.fingerprint.
        self.judges: dict[str, Judge] = {}
        # The prompts of the judges that run on an engine.
        self.backlogs: list[JudgeBacklog] = []
        self._actors = []
        self._limited: list[str] = []
        self._answers: list[Future[list[str]]] = []
        self._ask_at = time.monotonic() + _POLL_SECONDS
        for judges in by_provider.values():
            actor = executor.start(JudgeActor, judges, store, self.budget)
            actor.call("open")
            self._actors.append(actor)
            self.judges |= {
                key: JudgeHandle(actor, key, j.config.name) for key, j in judges.items()
            }
            self.backlogs += [
                JudgeBacklog(judge.config, partial(actor.call, "engine", key))
                for key, judge in judges.items()
                if judge.config.engine_model
            ]

    def limited(self) -> list[str]:
        """The models whose calls wait for a rate limit, as their actors last said."""
        if time.monotonic() >= self._ask_at and all(answer.done() for answer in self._answers):
            self._limited = [m for a in self._answers if not a.exception() for m in a.result()]
            self._answers = [actor.call("limited") for actor in self._actors]
            self._ask_at = time.monotonic() + _POLL_SECONDS
        return self._limited

    def ran_short(self) -> bool:
        """Whether the budget has turned a call away."""
        with suppress(QuorumError, ActorDiedError):
            if self.budget:
                return self.budget.actor.call("apply", "balance").result().has_refused
        return False

    def close(self) -> None:
        """Stops new calls, lets those in flight end, flushes, and kills the actors."""
        _close(self._actors, GRACE_SECONDS + _FLUSH_SECONDS)
        if self.budget:
            _close([self.budget.actor], _FLUSH_SECONDS)


def _close(actors: Sequence[Actor], timeout: float) -> None:
    closings = [actor.call("close") for actor in actors]
    try:
        wait(closings, timeout)
        for closing in closings:
            closing.result(0)
    except Exception as error:
        log.warning("An actor did not close in order: %s", type(error).__name__)
    finally:
        for actor in actors:
            actor.kill()
