"""The main job: `quorum run`, jobs/evaluate.py and `quorum.run` all come here."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from quorum import judging
from quorum.errors import QuorumError
from quorum.pipeline.display import displayed
from quorum.pipeline.forecast import forecast
from quorum.pipeline.prepare import Access, Prepared, check_access, prepare
from quorum.pipeline.signals import Interruption
from quorum.records.judgments import Missing
from quorum.records.outputs import EngineUse, Generation, Item
from quorum.records.uses import ItemUse, JudgmentUse, OutputUse
from quorum.reporting.publish import write_reports
from quorum.reporting.report import Report
from quorum.runtime.cluster import ray_cluster
from quorum.sampling.replay import load_run
from quorum.sampling.view import RunView, StratumView
from quorum.store import Store

_TABLES = (Item, Generation, EngineUse, ItemUse, OutputUse, JudgmentUse, *judging.RECORDS)
# An actor that is killed loses its last second of judgments, which another pass asks for again.
_MOST_PASSES = 3


@dataclass(frozen=True)
class Outcome:
    store: Store
    report: Report
    # Empty if the run finished.
    problems: tuple[str, ...]
    interrupted_by: signal.Signals | None


def run(arguments: Sequence[str], capture: bool = False) -> Outcome:
    """With `capture`, Ray's output goes to the run's log instead of this process's own."""
    prepared = prepare(arguments)
    access = check_access(prepared.judges, prepared.book.work())
    store = Store.open(prepared.store.location, create=True).for_run(prepared.plan.run_id)
    print(f"Run {store.run_id}", flush=True)
    store.save_plan(prepared.plan)
    store.write(prepared.book.intake())

    view = load_run(store) if prepared.is_resumed or not prepared.judges else None
    problems: list[str] = []
    with Interruption() as interruption:
        if view is None or prepared.book.work() or _has_gaps(view, prepared, count_missing=True):
            try:
                view, problems = _execute(prepared, access, interruption, capture)
            except QuorumError as error:
                raise QuorumError(f"{error} To resume: {prepared.plan.command}") from None
        if interruption.signal:
            problems.append(f"The run was interrupted by {interruption.signal.name}.")
        plan = prepared.plan.model_copy(update={"problems": (*prepared.plan.problems, *problems)})
        if problems:
            store.save_plan(plan)
        report = write_reports(store)
        if not interruption.signal:
            store.compact(_TABLES)
    return Outcome(store, report, plan.problems, interruption.signal if problems else None)


def _execute(
    prepared: Prepared, access: Access, interruption: Interruption, capture: bool
) -> tuple[RunView, list[str]]:
    short_budget = prepared.plan.budget_usd is not None and not forecast(prepared).fits_budget
    with displayed(prepared.store, capture) as display:
        display.status("starting Ray")
        with ray_cluster(log_to_driver=capture):
            from quorum.pipeline.execute import Execution

            interruption.listen()
            for _ in range(_MOST_PASSES):
                problems = Execution(prepared, access, short_budget).run(display, interruption)
                view = load_run(prepared.store)
                if problems or interruption.signal or not _has_gaps(view, prepared):
                    return view, problems
    return view, ["Actors kept dying before their work was stored. Check the head node's memory."]


def _has_gaps(view: RunView, prepared: Prepared, count_missing: bool = False) -> bool:
    """Whether the stages asked for have work left. Failed judgments are worth another try."""
    for stratum in view.strata:
        asked = prepared.study.strata.get((stratum.config.task, stratum.config.language))
        stages = asked.stages if asked else ()
        if "pairwise" in stages and _pairwise_gaps(stratum, count_missing):
            return True
        if "pointwise" in stages and _pointwise_gaps(stratum, count_missing):
            return True
    return False


def _pairwise_gaps(stratum: StratumView, count_missing: bool) -> bool:
    return any(
        comparison.conclusion.status == "incomplete"
        or (count_missing and any(verdict.result == "missing" for verdict in comparison.verdicts))
        for comparison in stratum.comparisons
    )


def _pointwise_gaps(stratum: StratumView, count_missing: bool) -> bool:
    return any(
        len(scores) < stratum.config.pointwise_limit * stratum.config.samples
        or (count_missing and any(isinstance(score.answer, Missing) for score in scores))
        for scores in stratum.scores.values()
    )
