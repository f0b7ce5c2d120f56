"""The driver as an actor, which is started again if it dies."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from quorum.core.errors import QuorumError
from quorum.execution.base import ActorDiedError, Executor
from quorum.records.judgments import Judge
from quorum.sequential.driver import Assignment, Driver, Progress
from quorum.sequential.supply import Demand, Offer, OutputsId
from quorum.store import Store

log = logging.getLogger(__name__)

_MOST_RESTARTS = 5
_FLUSH_SECONDS = 10


class DriverActor:
    def __init__(self, assignment: Assignment, judges: Mapping[str, Judge], store: Store) -> None:
        self._arguments = assignment, judges, store
        self._built: Driver | None = None
        self._n_received = 0
        self._early: dict[int, Offer] = {}

    @property
    def _driver(self) -> Driver:
        # Built on first use, so that a store's error reaches the caller as itself.
        self._built = self._built or Driver(*self._arguments)
        return self._built

    async def offer(self, first: int, offers: Sequence[Offer]) -> None:
        """Offers are numbered from `first`, as Ray may run an async actor's calls in any order."""
        self._early |= enumerate(offers, first)
        while offer := self._early.pop(self._n_received, None):
            self._driver.supply.receive(offer)
            self._n_received += 1

    async def demands(self) -> dict[OutputsId, Demand]:
        return await self._driver.supply.demands()

    async def run(self) -> list[str]:
        return await self._driver.run()

    async def progress(self) -> Progress:
        return self._driver.progress()

    async def flush(self) -> None:
        self._driver.flush()


class DriverHandle:
    """Calls the driver's actor, and replaces it if it dies. The judges remember their answers."""

    def __init__(
        self, executor: Executor, assignment: Assignment, judges: Mapping[str, Judge], store: Store
    ) -> None:
        self._executor, self._arguments = executor, (assignment, judges, store)
        self._offers: list[Offer] = []
        self._restarts = 0
        self.progress = Progress()
        self._asked: Future[Progress]
        self._demands: Future[dict[OutputsId, Demand]]
        self._start()

    def offer(self, offers: Sequence[Offer]) -> None:
        self._actor.call("offer", len(self._offers), offers)
        self._offers += offers

    def demands(self) -> dict[OutputsId, Demand]:
        """Those that have changed since the last call."""
        if not self._demands.done() or self._demands.exception():
            return {}
        demands, self._demands = self._demands.result(), self._actor.call("demands")
        return demands

    def wait(self, seconds: float) -> list[str] | None:
        """Why judges stopped early, once the driver has ended; None while it runs."""
        try:
            wait([self._result, self._demands], seconds, FIRST_COMPLETED)
            ended = self._result.done()
            if ended or self._asked.done():
                self.progress = (self._actor.call("progress") if ended else self._asked).result()
                self._asked = self._actor.call("progress")
            return self._result.result() if ended else None
        except ActorDiedError:
            self._restart()
            return None

    def close(self) -> None:
        wait([self._actor.call("flush")], _FLUSH_SECONDS)
        self._actor.kill()

    def _restart(self) -> None:
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS:
            raise QuorumError(
                f"The driver died {self._restarts} times. Check the head node's memory."
            )
        log.warning("The driver died, and is started again.")
        self._actor.kill()
        self._start()

    def _start(self) -> None:
        self._actor = self._executor.start(DriverActor, *self._arguments, restarts=False)
        self._actor.call("offer", 0, list(self._offers))
        self._result = self._actor.call("run")
        self._demands = self._actor.call("demands")
        self._asked = self._actor.call("progress")
