"""Who is loaded when, and what ends a turn."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from quorum.execution import scheduler
from quorum.execution.base import ActorDiedError
from quorum.execution.capacity import Capacity, replicas_for
from quorum.execution.columns import request_columns, requests_in
from quorum.execution.local_executor import LocalExecutor
from quorum.execution.replica import ReplicaStatus
from quorum.execution.replica_pool import ReplicaPool
from quorum.execution.watchdog import Watchdog
from quorum.generation.backlog import Backlog
from quorum.generation.requests import ModelFailure
from quorum.records.outputs import EngineUse, Generation
from tests.support.commands import wait_until
from tests.support.engines import Scripted, counted_events, generate, item, scripted, work_for


class OneNode(LocalExecutor):
    """Like KubeRay with a single GPU: anything seems to fit, and one model gets a node."""

    def __init__(self):
        super().__init__()
        self.capacity, self.holder = Capacity([], is_open=True), None

    def pool(self, *arguments):
        return Pending(self, lambda: LocalExecutor.pool(self, *arguments))


class Pending:
    def __init__(self, executor, start):
        self.executor, self.start, self.pool, self.requests = executor, start, None, []

    def advance(self, requests):
        self.requests += requests
        if self.executor.holder is None:
            self.executor.holder, self.pool = self, self.start()
        if self.pool:
            self.pool.advance(self.requests)
            self.requests = []

    def close(self, drain):
        if self.pool:
            self.pool.close(drain)
            self.executor.holder = None


class Staying(Backlog):
    is_judge = True


class SlowLoad(Scripted):
    """Like weights that come from a slow disk."""

    def __init__(self, model):
        self.weights, end = [], time.monotonic() + 1.5 * model.load_timeout
        while time.monotonic() < end:
            self.weights.append(b"w" * 3_000_000)
            time.sleep(0.05)
        super().__init__(model)


@pytest.fixture
def start():
    """Schedules in the background. Gives the list that the events go to."""
    stop, found = threading.Event(), []

    def start(backlogs, executor) -> tuple[list, Future]:
        def run():
            for event in scheduler.schedule(backlogs, executor, stop):
                found.append(event)

        return found, threads.submit(run)

    with ThreadPoolExecutor() as threads:
        yield start
        stop.set()


def run(*work):
    return list(generate(LocalExecutor(), work))


def first_look(model, kind=Backlog):
    """A backlog with 2 of 8 requests due and 4 foreseen, and the last 2."""
    backlog, requests = kind(model), work_for(model, 8).requests
    backlog.add(requests[:2], {"german": requests[2:6]})
    return backlog, requests[6:]


def outputs(found):
    return sum(isinstance(event, Generation) for event in found)


def unloads(found):
    return sum(isinstance(event, EngineUse) for event in found)


def test_a_candidate_generates_what_is_foreseen_and_leaves_until_more_is_due(tmp_path, start):
    log = str(tmp_path / "log")
    backlog, rest = first_look(scripted(options={"log": log}))
    found, ended = start([backlog], LocalExecutor())
    wait_until(lambda: unloads(found), 30)
    assert outputs(found) == 6
    backlog.add(rest)
    backlog.close()
    ended.result(30)
    assert outputs(found) == 8
    assert counted_events(log, "load") == {"scripted": 2}


def test_models_with_one_engine_load_it_once_and_keep_their_names(tmp_path):
    log = str(tmp_path / "log")
    found = run(
        *(work_for(scripted(name, options={"log": log}), n) for name, n in [("a", 2), ("b", 3)])
    )
    assert sorted(event.model for event in found if isinstance(event, Generation)) == [*"aabbb"]
    assert counted_events(log, "load") == {"a": 1}


def test_a_judge_is_unloaded_after_its_idle_timeout(start):
    judge, _ = first_look(scripted(idle_timeout=0.3), Staying)
    found, _ = start([judge], LocalExecutor())
    wait_until(lambda: unloads(found), 30)
    assert found[-1].held_seconds >= 0.3


def test_an_idle_judge_makes_way_for_a_model_without_a_node(start, monkeypatch):
    monkeypatch.setattr(scheduler, "_PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(scheduler, "_PAUSE_SECONDS", 0.1)
    (judge, _), late = first_look(scripted("judge"), Staying), Backlog(scripted("late"))
    found, _ = start([judge, late], OneNode())
    wait_until(lambda: outputs(found) == 6, 30)
    late.add(work_for(late.model, 2).requests)
    wait_until(lambda: outputs(found) == 8, 30)
    assert next(event.model for event in found if isinstance(event, EngineUse)) == "judge"


def test_a_backlog_says_what_it_waits_for(start):
    hung = scripted("hung", options={"fault": "hang"})
    (first, _), (second, _) = first_look(hung), first_look(scripted())
    start([first, second], OneNode())
    waits = "its weights to load", "a node with 1 CPU"
    wait_until(lambda: (first.waiting_for, second.waiting_for) == waits, 30)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"options": {"fault": "hang"}, "load_timeout": 0.4}, "load made no progress for 0.4 s"),
        ({"options": {"fault": "out_of_memory"}}, "ran out of memory"),
        ({"engine": "tests.support.absent:Engine"}, "No module named 'tests.support.absent'"),
    ],
)
def test_a_model_that_never_loads_fails_with_the_cause(settings, cause):
    [failure] = (e for e in run(work_for(scripted(**settings))) if isinstance(e, ModelFailure))
    assert cause in failure.reason


def test_a_load_that_makes_progress_may_outlast_its_timeout():
    found = run(work_for(scripted(engine=f"{__name__}:SlowLoad", load_timeout=1)))
    assert outputs(found) == 10 and found[-1].load_seconds > 1


def test_a_spare_that_is_stuck_or_lost_does_not_fail_a_model_that_works():
    watchdog = Watchdog(scripted(max_replicas=3, load_timeout=10, batch_timeout=10), 0)
    working = ReplicaStatus("working", "a", load_seconds=1, running_batches=1)
    watchdog.record(replace(working, key="lost", node_id="b"), 0)
    watchdog.record(ReplicaStatus("stuck", "c", stalled_seconds=99), 100)
    assert "no progress" in watchdog.problem(100)
    watchdog.record(working, 100)
    assert watchdog.problem(100) is None


class Handle:
    at_once = 1

    def __init__(self):
        self.ready, self.calls = Future(), []

    def answer(self, requests):
        self.calls.append((requests, future := Future()))
        return future

    def kill(self):
        pass


def test_a_pool_grows_once_it_is_behind_and_gives_a_lost_replicas_batches_to_the_other(monkeypatch):
    handles, clock = [], [0]
    monkeypatch.setattr(
        "quorum.execution.replica_pool.time", SimpleNamespace(monotonic=lambda: clock[0])
    )

    def add():
        handles.append(Handle())
        return handles[-1]

    def at(seconds, requests=()):
        clock[0] = seconds
        pool.advance(requests)

    pool = ReplicaPool(scripted(batch_size=1, max_replicas=2), add, lambda message: None)
    at(100, "abcd")
    handles[0].ready.set_result(None)
    at(199)
    assert len(handles) == 1
    at(201)
    first, second = handles
    second.ready.set_result(None)
    at(300)
    for _, call in first.calls:
        call.set_exception(ActorDiedError())
    for batch, call in second.calls:
        call.set_result(batch)
    at(301)
    assert sorted(request for batch, _ in second.calls for request in batch) == [*"abcd"]


def test_a_few_thousand_outputs_are_not_worth_a_second_gpu():
    model = scripted(batch_size=256, max_replicas=2)
    assert [replicas_for(model, n) for n in (26 * 150, 26 * 1000, 10**6)] == [1, 2, 2]


def test_requests_are_the_same_after_their_columns():
    plain = work_for(scripted(), 1).requests[0]
    rich = replace(
        plain,
        item=item("Grüezi", turns=["Grüezi", "Und dann?"]),
        system="Be brief.",
        seed=7,
        direction=("english", "german"),
        history=(("user", "a"), ("assistant", "b")),
    )
    table = request_columns([plain, rich])
    assert table["system"].to_pylist() == [None, "Be brief."]
    back = requests_in(table)
    assert back == [
        replace(request, item=replace(request.item, created_at=copy.item.created_at))
        for request, copy in zip([plain, rich], back, strict=True)
    ]
