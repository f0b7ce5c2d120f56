"""A judge that is a metric. It scores in a thread, so as not to hold up the event loop."""

import asyncio
import logging
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from quorum.core.errors import QuorumError
from quorum.evaluators.metric import Metric
from quorum.judging.base import BaseJudge
from quorum.judging.cache import JudgmentCache
from quorum.judging.packing import Pack
from quorum.llm.journal import Journal
from quorum.records.judgments import Member, Missing, Question

log = logging.getLogger(__name__)


class MetricJudge(BaseJudge):
    def __init__(self, metric: Metric, cache: JudgmentCache | None, journal: Journal) -> None:
        super().__init__(metric.config, cache, journal)
        self._metric = metric
        # A user's function need not be safe to call from two threads.
        self._running = asyncio.Lock()

    def _packs(self, questions: Pack) -> Iterable[Pack]:
        listed = list(questions.items())
        size = self._metric.most_rows or len(listed) or 1
        return [dict(listed[start : start + size]) for start in range(0, len(listed), size)]

    async def _solve(self, pack: Pack) -> None:
        async with self._running:
            if self._pending.keys().isdisjoint(pack):
                return
            name, scored = self._config.name, Future[list[Member | Missing]]()
            scored.set_running_or_notify_cancel()
            # Unlike a pool's thread, a daemon that never returns does not keep the process alive.
            arguments = list(pack.values()), scored
            threading.Thread(target=self._score, args=arguments, name=name, daemon=True).start()
            try:
                members = await asyncio.wrap_future(scored)
            except QuorumError as error:
                self._stop(f"{name}: {error}")
                self._fail_pending()
                return
            except asyncio.CancelledError:
                log.warning("The judge %s had not returned, and the run ends without it.", name)
                raise
        for key, member in zip(pack, members, strict=True):
            if isinstance(member, Missing):
                self._fail([key], member)
            else:
                self._accept(key, member, None, self._metric.version)

    def _score(self, questions: Sequence[Question], scored: Future[list[Member | Missing]]) -> None:
        try:
            scored.set_result(self._metric.answer(questions))
        except QuorumError as error:
            scored.set_exception(error)
        except BaseException as error:
            # Passed on as it is, a SystemExit would end the event loop that all judges share.
            log.debug("%s failed.", self._config.name, exc_info=True)
            failure = f"{type(error).__name__}: {error}. Mend it and run again."
            scored.set_exception(QuorumError(failure))
