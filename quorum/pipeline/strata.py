"""Planning a sweep as a whole: its jobs and their data become one list of strata."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations

from quorum.config.judge import DEFAULT_PROTOCOL, JudgeConfig
from quorum.config.kinds import KINDS, MetricName, TaskKind
from quorum.config.model import ModelConfig
from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.config.stop import StopConfig
from quorum.core.errors import QuorumError, suggestion, unknown
from quorum.core.grouping import grouped
from quorum.core.keys import digest
from quorum.core.languages import direction_label, spellings
from quorum.core.resources import shipped
from quorum.core.wording import listed
from quorum.datasets import legacy
from quorum.datasets.load import Dataset, load_dataset
from quorum.datasets.prompts import (
    check_metadata_slots,
    check_shown_columns,
    checks_for,
    rubric_for,
    shown_columns,
    templates_of,
    with_materials,
)
from quorum.evaluators.checks.glossary import for_items
from quorum.evaluators.corpus import language_notes
from quorum.evaluators.registry import evaluator_for, resolved
from quorum.generation.requests import task_for
from quorum.io.tables import fold
from quorum.pipeline import references
from quorum.records.outputs import Item
from quorum.tables.stratum import StratumId

MAX_SLICES = 100
_JOINED = {"models", "judges", "anchors", "stages", "pairs", "metrics", "reference_models"}


class _UnjudgeableError(Exception):
    """Some item of a language lacks what its judges need."""


@dataclass
class Workload:
    """Everything that a run is to measure."""

    strata: dict[StratumId, Stratum] = field(default_factory=dict)
    # In the run's order, as far as the run can reach.
    items: dict[StratumId, list[Item]] = field(default_factory=dict)
    # The same, with those past its reach.
    all_items: dict[StratumId, list[Item]] = field(default_factory=dict)
    datasets: dict[StratumId, Dataset] = field(default_factory=dict)
    # Why each of these could not be loaded.
    unloaded: dict[StratumId, str] = field(default_factory=dict)
    # With the models whose outputs the data lacks there.
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Those that are there because the data has them, rather than because `language` names them.
    implied: set[StratumId] = field(default_factory=set)
    # The run goes on as release 0.1.0 started it.
    legacy_reading: bool = False

    @property
    def directions(self) -> list[str]:
        """Each direction as it was understood, for the user to check."""
        labels = (
            direction_label(stratum.language, in_full=stratum.definition.traits.translates)
            for stratum in self.strata.values()
        )
        return list(dict.fromkeys(labels))


def load_workload(jobs: Sequence[RunConfig], legacy_reading: bool = False) -> Workload:
    workload = Workload(legacy_reading=legacy_reading)
    for job, dataset in zip(jobs, _datasets(jobs, legacy_reading), strict=True):
        label = job.label
        workload.notes += dataset.notes
        check_shown_columns(job.task, chain(*dataset.items.values()))
        if dataset.unread and job.model_names is None:
            raise QuorumError(
                f"{dataset.unread}. To generate instead, name the `models`, or add "
                "dataset.systems=[]."
            )
        if not dataset.outputs:
            _check_prompts(job, dataset)
        if job.samples > 1 and not _can_sample(job, dataset):
            why = "come from a file" if dataset.outputs else "are decoded greedily"
            workload.notes.append(f"{label} has one output per item, as its outputs {why}.")
        named = [name for asked in job.language or () for name in dataset.meanings[asked]]
        for language in named or [*dataset.items, *dataset.failures]:
            _add(workload, (label, language), job, dataset)
            if not named:
                workload.implied.add((label, language))
    if not workload.strata:
        raise QuorumError(next(iter(workload.unloaded.values()), None) or workload.notes[-1])
    for key, stratum in workload.strata.items():
        _show_materials(workload, key)
        workload.items[key] = workload.all_items[key][: stratum.reach]
        workload.notes += language_notes(stratum.metrics, workload.all_items[key][0].language)
        if not stratum.judges:
            left = "corpus metrics and checks" if stratum.metrics else "checks"
            is_judged = any(s.judges for s in workload.strata.values() if s.task == key[0])
            where = f"{key[0]} in {direction_label(key[1])}" if is_judged else key[0]
            workload.notes.append(f"No judge was named for {where}, so it has {left} alone.")
        elif "pairwise" in stratum.stages and not stratum.pairs:
            has_pairs = any(s.pairs for s in workload.strata.values() if s.task == key[0])
            where = f" in {direction_label(key[1])}" if has_pairs else ""
            lone = f"{key[0]} has only one model{where}, so nothing is compared."
            if stratum.stages == ("pairwise",) and not any(
                s.pairs for s in workload.strata.values()
            ):
                raise QuorumError(f"{lone} Name another in `models` or `anchor`.")
            workload.notes.append(lone)
    if any(job.metrics for job in jobs) and not any(s.metrics for s in workload.strata.values()):
        raise QuorumError("`metrics` need references, and the data has none. Add them.")
    _check_judges(jobs, list(workload.strata.values()))
    return workload


def _show_materials(workload: Workload, key: StratumId) -> None:
    """It waits for all of the stratum's models, as a model's own prompt may use a column."""
    stratum, items = workload.strata[key], workload.all_items[key]
    shown = shown_columns(stratum.definition, stratum.models.values(), items)
    if shown and workload.legacy_reading:
        workload.notes.append(
            f"This run started without showing {listed(shown)} to judges, and goes on so. "
            "Start a new run_id to show them what the models saw."
        )
    elif shown:
        workload.strata[key] = stratum.model_copy(update={"shown": shown})
        workload.all_items[key] = [with_materials(item, shown) for item in items]


def _check_judges(jobs: Sequence[RunConfig], strata: Sequence[Stratum]) -> None:
    used = grouped(((j, s) for s in strata for j in s.judges.values()), lambda pair: pair[0])
    for judge, pairs in used.items():
        evaluator_for(judge).check([stratum for _, stratum in pairs])
    protocols = {job.protocol for job in jobs} - {DEFAULT_PROTOCOL}
    if protocols and not any(evaluator_for(judge).traits.needs_provider for judge in used):
        raise QuorumError(
            f"protocol={min(protocols)} needs an LLM judge, as in judges=[anthropic]."
        )


def _check_prompts(job: RunConfig, dataset: Dataset) -> None:
    task = job.task
    if task.give_context and not job.context:
        raise QuorumError(f"The task {task.name} gives context. Say how much, as in context=2.")
    check_metadata_slots(templates_of(task, job.models.values()), chain(*dataset.items.values()))


def _add(workload: Workload, key: StratumId, job: RunConfig, dataset: Dataset) -> None:
    """A language that cannot be evaluated does not stop the rest."""
    language = key[1]
    if language in dataset.failures:
        workload.unloaded[key] = dataset.failures[language]
        return
    if lacking := _absent_systems(job, dataset, language):
        absent = f"The data has no {language} outputs of {lacking}."
        if job.language:
            workload.unloaded[key] = f"{absent} Choose another `language`, `models` or `anchor`."
        else:
            workload.notes.append(f"{absent} That language is left out.")
            workload.left_out.append((*key, lacking))
        return
    items = shuffled(dataset.items[language], job.seed)[: job.max_items]
    build = _legacy_stratum if workload.legacy_reading else _stratum
    try:
        stratum = build(key, job, dataset, items)
    except _UnjudgeableError as error:
        workload.unloaded[key] = str(error)
        return
    if job.slices is None and not stratum.slices and any("domain" in i.metadata for i in items):
        workload.notes.append(f"`domain` has over {MAX_SLICES} values, so results are not sliced.")
    workload.strata[key] = _joined(workload.strata.get(key, stratum), stratum)
    workload.all_items[key], workload.datasets[key] = items, dataset
    if job.metrics and not stratum.metrics:
        workload.notes.append(f"{key[0]} has no references in {language}, so no corpus metrics.")
    workload.notes += references.notes(stratum)
    # A model may lack just the items that it could not do.
    skipped = dataset.skipped.get(language, 0)
    if skipped > stratum.stop.max_missing * (n := skipped + len(dataset.items[language])):
        workload.left_out.append((*key, f"some model for {skipped:,} of {n:,} items"))


def shuffled(items: Iterable[Item], seed: int) -> list[Item]:
    """Ranked by a hash of the id, so neither a file's row order nor the language matters."""
    return sorted(items, key=lambda item: digest("order", seed, item.item_id))


