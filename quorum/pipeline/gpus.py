"""How many GPUs a run will ask for, worked out without a cluster."""

from collections import defaultdict
from typing import Any

from quorum.config.model import judge_model
from quorum.core.wording import counted
from quorum.execution.capacity import Capacity, for_cluster, replicas_for
from quorum.generation.requests import ModelWork
from quorum.pipeline.prepare import Prepared

_ANY_CLUSTER = Capacity([], is_open=True)


def gpus_asked(prepared: Prepared, judges_at_work: set[str]) -> list[dict[str, Any]]:
    """For each engine that loads on GPUs: its models, one replica's GPUs, and the most replicas."""
    if prepared.executor == "local":
        return []
    by_engine: dict[str, list[ModelWork]] = defaultdict(list)
    for work in prepared.outputs.work():
        if not work.model.endpoint:
            model = for_cluster(work.model, _ANY_CLUSTER)
            by_engine[model.engine_key].append(ModelWork(model, work.requests))
    rows = []
    for group in by_engine.values():
        model, n_requests = group[0].model, sum(len(work.requests) for work in group)
        rows.append(([w.model.name for w in group], model.gpus, replicas_for(model, n_requests)))
    for judge in prepared.judges:
        if judge.engine_model and judge.name in judges_at_work:
            model = for_cluster(judge_model(judge), _ANY_CLUSTER)
            rows.append(([judge.name], model.gpus, model.max_replicas))
    return [{"models": names, "gpus": gpus, "replicas": n} for names, gpus, n in rows if gpus]


def gpus_in_words(rows: list[dict[str, Any]]) -> str:
    most, largest = sum(r["gpus"] * r["replicas"] for r in rows), max(r["gpus"] for r in rows)
    each = "; ".join(f"{', '.join(r['models'])}: {r['gpus'] * r['replicas']}" for r in rows)
    turns = f" With fewer the models take turns, and {largest} on one node will do."
    return f"The run asks for up to {counted(most, 'GPU')} ({each}).{turns * (most > largest)}"
