"""`quorum doctor`: whether a run could start here. It makes no paid call and loads no model."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from quorum.compose import compose, load_judge
from quorum.config.judge import Endpoint
from quorum.config.model import ModelConfig
from quorum.core.errors import QuorumError
from quorum.core.languages import split_direction
from quorum.core.wording import counted
from quorum.execution.capacity import for_cluster, in_words, needs_of
from quorum.execution.cluster import ray_cluster
from quorum.execution.executors import choose_executor
from quorum.generation.language_tokens import check_languages, with_language_tokens
from quorum.generation.weights import check_runnable, resolve
from quorum.llm.destination import destination
from quorum.llm.providers.registry import PROVIDERS, api_key_for, registration, with_environment
from quorum.pipeline.preflight import check_location, engine_models
from quorum.pipeline.workload import Workload, load_workload
from quorum.reporting.terminal import say
from quorum.store import Store

_API_JUDGES = ("anthropic", "gemini", "openai")
_STYLES = {"ok": "", "note": "dim", "FAIL": "red"}


class Diagnosis(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str


def print_diagnoses(findings: Iterable[Diagnosis]) -> bool:
    """Prints each as it comes, and says whether all is well."""
    is_well = True
    for verdict, subject, detail in findings:
        first, *rest = detail.rstrip().split("\n")
        say(f"{verdict:<4}  {subject}: {first}", _STYLES[verdict])
        for line in rest:
            say(f"      {line}")
        is_well &= verdict != "FAIL"
    return is_well


def examine(arguments: Sequence[str]) -> Iterator[Diagnosis]:
    jobs = compose(arguments)
    judges = {name: judge for job in jobs for name, judge in job.judges.items()}
    for name in dict.fromkeys([*judges, *_API_JUDGES]):
        judge = judges.get(name) or load_judge(name)
        if judge.engine_model:
            detail = f"{judge.model} is loaded by the job; texts stay on its machines"
            yield Diagnosis("ok", f"judge {name}", detail)
        elif judge.provider in PROVIDERS:
            finding = _tried(f"judge {name}", partial(_key, judge))
            is_optional = finding.verdict == "FAIL" and name not in judges
            yield finding._replace(verdict="note") if is_optional else finding
    yield _tried("store", partial(_store, jobs[0].store))

    models = {name: model for job in jobs for name, model in job.models.items()}
    directions: set[tuple[str, str]] = set()
    try:
        workload = load_workload(jobs)
    except QuorumError as error:
        yield Diagnosis("FAIL", "data", str(error))
    else:
        yield _data(workload)
        translated = (k for k, s in workload.strata.items() if s.definition.traits.translates)
        directions = {split_direction(language) for _, language in translated}
        if all(dataset.outputs for dataset in workload.datasets.values()):
            models = {}
    models |= {model.name: model for model in engine_models(judges.values())}
    in_process = choose_executor(jobs[0].executor, models.values()) == "local"
    usable = []
    for model in models.values():
        finding = _tried(f"model {model.name}", partial(_model, model, in_process, directions))
        yield finding
        if finding.verdict == "ok" and not model.endpoint:
            usable.append(model)
    if in_process:
        yield Diagnosis("ok", "executor", "local: the run stays in this process, without Ray")
        return
    try:
        with ray_cluster():
            yield from _cluster(usable)
    except QuorumError as error:
        yield Diagnosis("FAIL", "cluster", str(error))


def _tried(subject: str, check: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis("ok", subject, check())
    except QuorumError as error:
        return Diagnosis("FAIL", subject, str(error))


def _key(endpoint: Endpoint) -> str:
    endpoint = with_environment(endpoint)
    has_key, cloud = api_key_for(endpoint), registration(endpoint.provider).cloud
    without_key = cloud.credentials(endpoint) if cloud and not has_key else "no key is sent"
    key = f"{endpoint.api_key_env} is set" if has_key else without_key
    return f"{endpoint.model} at {endpoint.base_url}; {key}; texts {destination(endpoint)}"


def _store(location: str) -> str:
    check_location(location)
    store = Store(location)
    state = f"holds {counted(len(store.run_ids()), 'run')}" if store.exists() else "is new"
    store.check_writable()
    return f"{location} {state}, and can be written to"


def _data(workload: Workload) -> Diagnosis:
    if workload.unloaded:
        return Diagnosis("FAIL", "data", next(iter(workload.unloaded.values())))
    items = counted(sum(stratum.n_items for stratum in workload.strata.values()), "item")
    languages = counted(len({language for _, language in workload.strata}), "language")
    return Diagnosis("ok", "data", f"{items} in {languages}")


def _model(model: ModelConfig, in_process: bool, directions: Iterable[tuple[str, str]]) -> str:
    if model.endpoint:
        return _key(model.endpoint)
    model = with_language_tokens(resolve(model))
    check_runnable(model, in_process)
    if not model.has_language_tokens:
        return f"{model.path} at {model.weights}"
    check_languages(model, directions)
    return f"{model.path} at {model.weights}, with {model.language_tokens} language tokens"


def _cluster(models: Sequence[ModelConfig]) -> Iterator[Diagnosis]:
    import ray

    from quorum.execution.ray_internals import cluster_capacity

    total, capacity = ray.cluster_resources(), cluster_capacity()
    where = os.environ.get("RAY_ADDRESS", "a private one on this machine")
    scaling = ", and it autoscales" if capacity.autoscales else ""
    yield Diagnosis("ok", "cluster", f"{where}, with {total.get('CPU', 0):g} CPUs{scaling}")
    gpus, most = total.get("GPU", 0), capacity.most("GPU")
    yield Diagnosis(
        "ok" if most else "note", "GPUs", f"{gpus:g} now, and at most {most:g} on a node"
    )

    def fit(model: ModelConfig) -> str:
        placed = for_cluster(model, capacity)
        return f"{placed.engine} with {in_words(needs_of(placed))}"

    for model in models:
        yield _tried(f"room for {model.name}", partial(fit, model))
