"""Ray may run an async actor's calls in any order, and the driver's results must not show it."""

import time

from quorum.execution.local_executor import LocalActor
from tests.support.engines import write_sources


def test_outputs_that_reach_the_driver_out_of_order_are_all_judged(
    tmp_path, server, evaluate, monkeypatch
):
    call, held = LocalActor.call, []

    def latest_first(actor, method, *arguments):
        if method != "offer":
            return call(actor, method, *arguments)
        held.append(arguments)
        if sum(offer.is_last for *_, offers in held for offer in offers) == 2:
            for each in reversed(held):
                call(actor, method, *each).result()
                time.sleep(0.01)
        return None

    monkeypatch.setattr(LocalActor, "call", latest_first)
    server.chat, server.latency = lambda call: f"{call.prompt} {call.model}", 0.02
    served = "provider: openai, concurrency: 1"
    models = [f"model.{name}.endpoint={{model: {name}, {served}}}" for name in ("ours", "base")]
    data = write_sources(tmp_path / "data.jsonl", 20, ("german",))
    report = evaluate(data, *models, "models=[ours]", "anchor=base", "judges=[openai]", "stop=all")
    assert len(held) > 2
    assert report["complete"] and report["comparisons"][0]["n_sampled"] == 20
