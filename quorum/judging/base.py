"""What all judges do: answer from the store, ask each new question once, and store its answer."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable, Sequence

from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.judging.cache import JudgmentCache
from quorum.judging.packing import Pack
from quorum.judging.prompts import judgment_key
from quorum.llm.journal import Journal
from quorum.records.judgments import Answer, Judgment, Member, Missing, Question, Stopped

log = logging.getLogger(__name__)

# How long calls in flight may take to end once the judge is closed.
GRACE_SECONDS = 3.0
# While there is other work, answers wait this long to share a write to the store.
_LINGER_SECONDS = 0.4


class BaseJudge:
    """A subclass puts new questions in packs, and solves each with `_accept` and `_fail`."""

    def __init__(self, config: JudgeConfig, cache: JudgmentCache | None, journal: Journal) -> None:
        self._config = config
        self._judge_key = config.fingerprint
        self._cache = cache
        self._journal = journal
        # By judgment key: the answers on their way, and the collection of earlier batches.
        self._pending: dict[str, asyncio.Future[Answer]] = {}
        self._collections: dict[str, asyncio.Task[None]] = {}
        # These outlive a cancelled ask, so that a paid reply is stored.
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped: Stopped | None = None

    def _packs(self, questions: Pack) -> Iterable[Pack]:
        raise NotImplementedError

    async def _solve(self, pack: Pack) -> None:
        """Returns when each of the pack's questions has an answer of some kind."""
        raise NotImplementedError

    async def ask(self, *groups: Sequence[Question]) -> list[Answer]:
        """A judgment is durable before it is returned, so a run can never name one that is lost."""
        keyed = [[(judgment_key(self._judge_key, q), q) for q in group] for group in groups]
        keys = [key for group in keyed for key, _ in group]
        if earlier := {self._collections[key] for key in keys if key in self._collections}:
            await asyncio.wait(earlier)
        found = {key: a for group in keyed for key, a in self._look_up(dict(group)).items()}
        # Unlike awaiting them, this leaves the futures alone if the ask is cancelled.
        if futures := [answer for answer in found.values() if isinstance(answer, asyncio.Future)]:
            await asyncio.wait(futures)
        answers = [a.result() if isinstance(a := found[key], asyncio.Future) else a for key in keys]
        busy = len(self._pending) > self._config.concurrency
        try:
            await self._journal.commit(_LINGER_SECONDS if busy else 0)
        except QuorumError as error:
            self._stop(str(error))
            return [Stopped(str(error))] * len(keys)
        return answers

    async def close(self) -> None:
        self._stop("The run was stopped. Run it again to carry on.")
        grace = await self._wind_down()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=grace)
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        self._fail_pending()
        await self._journal.close()

    async def _wind_down(self) -> float:
        """Called once it has stopped. Returns the seconds that its tasks may still take."""
        return GRACE_SECONDS

    def _look_up(self, questions: Pack) -> dict[str, Answer | asyncio.Future[Answer]]:
        """Each question's answer, or its future. Starts the calls that nobody has started yet."""
        found: dict[str, Answer | asyncio.Future[Answer]] = {}
        new: Pack = {}
        for key, question in questions.items():
            answer = self._cached(key) or self._pending.get(key) or self._stopped
            if answer is None:
                new[key] = question
                answer = self._pending[key] = asyncio.Future()
            found[key] = answer
        for pack in self._packs(new):
            self._start(self._solve(pack))
        return found

    def _cached(self, key: str) -> Judgment | None:
        return self._cache.get(key) if self._cache else None

    def _accept(self, key: str, member: Member, call_id: str | None, version: str | None) -> None:
        if self._cache and key in self._cache:
            return
        judgment = Judgment(
            key=key,
            judge_key=self._judge_key,
            judge=self._config.name,
            call_id=call_id,
            model_version=version,
            winner=member.winner,
            confidence=member.confidence,
            scores=member.scores,
            errors=member.errors,
            justification=member.justification,
        )
        self._journal.add([judgment])
        if self._cache:
            self._cache.add(judgment)
        if future := self._pending.pop(key, None):
            future.set_result(self._cached(key) or judgment)

    def _fail(self, keys: Iterable[str], failure: Missing | Stopped) -> None:
        """A failure is never cached: whoever asks next causes a new call."""
        for key in keys:
            if future := self._pending.pop(key, None):
                future.set_result(failure)

    def _stop(self, reason: str) -> None:
        """No new question is asked. Those under way may still be answered."""
        self._stopped = self._stopped or Stopped(reason)

    def _fail_pending(self) -> None:
        assert self._stopped
        self._fail(list(self._pending), self._stopped)

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("Judging failed.", exc_info=error)
            self._stop(
                f"{self._config.name} failed with {type(error).__name__}; see the run's log."
            )
            self._fail_pending()
