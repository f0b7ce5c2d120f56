"""Waiting for submitted batches, those of an earlier start of the run included."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow.compute as pc

from quorum.config.judge import JudgeConfig
from quorum.evaluators.llm import Expected
from quorum.judging.cache import JudgmentCache
from quorum.judging.replies import ReplyReader
from quorum.llm.metering import Meter
from quorum.llm.providers.base import BatchProvider, Fault, Reply, Results
from quorum.records.base import now
from quorum.records.calls import BatchMember, Call
from quorum.records.judgments import Stopped
from quorum.store import Store

_SHORTEST_POLL = 0.5
_LONGEST_POLL = 60.0
_MOST_FAILED_POLLS = 20
ABSENT = Fault("server", "the batch ended without this request")


def uncollected(config: JudgeConfig, store: Store, cache: JudgmentCache) -> list[list[BatchMember]]:
    """The members of each of this judge's batches whose results are not all in the store."""
    members = store.read(BatchMember, pc.field("judge_key") == config.fingerprint)
    if not members:
        return []
    errors = dict(store.rows(Call, ["key", "error"]))
    batches = defaultdict(list)
    for member in members:
        # A crash can come between the file of calls and that of their judgments.
        stored = all(key in cache for key in member.judgment_keys)
        if member.key not in errors or not (stored or errors[member.key]):
            batches[member.batch_id].append(member)
    return list(batches.values())


def expected_of(member: BatchMember) -> list[Expected]:
    """What each answer in its reply must hold."""
    graded = [Expected(choices=json.loads(choices)) for choices in member.choices]
    return graded or [Expected(member.dimensions)] * len(member.judgment_keys)


async def collect(
    provider: BatchProvider,
    meter: Meter,
    members: Sequence[BatchMember],
    readers: Sequence[ReplyReader],
) -> list[Reply | Fault] | Stopped:
    """Waits for one batch, reads and records its results, and returns one per member."""
    by_key = await _poll(provider, members)
    if isinstance(by_key, Stopped):
        await meter.forfeit(member.hold for member in members)
        return by_key
    results = [meter.checked(m.hold, by_key.get(m.key, ABSENT)) for m in members]
    seconds = (now() - members[0].created_at) / 1e6
    calls = [
        meter.record(m.hold, result, len(m.judgment_keys), m.retry, seconds, read)
        for m, result, read in zip(members, results, readers, strict=True)
    ]
    await meter.settle(calls)
    return results


async def _poll(provider: BatchProvider, members: Sequence[BatchMember]) -> Results | Stopped:
    batch_id, pause, failures = members[0].batch_id, _SHORTEST_POLL, 0
    while True:
        state = await provider.collect(batch_id)
        if isinstance(state, Mapping):
            return state
        if state and state.kind == "queue_full":
            return dict.fromkeys((member.key for member in members), state)
        failures = failures + 1 if state else 0
        if state and (state.kind == "fatal" or failures >= _MOST_FAILED_POLLS):
            return Stopped(
                f"{members[0].provider}: cannot collect the batch {batch_id}: "
                f"{state.message.rstrip('.')}. Run again to collect it."
            )
        await asyncio.sleep(max(pause, min(state.retry_after or 0, 600) if state else 0))
        pause = min(pause * 1.25, _LONGEST_POLL)
