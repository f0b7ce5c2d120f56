"""Executing a prepared run: the driver asks generation for outputs, and judges for answers."""

import logging
import math
import signal
import threading
import time
from contextlib import ExitStack
from types import FrameType
from typing import Self

from quorum.core.errors import QuorumError
from quorum.core.wording import dollars, duration
from quorum.execution.background import BackgroundGeneration
from quorum.execution.base import Executor
from quorum.execution.driver import DriverHandle
from quorum.execution.judges import JudgeActors
from quorum.generation.requests import ModelFailure
from quorum.pipeline.feed import OutputFeed
from quorum.pipeline.preflight import Access
from quorum.pipeline.prepare import Prepared
from quorum.pipeline.progress import Display
from quorum.pipeline.spending import SpendingWatch
from quorum.records.outputs import NoOutput
from quorum.sequential.driver import Assignment
from quorum.store import Writer

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interruption:
    """Takes Ctrl-C and SIGTERM as a request to stop, so that finished work is stored first."""

    def __init__(self) -> None:
        self.signal: signal.Signals | None = None
        self.error: QuorumError | None = None
        self._handlers = {number: signal.getsignal(number) for number in _SIGNALS}

    def listen(self) -> None:
        """Also needed after Ray starts, as Ray installs a handler of its own."""
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                signal.signal(number, self._note)

    def abort(self, error: QuorumError) -> None:
        """Stops the run from any thread, to end with this error and no report."""
        self.error, self.signal = error, signal.SIGTERM

    def __enter__(self) -> Self:
        self.listen()
        return self

    def __exit__(self, *_: object) -> None:
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._handlers.items():
                signal.signal(number, handler)

    def _note(self, number: int, _: FrameType | None) -> None:
        # A second Ctrl-C will not wait.
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = signal.Signals(number)


class Execution:
    """Starts the judges, the driver and generation, and relays between them until they end."""

    def __init__(self, prepared: Prepared, access: Access, short_budget: bool) -> None:
        self._prepared, self._access = prepared, access
        self._short_budget = short_budget
        # Whether the budget turned a call away.
        self.ran_short = False
        self._feed = OutputFeed(prepared.outputs)
        self._driver: DriverHandle | None = None
        self._problems: list[str] = []

    def run(self, executor: Executor, display: Display, interruption: Interruption) -> list[str]:
        """Returns what ended part of the work early. All that was finished is stored."""
        store, access = self._prepared.store, self._access
        with ExitStack() as stack:
            self._watch = stack.enter_context(SpendingWatch(self._prepared))
            self._writer = stack.enter_context(Writer(store))
            self._judges = judges = JudgeActors(
                executor, access.judges, access.keys, store, self._prepared.plan.budget_usd
            )
            if access.judges:
                workload, short = self._prepared.workload, self._short_budget
                strata = list(workload.strata.values())
                assignment = Assignment(strata, workload.items, judges.budget if short else None)
                self._driver = DriverHandle(executor, assignment, judges.judges, store)
                stack.callback(self._driver.close)
            self._backlogs = [*self._feed.backlogs, *judges.backlogs]
            generation = BackgroundGeneration(
                executor, self._backlogs, access.keys, store, judges.budget
            )
            # In reverse: spending ends first, without waiting for the engines to wind down.
            stack.callback(self._finish, generation)
            stack.callback(judges.close)
            stack.callback(generation.ask_to_stop)
            self._follow(generation, display, interruption)
            counts = self._counts()
            self.ran_short = not interruption.signal and judges.ran_short()
        display.status(counts)
        return self._problems

    def _follow(
        self, generation: BackgroundGeneration, display: Display, interruption: Interruption
    ) -> None:
        # Why judges stopped early, once the driver has ended.
        stopped: list[str] | None = None if self._driver else []
        while not interruption.signal:
            has_generated = generation.has_ended
            self._collect(generation)
            if self._writer.error:
                raise self._writer.error
            if self._driver and stopped is None:
                stopped = self._driver.wait(_TICK_SECONDS)
                self._feed.ask(self._driver.demands())
            elif not has_generated:
                for backlog in self._backlogs:
                    backlog.close()
                time.sleep(_TICK_SECONDS)
            self._show(display)
            if has_generated and stopped is not None:
                break
        self._problems += [*self._feed.problems, *(stopped or [])]

    def _collect(self, generation: BackgroundGeneration) -> None:
        """Stores what generation has given, and passes the new outputs to the driver."""
        for event in generation.take():
            self._feed.receive(event)
            if isinstance(event, ModelFailure):
                log.warning("%s", event.reason)
                self._problems.append(event.reason)
            elif not isinstance(event, NoOutput):
                self._writer.add([event])
        offers = []
        for offer, uses in self._feed.offers():
            self._writer.add(uses)
            offers.append(offer)
        if offers and self._driver:
            self._driver.offer(offers)

    def _finish(self, generation: BackgroundGeneration) -> None:
        generation.stop()
        self._driver = None
        self._collect(generation)

    def _show(self, display: Display) -> None:
        parts, spending = [self._counts()], self._watch.latest
        if spending and (spending.usd or spending.expected_usd):
            total = f" of about {dollars(spending.expected_usd)}" if spending.expected_usd else ""
            parts.append(f"{dollars(spending.usd)} spent{total}")
        if spending and spending.seconds_left:
            parts.append(f"about {duration(math.ceil(spending.seconds_left / 10) * 10)} left")
        waits = [
            f"{b.model.name} waits for {why}" for b in self._backlogs if (why := b.waiting_for)
        ]
        waits += [f"{model} waits for its rate limit" for model in self._judges.limited()]
        text = "; ".join([", ".join(filter(None, parts)), *waits])
        display.status(text, spending.share_done if spending else None)

    def _counts(self) -> str:
        parts = []
        if wanted := max(self._feed.n_asked, self._feed.n_generated):
            parts.append(f"generated {self._feed.n_generated:,} of {wanted:,}")
        if self._driver:
            progress = self._driver.progress
            missing = f" ({progress.missing:,} missing)" if progress.missing else ""
            parts.append(f"{progress.judgments:,} judgments{missing}")
            if progress.comparisons:
                parts.append(
                    f"{progress.comparisons_ended} of {progress.comparisons} comparisons ended"
                )
        return ", ".join(parts)
