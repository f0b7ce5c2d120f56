"""Requests at half price, through a provider's batch API."""

import asyncio
import json
import logging
import random
from collections.abc import Callable, Collection, Coroutine, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.judging.batch_queue import QueueQuota
from quorum.judging.collector import ABSENT, collect
from quorum.judging.replies import ReplyReader
from quorum.llm.caller import Attempts, Sender
from quorum.llm.metering import Meter
from quorum.llm.providers.base import BatchProvider, Fault, Reply, Request
from quorum.llm.providers.faults import names_schemas
from quorum.llm.providers.registry import registration
from quorum.records.calls import BatchMember, Hold
from quorum.records.judgments import Missing, Stopped

# A round is submitted once no request has come for this long.
_QUIET_SECONDS = 1.0
_SUBMISSION_GRACE = 15.0
_MOST_SUBMISSIONS = 8
_MOST_FAILED_ROUNDS = 8
_MOST_EMPTY_BATCHES = 4
# With the waits between them, about 3.5 hours.
_MOST_FULL_QUEUES = 30

log = logging.getLogger(__name__)

_Result = Reply | Fault | Stopped


@dataclass
class _Entry:
    """A request that waits for its result."""

    request: Request
    items: Collection[Hashable]
    hold: Hold
    reader: ReplyReader
    retry: int
    result: asyncio.Future[_Result]

    @cached_property
    def size(self) -> int:
        return len(json.dumps([self.request.system, self.request.messages, self.request.schema]))

    def member(self, batch_id: str) -> BatchMember:
        expected = self.reader.expected
        return BatchMember(
            key=self.hold.key,
            batch_id=batch_id,
            provider=self.hold.provider,
            judge_key=self.hold.owner,
            judgment_keys=list(self.reader.keys),
            dimensions=list(expected[0].dimensions),
            choices=[json.dumps(each.choices) for each in expected if each.choices],
            retry=self.retry,
            usd=self.hold.usd,
            least_input_tokens=self.hold.least_input_tokens,
        )


