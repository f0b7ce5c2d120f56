"""The main job: `quorum run`, jobs/evaluate.py and `quorum.run` all come here."""

import logging
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from quorum import judging
from quorum.analysis.report import Report
from quorum.core.errors import QuorumError
from quorum.execution.cluster import in_ray_job
from quorum.execution.executors import open_executor
from quorum.pipeline.execute import Execution, Interruption
from quorum.pipeline.forecast import forecast
from quorum.pipeline.metrics import store_metrics
from quorum.pipeline.preflight import Access, check_access
from quorum.pipeline.prepare import Prepared, prepare
from quorum.pipeline.progress import displayed
from quorum.records.metrics import CorpusScore
from quorum.records.outputs import EngineUse, Generation, Item
from quorum.records.uses import ItemUse, JudgmentUse, OutputUse
from quorum.replay.results import replay, stored_strata
from quorum.reporting.publish import write_reports
from quorum.reporting.tracking.send import require_tracker, send_after_run
from quorum.stopping.outputs import generates_as_needed
from quorum.store import Store

log = logging.getLogger(__name__)

_TABLES = (
    Item,
    Generation,
    EngineUse,
    ItemUse,
    OutputUse,
    JudgmentUse,
    CorpusScore,
    *judging.RECORDS,
)


@dataclass(frozen=True)
class Outcome:
    store: Store
    report: Report
    interrupted_by: signal.Signals | None


def run(
    arguments: Sequence[str], capture: bool = False, settings: Mapping[str, Any] | None = None
) -> Outcome:
    """With `capture`, what Ray and the engines print goes to the run's log."""
    prepared = prepare(arguments, settings)
    access = check_access(prepared.judges, prepared.outputs.work(), prepared.executor)
    store, job, interruption = prepared.store, prepared.job, Interruption()
    require_tracker(job.tracker, job.tracker_texts)
    if job.tracker == "mlflow" and in_ray_job() and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise QuorumError(
            "MLflow would write to a Ray job's working folder, which is deleted with the job. "
            "Set MLFLOW_TRACKING_URI on the head."
        )
    with store.lease(on_loss=interruption.abort):
        begin(prepared)
        print(f"Run {store.run_id}\n{', '.join(prepared.workload.directions)}.", flush=True)
        with interruption:
            problems = execute(prepared, access, interruption, capture)
            # The report reads the texts from the store, and need not hold them twice.
            del prepared
            if not interruption.signal:
                _compact(store)
            report = write_reports(store, after_run=True)
    if job.tracker and not interruption.signal:
        send_after_run(job.tracker, store, report, job.tracker_texts)
    return Outcome(store, report, interruption.signal if problems else None)


def begin(prepared: Prepared) -> None:
    """Creates the store if need be, and writes the run's plan, items and provided outputs."""
    Store.open(prepared.store.location, create=True)
    prepared.store.save_plan(prepared.plan)
    prepared.store.write(prepared.outputs.intake())


def execute(
    prepared: Prepared, access: Access, interruption: Interruption, capture: bool = False
) -> list[str]:
    """Does the work that is left. Stores and returns what ended part of it early."""
    plan, problems = prepared.plan, []
    if _has_work(prepared):
        expected = None if plan.budget_usd is None else forecast(prepared)
        short_budget = expected is not None and not expected.fits_budget
        if expected and expected.shortfall:
            log.warning("%s", expected.shortfall)
        log_name = f"{prepared.executor}.log" if capture else None
        try:
            with displayed(prepared.store, log_name) as display:
                if prepared.executor == "ray":
                    display.status("starting Ray")
                with open_executor(prepared.executor, log_to_driver=capture) as executor:
                    interruption.listen()
                    execution = Execution(prepared, access, short_budget)
                    problems = execution.run(executor, display, interruption)
        except QuorumError as error:
            raise QuorumError(f"{error} To resume: {plan.command}") from None
        if problems and execution.ran_short:
            command = prepared.command.changed(budget_usd=forecast(prepared).sufficient_budget_usd)
            plan = plan.model_copy(update={"command": str(command)})
    with displayed(prepared.store, None) as display:
        store_metrics(prepared, display, interruption)
    if interruption.error:
        raise interruption.error
    if interruption.signal:
        problems.append(f"The run was interrupted by {interruption.signal.name}.")
    if problems:
        prepared.store.save_plan(plan.model_copy(update={"problems": (*plan.problems, *problems)}))
    return problems


def _compact(store: Store) -> None:
    """Merges the store's small files. A failure is only a warning, as the run has finished."""
    try:
        store.check_writable()
        store.compact(_TABLES)
    except QuorumError as error:
        log.warning("The store's small files were not merged. %s", error)


def _has_work(prepared: Prepared) -> bool:
    """Whether the stages asked for have work left. Failed judgments are worth another try."""
    entries = prepared.outputs.entries
    must_generate = not all(e.is_complete or generates_as_needed(e.stratum) for e in entries)
    if must_generate or (prepared.judges and not prepared.is_resumed):
        return True
    for stratum in replay(stored_strata(prepared.store, prepared.store.plan())):
        asked = prepared.workload.strata.get((stratum.config.task, stratum.config.language))
        stages = asked.stages if asked and asked.judges else ()
        if "pairwise" in stages and not all(
            compared.conclusion.finished and _has_no_error(compared.results)
            for compared in stratum.comparisons
        ):
            return True
        if {"pointwise", "pairwise"} & {*stages} and not (
            stratum.is_scored and all(map(_has_no_error, stratum.scores.values()))
        ):
            return True
    return False


def _has_no_error(results: pa.Table) -> bool:
    return results["error"].null_count == len(results)
