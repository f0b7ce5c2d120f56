import asyncio
import math

import pytest

from quorum.config.criteria import choices_in
from quorum.core.errors import QuorumError
from quorum.evaluators.severity import severity_question
from quorum.judging import batch_queue, batches, collector
from quorum.judging.judge import open_judge
from quorum.llm.budget import Ledger, unsettled_usd
from quorum.records.calls import BatchMember, Call
from quorum.store import Store
from tests.support.judging import ask, ask_in_looks, longer, pairs, verdicts
from tests.support.server import Inject, Server


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(batches, "_QUIET_SECONDS", 0.02)
    monkeypatch.setattr(collector, "_SHORTEST_POLL", 0.01)
    monkeypatch.setattr(batch_queue, "_FIRST_WAIT", 0.01)


@pytest.fixture
def store(tmp_path):
    return Store.open(str(tmp_path), create=True).for_run("run")


@pytest.mark.parametrize("provider", ["anthropic", "gemini", "openai"])
def test_a_round_is_one_batch_at_half_price(provider, store):
    with Server(batch_polls=2) as server:
        batched = ask(server.judge(provider, batch=True), pairs(60), store)
        assert verdicts(batched) == longer(pairs(60))
        assert [len(batch.results) for batch in server.batches.by_id.values()] == [3]
        ask(server.judge(provider, name="live"), pairs(60), store)
    half, full = (sum(c.usd for c in store.read(Call) if c.batch is b) for b in (True, False))
    assert half == pytest.approx(full / 2)


async def interrupted(config, questions, store):
    async with open_judge(config, None, store) as judge:
        asking = asyncio.create_task(ask_in_looks(judge, questions))
        while not store.read(BatchMember):
            await asyncio.sleep(0.02)
    return await asking


def test_a_resumed_run_reads_a_batch_of_questions_on_severity(store):
    questions = list(map(severity_question, pairs(3)))
    with Server(batch_polls=math.inf) as server:
        asyncio.run(interrupted(server.judge(batch=True), questions, store))
        server.batch_polls = 0
        answers = ask(server.judge(batch=True), questions, store)
        assert len(server.calls()) == 1
    assert [list(choices_in(answer.scores)) for answer in answers] == [["serious"]] * 3


@pytest.mark.parametrize("batch_on_resume", [True, False])
def test_a_resumed_run_collects_its_batch_however_it_packs(batch_on_resume, store):
    with Server(batch_polls=math.inf) as server:
        answers = asyncio.run(interrupted(server.judge(batch=True), pairs(40), store))
        assert set(verdicts(answers)) == {"stopped"}
        assert unsettled_usd(store)["openai"] > 0
        server.batch_polls = 0
        shuffled = pairs(40)[::2] + pairs(40)[1::2]
        for _ in range(2):
            answers = ask(server.judge(batch=batch_on_resume), shuffled, store)
            assert verdicts(answers) == longer(shuffled)
        assert len(server.calls()) == len(store.read(Call)) == 2
    assert unsettled_usd(store) == {}


@pytest.mark.parametrize(
    "fault",
    [
        Inject("batch_expired", step="create", times=1),
        Inject("rate_limit", step="create", times=1),
        Inject("overload", step="poll", times=2),
        Inject("missing_id", times=2),
        Inject("server_error", times=2),
    ],
    ids=lambda fault: fault.kind,
)
def test_only_what_a_batch_lacks_is_submitted_again(fault, store):
    with Server(faults=[fault]) as server:
        assert verdicts(ask(server.judge(batch=True), pairs(80), store)) == longer(pairs(80))
        assert fault.fired
        assert server.counters["openai"]["items"] == 80 + 2 * (fault.kind == "missing_id")


def test_a_batch_that_may_exist_is_not_created_again(store):
    with Server(faults=[Inject("drop", step="create")]) as server:
        answers = ask(server.judge("anthropic", batch=True), pairs(20), store)
        assert len(server.batches.by_id) == 1
    assert "may exist" in answers[0].reason
    assert unsettled_usd(store)["anthropic"] > 0


