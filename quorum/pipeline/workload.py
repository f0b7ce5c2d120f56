"""Planning a sweep as a whole: its jobs and their data become one set of strata."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from quorum.config.judge import DEFAULT_PROTOCOL, JudgeConfig
from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.keys import digest
from quorum.core.languages import direction_label
from quorum.datasets.load import Dataset, load_dataset
from quorum.datasets.prompts import (
    check_metadata_slots,
    check_shown_columns,
    shown_columns,
    templates_of,
    with_materials,
)
from quorum.evaluators.corpus import language_notes
from quorum.evaluators.registry import evaluator_for
from quorum.pipeline import references
from quorum.pipeline.strata import (
    MAX_SLICES,
    UnjudgeableError,
    absent_systems,
    can_sample,
    joined,
    stratum_of,
)
from quorum.records.outputs import Item
from quorum.tables.stratum import StratumId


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
    # (task, language, models) where the data lacks those models' outputs.
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The strata that are there because the data has them, and not because `language` names them.
    implied: set[StratumId] = field(default_factory=set)

    @property
    def directions(self) -> list[str]:
        """Each direction as it was understood, for the user to check."""
        labels = (
            direction_label(stratum.language, in_full=stratum.definition.traits.translates)
            for stratum in self.strata.values()
        )
        return list(dict.fromkeys(labels))

    @property
    def judges(self) -> list[JudgeConfig]:
        """Those with work in the stages asked for."""
        strata = (s for s in self.strata.values() if {"pointwise", "pairwise"} & {*s.stages})
        return list({j.fingerprint: j for s in strata for j in s.judges.values()}.values())

    def change(self, key: StratumId, **settings: Any) -> Stratum:
        """Changes a stratum's settings, and cuts its items to its reach."""
        stratum = self.strata[key] = self.strata[key].model_copy(update=settings)
        self.items[key] = self.all_items[key][: stratum.reach]
        return stratum

    # The steps of planning that legacy.py does otherwise.

    def read(self, job: RunConfig, languages: Sequence[str]) -> Dataset:
        return load_dataset(job.dataset, job.task, languages, job.source_language, job.context)

    def stratum_of(
        self, key: StratumId, job: RunConfig, dataset: Dataset, items: Sequence[Item]
    ) -> Stratum:
        return stratum_of(key, job, dataset, items)

    def shown_columns(self, key: StratumId) -> tuple[str, ...]:
        """The columns that judges see, as the stratum's prompts use them."""
        stratum = self.strata[key]
        return shown_columns(stratum.definition, stratum.models.values(), self.all_items[key])

    def refuse(self, problem: str) -> None:
        """For a setting that has no effect."""
        raise QuorumError(problem)


def load_workload(jobs: Sequence[RunConfig], kind: type[Workload] = Workload) -> Workload:
    workload = kind()
    for job, dataset in zip(jobs, _datasets(jobs, workload), strict=True):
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
        if job.samples > 1 and not can_sample(job, dataset):
            why = "come from a file" if dataset.outputs else "are decoded greedily"
            workload.notes.append(f"{label} has one output per item, as its outputs {why}.")
        named = [name for asked in job.language or () for name in dataset.meanings[asked]]
        for language in named or [*dataset.items, *dataset.failures]:
            _add(workload, (label, language), job, dataset)
            if not named:
                workload.implied.add((label, language))
    if not workload.strata:
        raise QuorumError(next(iter(workload.unloaded.values()), None) or workload.notes[-1])
    strata = list(workload.strata.values())
    for key, stratum in workload.strata.items():
        _show_materials(workload, key)
        workload.notes += language_notes(stratum.metrics, workload.all_items[key][0].language)
        workload.notes += _unmeasured(stratum, strata)
    if any(job.metrics for job in jobs) and not any(stratum.metrics for stratum in strata):
        raise QuorumError("`metrics` need references, and the data has none. Add them.")
    _check_judges(jobs, list(workload.strata.values()))
    return workload


