"""Planning one stratum: what a job's settings come to in one language of its data."""

from collections.abc import Sequence
from itertools import combinations

from quorum.config.judge import DEFAULT_PROTOCOL, JudgeConfig
from quorum.config.kinds import MetricName, TaskKind
from quorum.config.model import ModelConfig
from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.config.stop import StopConfig
from quorum.core.errors import QuorumError, suggestion, unknown
from quorum.core.languages import spellings
from quorum.core.resources import shipped
from quorum.core.wording import listed
from quorum.datasets.load import Dataset
from quorum.datasets.prompts import checks_for, rubric_for
from quorum.evaluators.checks.glossary import for_items
from quorum.evaluators.registry import evaluator_for, resolved
from quorum.generation.requests import task_for
from quorum.io.tables import fold
from quorum.pipeline import references
from quorum.records.outputs import Item
from quorum.stopping.registry import rule_of, stop_settings
from quorum.tables.stratum import StratumId

MAX_SLICES = 100
_JOINED = {"models", "judges", "anchors", "stages", "pairs", "metrics", "reference_models"}


class UnjudgeableError(Exception):
    """Some item of a language lacks what its judges need."""


def stratum_of(key: StratumId, job: RunConfig, dataset: Dataset, items: Sequence[Item]) -> Stratum:
    task, language = key
    kind = job.task.traits
    if dataset.outputs:
        models, anchors = _systems(job, dataset, language), job.anchors
    else:
        models = _candidates(job)
        anchors = job.default_anchors if job.model_names is None else job.anchors
    anchors = tuple(anchor for anchor in anchors if anchor in models)
    stop = _stop(job, task, language)
    rule_of(stop).check_run(job, anchors)
    all_pairs = job.pairs == "all" or (job.pairs is None and rule_of(stop).samples_all_pairs)
    blocks = any(check.blocking for item in items for check in checks_for(job.task, item))
    # In other tasks, a model that is always right gives the references too.
    may_be_references = models if kind.translates else ()
    return Stratum(
        task=task,
        language=language,
        definition=job.task.model_copy(update={"checks": for_items(job.task.checks, items)}),
        dataset=job.dataset,
        models=models,
        anchors=anchors,
        pairs=_pairs(list(models), anchors, all_pairs),
        judges=judges_for(job, items, kind),
        reference_models=references.among(may_be_references, dataset, language),
        metrics=metrics_for(job, items, kind),
        stop=stop,
        stages=job.stages,
        # A gate needs every output, as a rare fault would not show before the judge has stopped.
        generate="all" if dataset.outputs or blocks or rule_of(stop).tests_margin else job.generate,
        checks_all=(blocks or bool(stop.harm)) and bool(dataset.outputs),
        orders=job.orders,
        panel=job.panel,
        seed=job.seed,
        samples=job.samples if can_sample(job, dataset) else 1,
        pointwise_items=job.pointwise_items,
        slices=_slices(job, dataset, items),
        weight=next((job.weights[key] for key in spellings(language) if key in job.weights), 1),
        context=job.context,
        n_items=len(items),
    )


def _slices(job: RunConfig, dataset: Dataset, items: Sequence[Item]) -> tuple[str, ...]:
    """The columns to slice these items by, as the data spells them."""
    if job.slices is None:
        domains = {item.metadata.get("domain") for item in items} - {None}
        return ("domain",) if 0 < len(domains) <= MAX_SLICES else ()
    known = {
        fold(name): name
        for name in {key for some in dataset.items.values() for i in some for key in i.metadata}
    }
    for name in job.slices:
        if fold(name) not in known:
            has = f"Its metadata columns are {listed(sorted(known.values()))}." if known else ""
            raise QuorumError(
                f"`slices` names {name!r}, which is no metadata column of the data. {has}".strip()
            )
    columns = tuple(dict.fromkeys(known[fold(name)] for name in job.slices))
    for column in columns:
        if (n := len({item.metadata.get(column) for item in items} - {None})) > MAX_SLICES:
            raise QuorumError(
                f"`slices` names {column!r}, which has {n:,} values, and the limit is "
                f"{MAX_SLICES}. Add a column that groups them."
            )
    return columns


def metrics_for(job: RunConfig, items: Sequence[Item], kind: TaskKind) -> tuple[MetricName, ...]:
    if not any(reference.strip() for item in items for reference in item.references):
        return ()
    return kind.metrics if job.metrics is None else job.metrics


def can_sample(job: RunConfig, dataset: Dataset) -> bool:
    tasks = (task_for(model, job.task) for model in job.models.values())
    return not dataset.outputs and any(task.sampling.temperature for task in tasks)