class Batcher(Sender):
    """Gathers requests into rounds, submits each as batches, and answers when a batch ends."""

    def __init__(
        self,
        config: JudgeConfig,
        meter: Meter,
        provider: BatchProvider,
        start_task: Callable[[Coroutine[None, None, None]], object],
        has_stored_answers: bool,
    ) -> None:
        super().__init__(meter, has_stored_answers)
        self._limits = registration(config.provider).batch
        self._provider = provider
        self._start = start_task
        self._gathered: list[_Entry] = []
        self._empty_batches = 0
        self._quota = QueueQuota()
        # None until a batch has shown whether the provider keeps to a JSON schema in batches.
        self._takes_schemas: bool | None = None
        self._submitting = asyncio.Lock()

    async def finish_submitting(self) -> None:
        """Waits for a submission under way: without its id, a billed batch cannot be collected."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SUBMISSION_GRACE), self._submitting:
                pass

    async def call(
        self,
        request: Request,
        items: Collection[Hashable],
        attempts: Attempts,
        read: ReplyReader,
    ) -> Reply | Missing | Stopped:
        while not self.stopped:
            future: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
            if not self._gathered:
                self._start(self._gather())
            if self._takes_schemas is False:
                request = replace(request, schema=None)
            hold = self._meter.hold(request)
            self._gathered.append(_Entry(request, items, hold, read, attempts.calls, future))
            result = await future
            if isinstance(result, Stopped):
                return result
            attempts.calls += 1
            if isinstance(result, Reply):
                return result
            if result.kind == "too_long":
                return Missing("too_long")
            if result.kind == "fatal":
                if self.stopped or (request.schema and self._takes_schemas is False):
                    continue
                return Missing("rejected")
            if result.kind == "queue_full":
                continue
            attempts.strikes += 1
            if attempts.strikes >= (_MOST_FAILED_ROUNDS if len(items) == 1 else 2):
                return Missing("transport")
        return self.stopped

    async def _gather(self) -> None:
        count = 0
        while count != len(self._gathered):
            count = len(self._gathered)
            await asyncio.sleep(_QUIET_SECONDS)
        entries, self._gathered = self._gathered, []
        for batch in self._within_limits(entries):
            await self._afford(batch)

    def _within_limits(self, entries: Sequence[_Entry]) -> Iterator[list[_Entry]]:
        limits = self._limits
        assert limits
        batch: list[_Entry] = []
        total = 0
        for entry in entries:
            size, most = entry.size, min(limits.bytes, self._quota.room)
            if batch and (len(batch) == limits.requests or total + size > most):
                yield batch
                batch, total = [], 0
            batch.append(entry)
            total += size
        yield batch

    async def _afford(self, entries: Sequence[_Entry]) -> None:
        """Submits what the budget allows now, and the rest as earlier batches settle."""
        while entries:
            await self._quota.wait_for(_size(entries))
            granted = self.stopped or await self._meter.reserve([entry.hold for entry in entries])
            if isinstance(granted, Stopped):
                _end(entries, granted)
                return
            async with self._submitting:
                await self._submit(entries[:granted])
            entries = entries[granted:]

    async def _submit(self, entries: Sequence[_Entry]) -> None:
        outcome = await self._create({entry.hold.key: entry.request for entry in entries})
        if isinstance(outcome, str):
            await self._follow(outcome, entries)
        elif isinstance(outcome, Fault) and outcome.kind == "queue_full":
            await self._meter.release(entry.hold for entry in entries)
            self._start(self._resubmit(entries, outcome, self._quota.queued + _size(entries)))
        elif isinstance(outcome, Fault) and outcome.kind == "too_long" and len(entries) > 1:
            await self._submit(entries[: len(entries) // 2])
            await self._submit(entries[len(entries) // 2 :])
        else:
            await self._give_up(outcome, entries)

    async def _resubmit(self, entries: Sequence[_Entry], fault: Fault, queued: int) -> None:
        """After a full queue, which costs nothing: waits, and has the requests gathered again."""
        pause = self._quota.refused(queued)
        if self._quota.refusals >= _MOST_FULL_QUEUES:
            self.stop(
                f"{self._name}: its batch queue stays full ({fault.message.rstrip('.')}). "
                f"Run again later, or set judge.{self._name}.batch=false."
            )
        await asyncio.sleep(0 if self.stopped else pause)
        _end(entries, fault)

    async def _create(self, requests: Mapping[str, Request]) -> str | Fault | Stopped:
        """Repeated only where the provider said no, since a batch created twice is billed twice."""
        for attempt in range(1, _MOST_SUBMISSIONS + 1):
            self._stop_if_store_failed()
            if self.stopped:
                return self.stopped
            outcome = await self._provider.submit(requests)
            if isinstance(outcome, str) or outcome.kind not in ("rate_limit", "unreachable"):
                break
            if attempt < _MOST_SUBMISSIONS:
                pause = random.uniform(0.5, 1) * min(2**attempt / 4, 8)
                await asyncio.sleep(min(outcome.retry_after or 0, 600) + pause)
        return outcome

    async def _give_up(self, outcome: Fault | Stopped, entries: Sequence[_Entry]) -> None:
        doubt = ""
        if isinstance(outcome, Fault) and outcome.leaves_doubt:
            doubt = " It may exist all the same: cancel it in the provider's console."
            lost = Fault("dropped", outcome.message)
            calls = [self._meter.record(e.hold, lost, len(e.items), e.retry, 0) for e in entries]
            await self._meter.settle(calls)
        else:
            await self._meter.release(entry.hold for entry in entries)
        if isinstance(outcome, Fault) and outcome.kind != "too_long":
            self.stop(f"{self._name} did not take a batch: {outcome.message.rstrip('.')}.{doubt}")
        _end(entries, self.stopped or outcome)

    async def _follow(self, batch_id: str, entries: Sequence[_Entry]) -> None:
        """Stores the members of a submitted batch, and starts waiting for it."""
        members = [entry.member(batch_id) for entry in entries]
        self._meter.journal.add(members)
        self._start(self._deliver(members, entries, self._quota.take(_size(entries))))
        try:
            await self._meter.journal.commit()
        except QuorumError as error:
            self.stop(str(error))

    async def _deliver(
        self, members: Sequence[BatchMember], entries: Sequence[_Entry], queued: int
    ) -> None:
        results = await collect(self._provider, self._meter, members, [e.reader for e in entries])
        self._quota.free(_size(entries))
        if isinstance(results, Stopped):
            self.stop(results.reason)
            _end(entries, results)
            return
        if isinstance(results[0], Fault) and results[0].kind == "queue_full":
            await self._resubmit(entries, results[0], queued)
            return
        self._quota.accepted()
        if not self._drops_schema(entries, results):
            self._count_rejections(entries, results)
        is_empty = all(result is ABSENT for result in results)
        self._empty_batches = self._empty_batches + 1 if is_empty else 0
        if self._empty_batches >= _MOST_EMPTY_BATCHES:
            self.stop(
                f"{self._name}: its batches keep ending without results. See the "
                f"provider's console, or set judge.{self._name}.batch=false."
            )
        for entry, result in zip(entries, results, strict=True):
            entry.result.set_result(result)

    def _drops_schema(self, entries: Sequence[_Entry], results: Sequence[Reply | Fault]) -> bool:
        """Whether the batch failed for its JSON schema, which later ones then go without.

        Gemini is reported to garble such replies, in batches alone.
        """
        if self._takes_schemas is None and any(entry.reader.answered for entry in entries):
            self._takes_schemas = True
        elif self._takes_schemas is None and all(
            entry.reader.problem == "invalid"
            or (isinstance(result, Fault) and names_schemas(result.message))
            for entry, result in zip(entries, results, strict=True)
        ):
            self._takes_schemas = False
            log.warning(
                "%s: a batch with a JSON schema gave no answer. Trying without.", self._name
            )
        return self._takes_schemas is False and bool(entries[0].request.schema)

    def _count_rejections(
        self, entries: Sequence[_Entry], results: Sequence[Reply | Fault]
    ) -> None:
        has_replies = any(isinstance(result, Reply) for result in results)
        if has_replies:
            self.rejections.succeeded()
        for entry, result in zip(entries, results, strict=True):
            if not (isinstance(result, Fault) and result.kind == "fatal"):
                continue
            if has_replies and result.suspect != "account":
                continue
            is_last_chance = len(entry.items) == 1 and not self.rejections.is_proven
            if self.rejections.is_conclusive(result, entry.items, alone=True) or is_last_chance:
                self.stop(f"{self._name}: {result.message}")


def _size(entries: Sequence[_Entry]) -> int:
    return sum(entry.size for entry in entries)


def _end(entries: Sequence[_Entry], result: _Result) -> None:
    for entry in entries:
        entry.result.set_result(result)
