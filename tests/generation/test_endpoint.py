import asyncio

from quorum.config.model import ModelConfig
from quorum.generation.backlog import Backlog
from quorum.generation.endpoint import generate_hosted
from quorum.generation.requests import ModelFailure, ModelWork, request_for
from quorum.llm.budget import Ledger
from quorum.records.calls import Call
from quorum.records.outputs import Generation, NoOutput
from quorum.store import Store
from tests.support.engines import item, task, work_for
from tests.support.server import Inject, Server


def hosted(server, provider="local", model="served", **settings):
    endpoint = {"provider": provider, "model": model, "base_url": server.base_url(provider)}
    return ModelConfig(name="hosted", endpoint=endpoint | settings)


def collect(work, store=None, budget_usd=None, api_key=None):
    async def results():
        budget = None if budget_usd is None else Ledger(budget_usd, store)
        found = []
        await generate_hosted(Backlog.of(work), api_key, store, budget, found.append)
        if budget:
            await budget.close()
        return found

    return asyncio.run(results())


def run_store(tmp_path):
    return Store.open(str(tmp_path), create=True).for_run("r")


def test_every_request_is_answered_once_through_passing_faults(tmp_path):
    store = run_store(tmp_path)
    with Server(
        faults=[
            Inject(("server_error", "rate_limit", "drop"), after=4, times=2),
            Inject("broke_off", times=1),
        ]
    ) as server:
        work = work_for(hosted(server), 12)
        results = collect(work, store)
    assert sorted((each.key, each.text) for each in results) == sorted(
        (each.key, f"Reply to: {each.item.source}") for each in work.requests
    )
    assert [call.provider for call in store.read(Call)] == ["hosted"] * 15
    assert {call.body["temperature"] for call in server.calls()} == {0}


def test_truncation_is_a_result_and_the_servers_context_limit_is_none():
    faults = [
        Inject("truncated", when=lambda call: call.prompt.endswith("1")),
        Inject("too_long", when=lambda call: call.prompt.endswith("2")),
    ]
    with Server(faults=faults) as server:
        work = work_for(hosted(server), 3)
        by_key = {each.key: each for each in collect(work)}
    whole, cut, too_long = (by_key[each.key] for each in work.requests)
    assert whole.finish_reason == "stop"
    assert cut.finish_reason == "length" and cut.text
    assert too_long == NoOutput(work.requests[2].key, "hosted", "too_long")


def test_an_outage_is_a_failure_and_never_an_output():
    with Server(faults=[Inject("no_credit", after=3)]) as server:
        *outputs, failure = collect(work_for(hosted(server, concurrency=1)))
    assert [type(each) for each in outputs] == [Generation] * 3
    assert isinstance(failure, ModelFailure) and failure.model == "hosted"


def test_a_prompt_that_draws_an_unknown_error_holds_up_no_other():
    with Server(faults=[Inject("unknown_error", when=lambda c: c.prompt.endswith("0"))]) as server:
        results = collect(work_for(hosted(server), 6))
    assert sorted(type(each).__name__ for each in results) == ["Generation"] * 5 + ["NoOutput"]


def test_the_budget_is_never_exceeded(tmp_path):
    store = run_store(tmp_path)
    with Server() as server:
        work = work_for(hosted(server, price={"input": 0, "output": 1000}), 50)
        *outputs, failure = collect(work, store, budget_usd=0.6)
    assert 0 < len(outputs) == len(server.calls()) < 50
    assert sum(call.usd for call in store.read(Call)) <= 0.6
    assert "budget" in failure.reason


def test_a_dialogue_is_sent_turn_by_turn_with_its_seed():
    with Server() as server:
        model = hosted(server)
        request = request_for(model, task(temperature=0.7), item("", turns=["a", "b"]), 0, 0)
        [generation] = collect(ModelWork(model, [request]))
    first, second = server.calls()
    assert second.messages == [("user", "a"), ("assistant", "Reply to: a"), ("user", "b")]
    assert first.body["temperature"] == 0.7 and first.body["seed"] != second.body["seed"]
    assert generation.replies == ["Reply to: a", "Reply to: b"]


def test_a_model_that_refuses_a_temperature_is_sent_none():
    with Server() as server:
        collect(work_for(hosted(server, "openai", "gpt-6.1-terra"), 1), api_key="key")
        collect(work_for(hosted(server, "openai", "some/open-model"), 1), api_key="key")
    assert [call.body.get("temperature") for call in server.calls()] == [None, 0]


def test_closing_early_stops_the_calls_and_records_those_in_flight(tmp_path):
    store = run_store(tmp_path)

    async def first_only(work):
        results = asyncio.Queue()
        calling = generate_hosted(Backlog.of(work), None, store, None, results.put_nowait)
        running = asyncio.create_task(calling)
        await results.get()
        running.cancel()
        await asyncio.wait([running])

    with Server(latency=0.05) as server:
        asyncio.run(first_only(work_for(hosted(server, concurrency=2), 100)))
    assert len(server.calls()) <= len(store.read(Call)) < 10