def _datasets(jobs: Sequence[RunConfig], legacy_reading: bool) -> list[Dataset]:
    """Each job's data. Jobs that differ in language alone share one read."""

    def source(job: RunConfig) -> tuple[str, bool]:
        settings = job.model_dump_json(include={"dataset", "task", "source_language", "context"})
        return settings, job.language is None

    load = legacy.load_dataset if legacy_reading else load_dataset
    sources = [source(job) for job in jobs]
    loaded: dict[tuple[str, bool], Dataset] = {}
    for job, key in zip(jobs, sources, strict=True):
        if key not in loaded:
            alike = (other for other, its in zip(jobs, sources, strict=True) if its == key)
            names = dict.fromkeys(name for other in alike for name in other.language or ())
            loaded[key] = load(job.dataset, job.task, list(names), job.source_language, job.context)
    return [loaded[key] for key in sources]


def _stratum(key: StratumId, job: RunConfig, dataset: Dataset, items: Sequence[Item]) -> Stratum:
    task, language = key
    kind = job.task.traits
    if dataset.outputs:
        models, anchors = _systems(job, dataset, language), job.anchors
    else:
        models = _candidates(job)
        anchors = job.default_anchors if job.model_names is None else job.anchors
    anchors = tuple(anchor for anchor in anchors if anchor in models)
    stop = _stop(job, task, language)
    stop.traits.check_run(job, anchors)
    all_pairs = job.pairs == "all" or (job.pairs is None and stop.traits.samples_all_pairs)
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
        judges=_judges(job, items, kind),
        reference_models=references.among(may_be_references, dataset, language),
        metrics=_metrics(job, items, kind),
        stop=stop,
        stages=job.stages,
        # A gate needs every output, as a rare fault would not show before the judge has stopped.
        generate="all" if dataset.outputs or blocks or stop.traits.tests_margin else job.generate,
        checks_all=(blocks or bool(stop.harm)) and bool(dataset.outputs),
        orders=job.orders,
        panel=job.panel,
        seed=job.seed,
        samples=job.samples if _can_sample(job, dataset) else 1,
        pointwise_items=job.pointwise_items,
        slices=_slices(job, dataset, items),
        weight=next((job.weights[key] for key in spellings(language) if key in job.weights), 1),
        context=job.context,
        n_items=len(items),
    )