def absent_systems(job: RunConfig, dataset: Dataset, language: str) -> str | None:
    """The named systems, where the file has no output of any of them in this language."""
    if not dataset.outputs:
        return None
    if job.vary:
        raise QuorumError(
            "`vary` generates outputs, and the data has its own. Add dataset.systems=[]."
        )
    for name in (*(job.model_names or ()), *job.anchors):
        if name not in dataset.outputs:
            raise unknown("system in the data set:", name, dataset.outputs)
    for names in (job.anchors, job.model_names):
        if names and not {*names} & {*dataset.systems(language)}:
            return " or ".join(names)
    return None


def _systems(job: RunConfig, dataset: Dataset, language: str) -> dict[str, ModelConfig]:
    present = dataset.systems(language)
    names = [*(job.model_names or present), *job.anchors]
    return {name: ModelConfig(name=name, engine="provided") for name in names if name in present}


def _candidates(job: RunConfig) -> dict[str, ModelConfig]:
    for name in (*(job.model_names or ()), *job.anchors):
        if name not in job.models:
            raise QuorumError(
                f"Unknown model {name!r}. {suggestion(name, shipped('model'))} "
                "A hub id, a checkpoint folder or a model's YAML file works too."
            )
    if not job.models:
        raise QuorumError("`models` is empty. Name one, as in models=[t5-small].")
    return job.models


def _pairs(
    models: Sequence[str], anchors: Sequence[str], every: bool
) -> tuple[tuple[str, str], ...]:
    challengers = [model for model in models if model not in anchors]
    if every or not anchors or not challengers:
        return tuple(combinations([*challengers, *anchors], 2))
    return tuple((model, anchor) for model in challengers for anchor in anchors)


def _stop(job: RunConfig, task: str, language: str) -> StopConfig:
    settings = job.stop.model_dump()
    for entry in job.stratum_stops:
        is_task = not entry.tasks or {task, job.task.name} & {*entry.tasks}
        if is_task and (not entry.languages or {*spellings(language)} & {*entry.languages}):
            if entry.settings.get("rule", settings["rule"]) != settings["rule"]:
                settings.pop("harm", None)
            settings |= entry.settings
    return stop_settings(settings)


def judges_for(job: RunConfig, items: Sequence[Item], kind: TaskKind) -> dict[str, JudgeConfig]:
    """The default judge, chrF, steps aside where it does not fit. A named one is an error there."""
    task = job.task
    rubrics = [rubric_for(task, item) for item in items]
    unjudgeable = next((i for i, rubric in zip(items, rubrics, strict=True) if not rubric), None)
    referenced = [item.reference is not None for item in items]
    lacks_references = not task.traits.translates and not all(referenced)
    if job.judge_names is None and (unjudgeable or lacks_references or not kind.translates):
        return {}
    # A rubric with criteria implies protocol=grade.
    is_graded = any(rubric and rubric.is_graded for rubric in rubrics)
    implied = {"protocol": "grade"} if is_graded else {}
    judges = {
        name: resolved(j.model_copy(update=implied) if j.protocol == DEFAULT_PROTOCOL else j)
        for name, j in job.judges.items()
        if j.judges_in(items[0].direction)
    }
    for name, judge in judges.items():
        evaluator = evaluator_for(judge)
        if unjudgeable and evaluator.traits.needs_rubric:
            raise UnjudgeableError(
                f"The task {task.name} has no rubric for item {unjudgeable.item_id}, so {name} "
                "cannot judge it. Add a `rubric`, or run its checks alone with judges=[]."
            )
        # An item that alone lacks its reference is missing for this judge.
        if evaluator.traits.needs_reference and not any(referenced):
            raise UnjudgeableError(
                f"{name} needs a reference, and no {items[0].direction} item has one. "
                "Add references, or name a judge that needs none, as in judges=[anthropic]."
            )
    return judges


def joined(earlier: Stratum, later: Stratum) -> Stratum:
    """Two jobs of a sweep over models or judges are one stratum with all of them."""
    shared = [name for name in earlier.judges if name in later.judges]
    unequal = [
        *(key for key, value in earlier if key not in _JOINED and value != getattr(later, key)),
        *(f"judge.{name}" for name in shared if earlier.judges[name] != later.judges[name]),
    ]
    if unequal:
        raise QuorumError(
            f"The task {later.task} is listed twice, with another {unequal[0]}. Sweep that with "
            "--multirun, or give one of the two a task file with another name."
        )
    known = {frozenset(pair) for pair in earlier.pairs}
    return earlier.model_copy(
        update={
            "models": earlier.models | later.models,
            "judges": earlier.judges | later.judges,
            "anchors": tuple(dict.fromkeys((*earlier.anchors, *later.anchors))),
            "stages": tuple(dict.fromkeys((*earlier.stages, *later.stages))),
            "reference_models": tuple(
                dict.fromkeys((*earlier.reference_models, *later.reference_models))
            ),
            "metrics": tuple(dict.fromkeys((*earlier.metrics, *later.metrics))),
            "pairs": (*earlier.pairs, *(p for p in later.pairs if frozenset(p) not in known)),
        }
    )
