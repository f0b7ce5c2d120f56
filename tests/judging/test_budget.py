import asyncio
import random

import pytest

from quorum.core.errors import QuorumError
from quorum.judging.estimate import estimate
from quorum.judging.judge import open_judge
from quorum.llm.budget import Ledger, unsettled_usd
from quorum.llm.metering import Meter
from quorum.llm.prices import require_prices
from quorum.llm.providers.base import Fault, Reply, Request, Usage
from quorum.records.calls import Call, Hold
from quorum.records.judgments import Stopped
from quorum.store import Store
from tests.support.judging import Simulated, ask_in_looks, in_virtual_time, longer, pairs, verdicts
from tests.support.server import USAGES, Inject, Server

PRICE = {"input": 2, "output": 10}


@pytest.fixture
def store(tmp_path):
    return Store.open(str(tmp_path), create=True).for_run("run")


def hold(key, usd, owner="owner"):
    return Hold(key=key, provider="judge", owner=owner, usd=usd)


def billed(calls):
    return sum(2 * call.input_tokens + 10 * call.output_tokens for call in calls) / 1e6


def spend(config, store, limit, questions):
    async def run():
        ledger = Ledger(limit, store)
        async with open_judge(config, None, store, ledger) as judge:
            answers = await ask_in_looks(judge, questions)
        await ledger.close()
        return answers

    return asyncio.run(run())


@pytest.mark.parametrize("limit", [0.1, 0.3, 2])
def test_spending_comes_near_the_cap_and_never_passes_it(limit):
    provider = Simulated()

    async def run():
        async with provider.judge(Ledger(limit, None), price=PRICE) as judge:
            return await ask_in_looks(judge, pairs(4000))

    answers = provider.run(run())
    assert limit - 0.035 < billed(sent.result.usage for sent in provider.log) <= limit
    assert "higher budget_usd" in answers[-1].reason
    assert set(verdicts(answers)) == {"A", "B", "stopped"}


@pytest.mark.parametrize("seed", range(5))
def test_the_last_of_a_budget_goes_to_the_first_questions_however_refusals_arrive(seed):
    provider, draw = Simulated(), random.Random(seed)

    class Distant(Ledger):
        async def reserve(self, holds):
            granted = await super().reserve(holds)
            await asyncio.sleep(draw.random())
            return granted

    async def run():
        async with provider.judge(Distant(0.15, None), price=PRICE) as judge:
            return await ask_in_looks(judge, pairs(900, start=100))

    stopped = [isinstance(answer, Stopped) for answer in provider.run(run())]
    assert stopped == sorted(stopped) and 0 < sum(stopped) < 900


def test_timed_out_calls_count_at_their_worst_case():
    provider = Simulated(lambda items: Fault("timeout", "") if len(provider.log) % 2 else None)

    async def run():
        async with provider.judge(Ledger(1, None), price=PRICE, pack=1) as judge:
            await ask_in_looks(judge, pairs(400))

    provider.run(run())
    # Each may have been billed for more than 2,048 tokens of output.
    assert 25 < sum(isinstance(sent.result, Fault) for sent in provider.log) < 1 / 0.02048


def test_reservations_wait_in_order_and_fail_only_when_nothing_can_free_enough():
    async def run():
        ledger = Ledger(10, None)
        assert await ledger.reserve([hold("a", 8)]) == 1
        large = asyncio.create_task(ledger.reserve([hold("b", 6)]))
        small = asyncio.create_task(ledger.reserve([hold("c", 1), hold("d", 1), hold("e", 1)]))
        await asyncio.sleep(1)
        assert not large.done() and not small.done()
        await ledger.settle({"a": 2})
        assert (await large, await small) == (1, 2)
        assert isinstance(await ledger.reserve([hold("f", 8.5)]), Stopped)
        waiting = asyncio.create_task(ledger.reserve([hold("g", 1, "another")]))
        await asyncio.sleep(1)
        await ledger.abandon("owner")
        assert isinstance(await waiting, Stopped)

    in_virtual_time(run())


def test_a_new_ledger_counts_what_was_never_settled(store):
    async def run():
        first = Ledger(10, store)
        await first.reserve([hold("lost", 4), hold("unsent", 3), hold("answered", 3)])
        assert unsettled_usd(store) == {"judge": 10}
        await first.settle({"unsent": None})
        await first.close()
        store.write(
            [Call(key="answered", provider="judge", model="m", n_items=1, usd=1, seconds=1)]
        )
        second = Ledger(10, store)
        assert isinstance(await second.reserve([hold("large", 5.5)]), Stopped)
        assert await second.reserve([hold("small", 5)]) == 1
        await second.close()

    asyncio.run(run())
    assert unsettled_usd(store) == {"judge": 9}