def _datasets(jobs: Sequence[RunConfig], workload: Workload) -> list[Dataset]:
    """Each job's data. Jobs that differ in language alone share one read."""

    def source(job: RunConfig) -> tuple[str, bool]:
        settings = job.model_dump_json(include={"dataset", "task", "source_language", "context"})
        return settings, job.language is None

    sources = [source(job) for job in jobs]
    loaded: dict[tuple[str, bool], Dataset] = {}
    for job, key in zip(jobs, sources, strict=True):
        if key not in loaded:
            alike = (other for other, its in zip(jobs, sources, strict=True) if its == key)
            names = dict.fromkeys(name for other in alike for name in other.language or ())
            loaded[key] = workload.read(job, list(names))
    return [loaded[key] for key in sources]


def _check_prompts(job: RunConfig, dataset: Dataset) -> None:
    task = job.task
    if task.give_context and not job.context:
        raise QuorumError(f"The task {task.name} gives context. Say how much, as in context=2.")
    check_metadata_slots(templates_of(task, job.models.values()), chain(*dataset.items.values()))


def _add(workload: Workload, key: StratumId, job: RunConfig, dataset: Dataset) -> None:
    """Adds a job's stratum. A language that cannot be evaluated does not stop the rest."""
    language = key[1]
    if language in dataset.failures:
        workload.unloaded[key] = dataset.failures[language]
        return
    if lacking := absent_systems(job, dataset, language):
        absent = f"The data has no {language} outputs of {lacking}."
        if job.language:
            workload.unloaded[key] = f"{absent} Choose another `language`, `models` or `anchor`."
        else:
            workload.notes.append(f"{absent} That language is left out.")
            workload.left_out.append((*key, lacking))
        return
    # Ranked by a hash of the id, so that neither a file's row order nor the language matters.
    items = sorted(dataset.items[language], key=lambda i: digest("order", job.seed, i.item_id))
    items = items[: job.max_items]
    try:
        stratum = workload.stratum_of(key, job, dataset, items)
    except UnjudgeableError as error:
        workload.unloaded[key] = str(error)
        return
    if job.slices is None and not stratum.slices and any("domain" in i.metadata for i in items):
        workload.notes.append(f"`domain` has over {MAX_SLICES} values, so results are not sliced.")
    workload.strata[key] = joined(workload.strata.get(key, stratum), stratum)
    workload.all_items[key], workload.datasets[key] = items, dataset
    if job.metrics and not stratum.metrics:
        workload.notes.append(f"{key[0]} has no references in {language}, so no corpus metrics.")
    workload.notes += references.notes(stratum)
    # A model may lack just the items that it could not do.
    skipped = dataset.skipped.get(language, 0)
    if skipped > stratum.stop.max_missing * (n := skipped + len(dataset.items[language])):
        workload.left_out.append((*key, f"some model for {skipped:,} of {n:,} items"))


def _show_materials(workload: Workload, key: StratumId) -> None:
    """Gives judges the columns that prompts use. It runs last, as any model may have a prompt."""
    if shown := workload.shown_columns(key):
        workload.all_items[key] = [with_materials(item, shown) for item in workload.all_items[key]]
    workload.change(key, shown=shown)


def _unmeasured(stratum: Stratum, strata: Sequence[Stratum]) -> Iterator[str]:
    """A note where a stratum has no judge, or nothing to compare."""
    task, language = stratum.task, f" in {direction_label(stratum.language)}"
    of_task = [other for other in strata if other.task == task]
    if not stratum.judges:
        left = "corpus metrics and checks" if stratum.metrics else "checks"
        where = language if any(other.judges for other in of_task) else ""
        yield f"No judge was named for {task}{where}, so it has {left} alone."
    elif "pairwise" in stratum.stages and not stratum.pairs:
        where = language if any(other.pairs for other in of_task) else ""
        lone = f"{task} has only one model{where}, so nothing is compared."
        if stratum.stages == ("pairwise",) and not any(other.pairs for other in strata):
            raise QuorumError(f"{lone} Name another in `models` or `anchor`.")
        yield lone


def _check_judges(jobs: Sequence[RunConfig], strata: Sequence[Stratum]) -> None:
    used = grouped(((j, s) for s in strata for j in s.judges.values()), lambda pair: pair[0])
    for judge, pairs in used.items():
        evaluator_for(judge).check([stratum for _, stratum in pairs])
    protocols = {job.protocol for job in jobs} - {DEFAULT_PROTOCOL}
    if protocols and not any(evaluator_for(judge).traits.needs_provider for judge in used):
        raise QuorumError(
            f"protocol={min(protocols)} needs an LLM judge, as in judges=[anthropic]."
        )
