"""The actors, on a real Ray cluster."""

import asyncio
import pickle

import pytest

from quorum.execution.judges import JudgeActors, KeyedJudge
from quorum.execution.ray_executor import RayExecutor
from quorum.llm.budget import unsettled_usd
from quorum.records.calls import Call
from quorum.records.judgments import Judgment
from quorum.store import Store
from tests.support.judging import ask_in_looks, longer, pairs, verdicts
from tests.support.server import KEYS, Inject, Server

pytestmark = pytest.mark.usefixtures("ray_session")


@pytest.fixture
def store(tmp_path):
    return Store.open(str(tmp_path), create=True).for_run("run")


@pytest.mark.slow
def test_providers_fail_apart_and_no_key_is_stored(store, tmp_path):
    with Server(faults=[Inject("bad_key", provider="gemini")]) as server:
        configs = [server.judge("openai"), server.judge("gemini")]
        keys = {config.fingerprint: KEYS[config.provider] for config in configs}
        pool = JudgeActors(RayExecutor(), configs, keys, store, None)
        judges = pickle.loads(pickle.dumps(pool.judges))

        async def run():
            return await asyncio.gather(*(ask_in_looks(j, pairs(100)) for j in judges.values()))

        try:
            working, failing = asyncio.run(run())
        finally:
            pool.close()
    assert verdicts(working) == longer(pairs(100))
    assert set(verdicts(failing)) == {"stopped"}
    assert [call.key for call in server.calls("gemini")] == [KEYS["gemini"]]
    assert len(store.read(Call)) == 6
    visible = repr((failing, store.read(Call), pool, KeyedJudge(configs[1], KEYS["gemini"])))
    assert KEYS["gemini"] not in visible


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["judge", "ledger"])
def test_a_killed_actor_comes_back_and_only_work_in_flight_is_repeated(victim, store):
    import ray

    with Server(latency=0.2) as server:
        if victim == "judge":
            # A kill takes effect when Ray gets to it, so two calls hold the judge until then.
            server.latency = lambda call: 60 if len(server.calls()) in (6, 7) else 0.2
        config = server.judge(concurrency=2)
        pool = JudgeActors(RayExecutor(), [config], {}, store, 5.0)
        judge = pool.judges[config.fingerprint]

        async def run():
            first = await ask_in_looks(judge, pairs(100))
            asking = asyncio.create_task(ask_in_looks(judge, pairs(400)))
            while len(server.calls()) < 7:
                await asyncio.sleep(0.01)
            actor = judge.actor if victim == "judge" else pool.budget.actor
            ray.kill(actor.handle, no_restart=False)
            return first, await asking

        try:
            first, answers = asyncio.run(run())
        finally:
            pool.close()
    assert verdicts(answers) == longer(pairs(400))
    assert answers[:100] == first
    assert len(server.calls()) <= 20 + 4 * (victim == "judge")
    stored = store.versions(Judgment, [answer.key for answer in answers])
    assert all((answer.key, answer.created_at) in stored for answer in answers)
    assert bool(unsettled_usd(store)) == (victim == "judge")