def test_the_cap_holds_over_resumes_and_a_higher_one_finishes_the_work(store):
    with Server(thinking_tokens=1500) as server:
        config = server.judge(price=PRICE)
        for _ in range(2):
            assert "stopped" in verdicts(spend(config, store, 0.15, pairs(200)))
            assert 0.1 < billed(server.calls()) <= 0.15
        assert verdicts(spend(config, store, 1, pairs(200))) == longer(pairs(200))
        assert sum(len(call.items) for call in server.calls()) == 200
        assert sum(call.usd for call in store.read(Call)) == pytest.approx(billed(server.calls()))
        assert unsettled_usd(store) == {}


def test_a_hold_is_stored_before_its_call_goes_out_and_outlives_a_dropped_one(store):
    held_on_arrival = []

    def look(call):
        held_on_arrival.append(len(store.read(Hold)))
        return True

    with Server(faults=[Inject("drop", when=look, times=1)]) as server:
        config = server.judge(price=PRICE)
        spend(config, store, 1, pairs(20))
    assert held_on_arrival == [1, 2]
    assert unsettled_usd(store) == {"openai": estimate(config, pairs(20)).most_usd}


@pytest.mark.parametrize(
    ("provider", "fault"),
    [
        *(("openai", fault) for fault in (*USAGES, "no_usage", "no_stop", "cut_json")),
        *(("anthropic", fault) for fault in ("negative_usage", "null_usage", "no_stop")),
        *(("gemini", fault) for fault in ("low_usage", "absurd_usage")),
    ],
)
def test_the_bill_stays_under_the_cap_whatever_usage_is_reported(store, provider, fault):
    with Server(faults=[Inject(fault)], thinking_tokens=0 if fault == "low_usage" else 1900) as s:
        answers = spend(s.judge(provider, price=PRICE), store, 0.1, pairs(240))
    counted = sum(call.usd + call.held_usd for call in store.read(Call))
    assert 0 < billed(s.calls()) <= counted + 1e-9 <= 0.1
    assert "stopped" in verdicts(answers)
    is_junk = fault in ("absurd_usage", "infinite_usage", "text_usage", "cut_json")
    assert ("A" in verdicts(answers)) != is_junk


def test_a_batch_with_false_usage_counts_at_its_holds(store, monkeypatch):
    monkeypatch.setattr("quorum.judging.batches._QUIET_SECONDS", 0.05)
    with Server(faults=[Inject("low_usage")]) as server:
        config = server.judge(price=PRICE, batch=True)
        assert verdicts(spend(config, store, 1, pairs(20))) == longer(pairs(20))
    assert unsettled_usd(store) == {"openai": estimate(config, pairs(20)).most_usd}


@pytest.mark.parametrize(
    ("usage", "text", "stop", "believed"),
    [
        (Usage(150, 1), "Internationalisation", "done", True),
        (Usage(150, 0), "", "refused", True),
        (Usage(150, 3), "a" + " " * 900 + "b", "done", True),
        (Usage(150, 0), "Yes", "done", False),
        (Usage(150, 0), "", "truncated", False),
        (Usage(150, 20), "word " * 60, "done", False),
        (Usage(40, 5), "Yes", "done", False),
        (Usage(150, 5, cached_tokens=900), "Yes", "done", False),
        (Usage(150, 5, thinking_tokens=900), "Yes", "done", False),
    ],
)
def test_usage_is_believed_only_if_it_is_enough_for_the_texts(usage, text, stop, believed):
    meter = Meter("judge", Server(port=9).judge())
    held = meter.hold(Request(None, (("user", "word " * 120),), 1000))
    assert meter.checked(held, Reply(text, stop, usage)).usage == (usage if believed else None)


def test_holds_keep_up_with_a_server_that_goes_ever_further_past_the_cap():
    meter = Meter("judge", Server(port=9).judge(price=PRICE))
    request = Request(None, (("user", "Hello"),), 100)
    for written in (1000, 2000, 3000):
        reply = Reply("Yes", "done", Usage(10, written))
        calls = [meter.record(h, reply, 1, 0, 0) for h in [meter.hold(request) for _ in range(3)]]
        assert meter.hold(request).usd == pytest.approx(1.1 * calls[0].usd)


def test_a_budget_needs_prices():
    judge = Server(port=9).judge
    require_prices([judge(), judge("local", price=PRICE)])
    with pytest.raises(QuorumError, match=r"judge\.mine\.price\.input"):
        require_prices([judge("local", name="mine")])
