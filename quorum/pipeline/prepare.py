"""Preparing a run: all that can be settled, or can fail, before Ray starts or money is spent."""

import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from quorum.compose import compose
from quorum.config.judge import JudgeConfig
from quorum.config.plan import STAGES, Plan, Stage, Stratum
from quorum.config.run import RunConfig
from quorum.core.garbage import collector_paused
from quorum.execution.executors import ExecutorName, choose_executor
from quorum.identity import identified, refuse_shared_revisions
from quorum.pipeline.command import Command
from quorum.pipeline.effects import without_effect
from quorum.pipeline.legacy import LegacyWorkload
from quorum.pipeline.outputs import OutputIndex
from quorum.pipeline.preflight import (
    check_location,
    check_work,
    engine_models,
    refuse_stored_credentials,
)
from quorum.pipeline.resume import continued
from quorum.pipeline.workload import Workload, load_workload
from quorum.records.base import now
from quorum.replay.labelled import labelled_cases
from quorum.replay.lessons import taught
from quorum.store import Store
from quorum.version import __version__


@dataclass(frozen=True)
class Prepared:
    """A run that is ready to start. Nothing has been written yet."""

    # A sweep's first job, for the settings that all of them share.
    job: RunConfig
    # The command that resumes it.
    command: Command
    plan: Plan
    workload: Workload
    # Bound to the run. It may not exist yet.
    store: Store
    outputs: OutputIndex
    is_resumed: bool
    executor: ExecutorName

    @property
    def judges(self) -> list[JudgeConfig]:
        return self.workload.judges


def prepare(arguments: Sequence[str], settings: Mapping[str, Any] | None = None) -> Prepared:
    """`arguments` are as on the command line, and `settings` are the Python API's keywords."""
    return prepare_jobs(compose(arguments, settings), Command(arguments, settings or {}))


@collector_paused()
def prepare_jobs(jobs: Sequence[RunConfig], command: Command) -> Prepared:
    job = jobs[0]
    run_id = job.run_id or f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    check_location(job.store)
    store = Store(job.store).for_run(run_id)
    earlier = store.find_plan() if store.exists() else None
    workload = _workload(jobs, command, earlier, store)
    strata = continued(workload, earlier, store) if earlier else list(workload.strata.values())
    refuse_shared_revisions(workload.strata.values())
    # A resumed run also finishes the stages that its earlier starts asked for.
    if (stages := _stages(strata)) != _stages(workload.strata.values()):
        command = command.changed(stages=stages)
    command = command.changed(run_id=run_id)
    # A budget holds for a run id until it is changed, and not until it is left out.
    has_budget = job.budget_usd is not None or "budget_usd" in command.keys
    plan = Plan(
        run_id=run_id,
        version=__version__,
        created_at=earlier.created_at if earlier else now(),
        strata=tuple(strata),
        unloaded=tuple(workload.unloaded),
        left_out=tuple(dict.fromkeys(workload.left_out)),
        budget_usd=earlier.budget_usd if earlier and not has_budget else job.budget_usd,
        command=str(command),
        problems=tuple(dict.fromkeys(workload.unloaded.values())),
        notes=tuple(dict.fromkeys(workload.notes)),
        legacy_reading=isinstance(workload, LegacyWorkload),
    )
    outputs = OutputIndex(workload, store)
    check_work(workload, outputs, plan.budget_usd)
    models = [*(work.model for work in outputs.work()), *engine_models(workload.judges)]
    executor = choose_executor(job.executor, models)
    return Prepared(job, command, plan, workload, store, outputs, earlier is not None, executor)


def _workload(
    jobs: Sequence[RunConfig], command: Command, earlier: Plan | None, store: Store
) -> Workload:
    """What the jobs ask for, with models and judges identified and every setting in effect."""
    is_legacy = earlier and earlier.legacy_reading
    workload = load_workload(jobs, LegacyWorkload if is_legacy else Workload)
    if not earlier:
        refuse_stored_credentials(workload)
    workload.strata = identified(workload.strata, earlier.strata if earlier else ())
    for problem in without_effect(jobs, workload, command.keys):
        workload.refuse(problem)
    _give_examples(workload, earlier, store)
    return workload


def _give_examples(workload: Workload, earlier: Plan | None, store: Store) -> None:
    """Chooses each judge's labelled examples. A resumed run keeps those that it started with."""
    started = {(s.task, s.language): s.judges for s in (earlier.strata if earlier else ())}
    strata = [s for s in workload.strata.values() if any(j.examples for j in s.judges.values())]
    for key, cases in (labelled_cases(store, strata) if strata else {}).items():
        stratum = workload.strata[key]
        judges = dict(stratum.judges)
        for name, judge in stratum.judges.items():
            old = started.get(key, {}).get(name)
            if old and old.examples == judge.examples:
                judges[name] = judge.model_copy(update={"lessons": old.lessons})
            elif judge.examples:
                judges[name] = taught(store, stratum, judge, cases)
        workload.change(key, judges=judges)


def _stages(strata: Collection[Stratum]) -> list[Stage]:
    return [stage for stage in STAGES if any(stage in stratum.stages for stratum in strata)]
