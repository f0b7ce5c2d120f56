"""Every setting and every given text takes effect, or is refused before money is spent."""

from collections.abc import Collection, Sequence

from quorum.config.run import RunConfig
from quorum.pipeline.effects.base import Effect, Setup, Typed
from quorum.pipeline.effects.members import of_judges, of_models, of_unused_members
from quorum.pipeline.effects.run import of_dataset, of_run, of_stop
from quorum.pipeline.effects.task import of_criteria, of_prompts, of_rubric, of_sampling, of_slots
from quorum.pipeline.workload import Workload

_RULES = (
    *(of_run, of_stop, of_dataset),
    *(of_prompts, of_sampling, of_rubric, of_criteria, of_slots),
    *(of_judges, of_models),
)


def without_effect(
    jobs: Sequence[RunConfig], workload: Workload, typed: Collection[str]
) -> list[str]:
    """A line for each setting that has an effect in no part of the run, with the cause and fix.

    `typed` are the keys that the command sets. A setting that reaches only some of the models
    gets a note in the workload.
    """
    # A task's key under `vary` has been moved to each of the models.
    moved = {key for job in jobs for key in job.vary if key.startswith("task.")}
    by_label, keys = {job.label: job for job in jobs}, Typed(frozenset(typed) - moved)
    setups = [
        Setup(by_label[stratum.task], stratum, workload.all_items[key], keys, workload.notes)
        for key, stratum in workload.strata.items()
    ]
    effects: list[Effect] = [
        *(effect for setup in setups for rule in _RULES for effect in rule(setup)),
        *of_unused_members(jobs, setups, keys),
    ]
    effective = {effect.setting for effect in effects if effect.is_effective}
    causes = {e.setting: e.cause for e in effects if e.setting not in effective}
    return [f"{setting} has no effect: {cause}" for setting, cause in causes.items()]