def test_batches_that_keep_failing_stop_the_judge(store):
    with Server(faults=[Inject("batch_failed", step="create")]) as server:
        answers = ask(server.judge(batch=True), pairs(40), store)
    assert "batch=false" in answers[0].reason


def test_pending_batches_count_against_the_budget(store):
    async def run(config):
        ledger = Ledger(0.08, store)
        async with open_judge(config, None, store, ledger) as judge:
            answers = await ask_in_looks(judge, pairs(400))
        await ledger.close()
        return answers

    with Server(thinking_tokens=1500) as server:
        answers = asyncio.run(run(server.judge(batch=True, price={"input": 2, "output": 10})))
        assert len(server.batches.by_id["batch_0"].results) == 2
    assert "budget" in answers[-1].reason
    assert 0.06 < sum(call.usd for call in store.read(Call)) <= 0.08


def test_new_work_waits_for_the_money_that_an_earlier_batch_frees(store):
    async def run(config, questions, until=None):
        ledger = Ledger(0.04, store)
        async with open_judge(config, None, store, ledger) as judge:
            asking = asyncio.create_task(ask_in_looks(judge, questions))
            while not (until or asking.done)():
                await asyncio.sleep(0.02)
        await ledger.close()
        return await asking

    with Server(batch_polls=math.inf) as server:
        config = server.judge(batch=True, price={"input": 2, "output": 9})
        asyncio.run(run(config, pairs(20), until=lambda: store.read(BatchMember)))
        assert unsettled_usd(store)["openai"] > 0.03
        server.batch_polls = server.batches.by_id["batch_0"].polls + 8
        assert verdicts(asyncio.run(run(config, pairs(25)))) == longer(pairs(25))


def test_a_provider_without_batches_is_refused():
    with pytest.raises(QuorumError, match="batch"):
        ask(Server(port=9).judge("local", batch=True), pairs(1))


def test_after_a_full_queue_less_is_submitted_at_a_time(store):
    with Server(batch_queue=3000, batch_polls=1) as server:
        assert verdicts(ask(server.judge(batch=True), pairs(200), store)) == longer(pairs(200))
        refused = [b.tokens for b in server.batches.by_id.values() if b.fault]
    assert server.counters["openai"]["items"] == 200
    assert refused[0] > 2 * 3000 and max(refused[1:]) <= refused[0] / 2
    assert len(refused) < 8
    assert unsettled_usd(store) == {}


def test_a_queue_that_stays_full_stops_the_judge(store, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_FULL_QUEUES", 3)
    with Server(batch_queue=0) as server:
        assert "stays full" in ask(server.judge(batch=True), pairs(20), store)[0].reason


@pytest.mark.parametrize("fault", ["unreadable", "no_schema"])
def test_a_schema_that_spoils_a_whole_batch_is_left_out(fault, store):
    with Server(faults=[Inject(fault, when=lambda call: call.schema)]) as server:
        answers = ask(server.judge("gemini", batch=True), pairs(40), store)
    assert verdicts(answers) == longer(pairs(40))
    assert sum(bool(call.schema) for call in server.calls()) == 2


@pytest.mark.parametrize("batch", [True, False])
def test_an_unknown_error_costs_one_item_also_when_nothing_else_is_left_to_ask(batch, store):
    poison = Inject("unknown_error", when=lambda call: "source 3." in call.prompt)
    expected = [*longer(pairs(3)), "rejected", *longer(pairs(8))[4:]]
    with Server(faults=[poison]) as server:
        for _ in range(2):
            assert verdicts(ask(server.judge(batch=batch), pairs(8), store)) == expected


def test_batches_of_which_every_request_is_rejected_stop_the_judge(store):
    with Server(faults=[Inject("unknown_error")]) as server:
        answers = ask(server.judge(batch=True), pairs(40), store)
    assert set(verdicts(answers)) == {"stopped"}
    assert "new rule" in answers[0].reason
