import logging
import threading
import time

import pytest

from quorum.generation.backlog import Backlog
from quorum.generation.requests import ModelFailure
from quorum.records.outputs import EngineUse, Generation
from tests.support.engines import events, generate, scripted, work_for

pytestmark = pytest.mark.usefixtures("ray_session")


def run(*work, stop=None):
    from quorum.execution.ray_executor import RayExecutor

    return generate(RayExecutor(), work, stop)


def of(kind, results, model=None):
    return [each for each in results if isinstance(each, kind) and model in (None, each.model)]


def assert_all_released():
    import ray

    deadline = time.monotonic() + 30
    while ray.available_resources().get("CPU") != 2:
        assert time.monotonic() < deadline, ray.available_resources()
        time.sleep(0.1)


@pytest.mark.slow
def test_each_request_comes_out_once_while_another_model_runs_out_of_memory(tmp_path, capfd):
    log = str(tmp_path / "log")
    sound = work_for(scripted("sound", options={"log": log}), 4, ("german", "french"))
    faulty = work_for(scripted("faulty", options={"fault": "out_of_memory", "from_call": 3}))
    impossible = work_for(scripted("impossible", gpus=64))

    results = list(run(sound, faulty, impossible))

    outputs = of(Generation, results, "sound")
    assert sorted((each.key, each.text) for each in outputs) == sorted(
        (each.key, each.item.source.upper()) for each in sound.requests
    )
    assert outputs[0].text.startswith("GERMAN") and outputs[-1].text.startswith("FRENCH")
    assert [event for _, event, _ in events(log)] == ["load"] + ["call"] * 4
    [use] = {each.key: each for each in of(EngineUse, results, "sound")}.values()
    assert (use.outputs, use.output_tokens, use.gpus) == (8, 16, 0)
    assert use.held_seconds >= use.load_seconds + use.generate_seconds > 0

    assert len(of(Generation, results, "faulty")) == 4
    failures = {each.model: each.reason for each in of(ModelFailure, results)}
    assert len(of(ModelFailure, results)) == 2
    assert "ran out of memory" in failures["faulty"] and "\n" not in failures["faulty"]
    assert "needs 64 GPU" in failures["impossible"]
    assert "execution finished" not in capfd.readouterr().err
    assert_all_released()


@pytest.mark.slow
def test_a_batch_that_finishes_just_before_an_error_is_kept(tmp_path):
    """The first two batches are sent together, so Ray Data learns how both ended at one time."""
    options = {"fault": "out_of_memory", "from_call": 2, "log": f"{tmp_path}/log"}
    results = list(run(work_for(scripted(options=options))))
    assert len(of(Generation, results)) == 2
    [failure] = of(ModelFailure, results)
    assert "ran out of memory" in failure.reason
    assert [event for _, event, _ in events(options["log"])] == ["load", "call", "call"]
    assert_all_released()


@pytest.mark.slow
def test_a_hung_engine_ends_in_an_error_with_two_finished_batches_kept():
    model = scripted(options={"fault": "hang", "from_call": 3}, batch_timeout=4)
    results = list(run(work_for(model)))
    assert len(of(Generation, results)) == 4
    [failure] = of(ModelFailure, results)
    assert "hung: no batch finished within 4 s" in failure.reason
    assert of(EngineUse, results)[-1].held_seconds > 4
    assert_all_released()


@pytest.mark.slow
def test_a_lost_worker_costs_only_its_batch(tmp_path):
    options = {"fault": "die", "from_call": 3, "once": f"{tmp_path}/once", "log": f"{tmp_path}/log"}
    work = work_for(scripted(options=options))
    results = list(run(work))
    assert sorted(each.key for each in of(Generation, results)) == sorted(
        each.key for each in work.requests
    )
    assert not of(ModelFailure, results)
    steps = [event for _, event, _ in events(options["log"])]
    assert steps.count("load") == 2 and steps.count("call") == 5 + 1
    assert len({each.key for each in of(EngineUse, results)}) == 2


@pytest.mark.slow
@pytest.mark.parametrize("from_call", [0, 1])
def test_a_worker_that_keeps_dying_fails_its_model(from_call):
    model = scripted(options={"fault": "die", "from_call": from_call})
    [failure] = of(ModelFailure, list(run(work_for(model))))
    assert "died 3 times" in failure.reason
    assert_all_released()


@pytest.mark.slow
def test_stop_ends_a_busy_model_and_starts_no_other(tmp_path):
    log, stop = str(tmp_path / "log"), threading.Event()
    busy = scripted("busy", cpus=2, options={"fault": "hang", "from_call": 2, "log": log})
    results = []
    for result in run(work_for(busy), work_for(scripted(options={"log": log})), stop=stop):
        results.append(result)
        stop.set()
    assert len(of(Generation, results)) == 2
    assert of(EngineUse, results) and not of(ModelFailure, results)
    assert {model for model, _, _ in events(log)} == {"busy"}
    assert_all_released()


@pytest.mark.slow
def test_waiting_for_a_node_is_announced_and_bounded(caplog):
    from ray.util.placement_group import placement_group, remove_placement_group

    taken = placement_group([{"CPU": 2}])
    assert taken.wait(60)
    try:
        with caplog.at_level(logging.WARNING, "quorum"):
            [failure] = run(work_for(scripted(node_timeout=4)))
    finally:
        remove_placement_group(taken)
    assert "No node with 1 CPU came free within 4 s" in failure.reason
    assert "scripted is waiting for a node with 1 CPU" in caplog.text
    assert_all_released()


@pytest.mark.slow
def test_a_judge_stays_loaded_and_its_lost_replica_is_replaced(tmp_path):
    options = {"fault": "die", "from_call": 2, "once": f"{tmp_path}/once", "log": f"{tmp_path}/log"}
    judge = Backlog(scripted(options=options))
    judge.is_judge, requests, found = True, work_for(judge.model, 8).requests, []
    judge.add(requests[:6])
    for result in run(judge):
        found += of(Generation, [result])
        if len(found) == 6:
            judge.add(requests[6:])
            judge.close()
    assert sorted(each.key for each in found) == sorted(each.key for each in requests)
    assert [event for _, event, _ in events(options["log"])].count("load") == 2
    assert_all_released()