def _legacy_stratum(
    key: StratumId, job: RunConfig, dataset: Dataset, items: Sequence[Item]
) -> Stratum:
    """As release 0.1.0 planned it, which gave every task translation's metrics and judge."""
    kind = KINDS["translation"]
    return _stratum(key, job, dataset, items).model_copy(
        update={
            "judges": _judges(job, items, kind),
            "metrics": _metrics(job, items, kind),
            "reference_models": (),
            "checks_all": False,
        }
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


def _metrics(job: RunConfig, items: Sequence[Item], kind: TaskKind) -> tuple[MetricName, ...]:
    if not any(reference.strip() for item in items for reference in item.references):
        return ()
    return kind.metrics if job.metrics is None else job.metrics


def _can_sample(job: RunConfig, dataset: Dataset) -> bool:
    tasks = (task_for(model, job.task) for model in job.models.values())
    return not dataset.outputs and any(task.sampling.temperature for task in tasks)


def _absent_systems(job: RunConfig, dataset: Dataset, language: str) -> str | None:
    """The systems for want of which the file's cannot be compared in this language, if any."""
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
    return StopConfig.model_validate(settings)


def _judges(job: RunConfig, items: Sequence[Item], kind: TaskKind) -> dict[str, JudgeConfig]:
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
            raise _UnjudgeableError(
                f"The task {task.name} has no rubric for item {unjudgeable.item_id}, so {name} "
                "cannot judge it. Add a `rubric`, or run its checks alone with judges=[]."
            )
        # An item that alone lacks its reference is missing for this judge.
        if evaluator.traits.needs_reference and not any(referenced):
            raise _UnjudgeableError(
                f"{name} needs a reference, and no {items[0].direction} item has one. "
                "Add references, or name a judge that needs none, as in judges=[anthropic]."
            )
    return judges


def _joined(earlier: Stratum, later: Stratum) -> Stratum:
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
