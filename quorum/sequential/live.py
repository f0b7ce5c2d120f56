"""Answers from a judge: taking turns with other comparisons, and noting what the run used."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from quorum.config.judge import JudgeConfig
from quorum.evaluators.base import Case
from quorum.evaluators.judge import JudgeEvaluator
from quorum.evaluators.severity import filed_under
from quorum.records.judgments import Judge, Judgment, Missing, Stopped
from quorum.records.uses import JudgmentUse
from quorum.sequential.loop import Ask, Steps, stored_answer
from quorum.store import Writer
from quorum.store.uses import Answers

T = TypeVar("T")
_Rating = asyncio.Future[Judgment | Missing | None]

# An actor call costs about as much as a judge call, so tiny packs travel several at a time.
_FEWEST_PER_PART = 20


def parts_of(judge: JudgeConfig, units: Sequence[T]) -> Iterator[Sequence[T]]:
    """The consecutive parts in which work goes to a judge."""
    size = judge.pack * math.ceil(_FEWEST_PER_PART / judge.pack)
    return (units[start : start + size] for start in range(0, len(units), size))


async def drive_live(steps: Steps[T], answer: Callable[[Sequence[Ask]], Awaitable[None]]) -> T:
    """Runs the loop to its end, waiting for the answers of each round."""
    while True:
        try:
            asks = next(steps)
        except StopIteration as end:
            return end.value
        await asyncio.gather(*map(answer, asks))


@dataclass
class LiveJudge:
    """One judge, shared round robin by all who ask it: each waits for one part at a time."""

    evaluator: JudgeEvaluator
    judge: Judge
    # What earlier starts of the run were told. A run keeps to the judgments that it has used.
    earlier: Answers = field(default_factory=dict)
    writer: Writer | None = None
    n_judgments: int = 0
    n_missing: int = 0
    # Why the judge takes no more work.
    stopped: Stopped | None = None

    def __post_init__(self) -> None:
        config = self.evaluator.config
        # A batch should hold a whole round, so nothing is held back from it.
        self._free = asyncio.Semaphore(2**62 if config.batch else config.concurrency)
        # Joined turns save an actor call, but wait for each other. That would hold up a batch,
        # or another comparison that needs one of the ratings.
        self._joins_turns = not (config.batch or self.evaluator.traits.rates_outputs)
        self._first_failure: str | None = None
        # Several comparisons may want one output's rating, and all must get the same answer.
        self._ratings: dict[tuple[object, ...], _Rating] = {}

    @property
    def problem(self) -> str | None:
        if self.stopped:
            return self.stopped.reason
        if self.n_judgments or not self._first_failure:
            return None
        return (
            f"{self.evaluator.config.name} answered nothing ({self._first_failure}). "
            "Its replies and errors are in the run's calls table; `quorum smoke` tries one call."
        )

    async def answer(self, asks: Sequence[Ask]) -> None:
        """Fills in the answers of one job. What a stopped judge did not answer stays None."""
        split = [
            [ask._replace(cases=part) for part in parts_of(self.evaluator.config, ask.cases)]
            for ask in asks
        ]
        tasks = []
        # The two orders of a pair go out together, so that a short budget pays for whole verdicts.
        for index in range(max(map(len, split))):
            await self._free.acquire()
            if self.stopped:
                self._free.release()
                break
            together = [parts[index] for parts in split if index < len(parts)]
            calls = [together] if self._joins_turns else [[ask] for ask in together]
            tasks.append(task := asyncio.gather(*map(self._ask, calls)))
            task.add_done_callback(lambda _: self._free.release())
            # A free semaphore does not yield, and the first caller would take every turn.
            await asyncio.sleep(0)
        await asyncio.gather(*tasks)

    async def _ask(self, asks: Sequence[Ask]) -> None:
        """The asks share one call to the judge's actor, and no pack."""
        new: list[Ask] = []
        # The ratings that these asks fetch, and those that they wait for, by case and turn.
        fetched: list[tuple[Case, int, _Rating]] = []
        shared: list[tuple[Case, int, _Rating]] = []
        for ask in asks:
            turn, cases = ask.turn, []
            for case in ask.cases:
                where = case.stratum.task, case.stratum.language, filed_under(ask.judge, case)
                key, slot = (*where, *case.shown(case.requests[turn])), (case.position, case.sample)
                if isinstance(answer := stored_answer(self.earlier, where, case, turn), Judgment):
                    case.answers[turn] = answer
                    self.n_judgments += 1
                elif rating := self._ratings.get((*key, *slot)):
                    shared.append((case, turn, rating))
                else:
                    cases.append(case)
                    if len(case.requests[turn]) == 1:
                        rating = self._ratings[*key, *slot] = asyncio.Future()
                        fetched.append((case, turn, rating))
            if cases:
                new.append(ask._replace(cases=cases))
        try:
            await self._put(new)
        finally:
            for case, turn, rating in fetched:
                rating.set_result(case.answers[turn])
        for case, turn, rating in shared:
            case.answers[turn] = await asyncio.shield(rating)

    async def _put(self, asks: Sequence[Ask]) -> None:
        groups = [
            [self.evaluator.question(case, case.requests[ask.turn]) for case in ask.cases]
            for ask in asks
        ]
        asked = [(case, ask.turn) for ask in asks for case in ask.cases]
        answers = await self.judge.ask(*groups) if groups else ()
        uses = []
        for (case, turn), answer in zip(asked, answers, strict=True):
            if isinstance(answer, Stopped):
                self.stopped = self.stopped or answer
                continue
            case.answers[turn] = answer
            uses.append(use := self._use(case, turn))
            if isinstance(answer, Missing):
                use.error = answer.reason
                self.n_missing += 1
                self._first_failure = self._first_failure or answer.reason
            else:
                use.judgment_key, use.judgment_created_at = answer.key, answer.created_at
                self.n_judgments += 1
        if self.writer:
            self.writer.add(uses)

    def _use(self, case: Case, turn: int) -> JudgmentUse:
        model_a, model_b = case.shown(case.requests[turn])
        return JudgmentUse(
            task=case.stratum.task,
            language=case.stratum.language,
            position=case.position,
            sample=case.sample,
            judge=filed_under(self.evaluator.config.name, case),
            model_a=model_a,
            model_b=model_b,
            swap_run=0 if model_b is None else turn,
        )
