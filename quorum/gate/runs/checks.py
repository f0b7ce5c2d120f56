"""What fails a stored run without a judge: blocking checks and a collapse."""

from collections.abc import Iterator

from quorum.analysis.outputs import FAULTS, is_collapse
from quorum.datasets.prompts import checks_for
from quorum.evaluators.checks.base import CheckOutcome
from quorum.gate.runs.examples import MOST_EXAMPLES, Slot, example
from quorum.gate.runs.rows import BlockingCheck, Collapse
from quorum.tables.columns import to_rows
from quorum.tables.run import StratumTables


def blocking_checks(stratum: StratumTables, model: str) -> Iterator[BlockingCheck]:
    failures: dict[str, dict[str, tuple[Slot, str]]] = {}
    rows = to_rows(stratum.checks[model].select(["position", "sample", "checks"]))
    for position, sample, checks in rows:
        for check in (check for check in checks if check["blocking"]):
            failed = failures.setdefault(check["check"], {})
            if not (outcome := CheckOutcome(check["score"], check["detail"])).passed:
                found = (position, sample), outcome.problem
                failed.setdefault(stratum.items[position].item_id, found)
    for label, failed in failures.items():
        first = list(failed.values())[:MOST_EXAMPLES]
        yield BlockingCheck(
            task=stratum.config.task,
            language=stratum.config.language,
            model=model,
            check=label,
            failed_items=tuple(failed),
            detail=first[0][1] if first else "",
            examples=[example(stratum, slot, model, None, problem) for slot, problem in first],
        )


def collapses(stratum: StratumTables, model: str) -> Iterator[Collapse]:
    faults = faults_of(stratum, model)
    for fault in FAULTS:
        faulty = [slot for slot, found in faults.items() if fault in found]
        if is_collapse(len(faulty), len(faults)):
            why = fault.replace("_", " ")
            yield Collapse(
                task=stratum.config.task,
                language=stratum.config.language,
                model=model,
                fault=fault,
                n=len(faults),
                n_faulty=len(faulty),
                examples=[example(stratum, s, model, None, why) for s in faulty[:MOST_EXAMPLES]],
            )


def has_only_blocking_checks(stratum: StratumTables) -> bool:
    """Whether nothing else is measured there, so that the gate needs no comparison."""
    config = stratum.config
    if config.judges or config.definition.rubric or config.metrics:
        return False
    checks = (check for item in stratum.items for check in checks_for(config.definition, item))
    return {check.blocking for check in checks} == {True}


def faults_of(stratum: StratumTables, model: str) -> dict[Slot, list[str]]:
    rows = to_rows(stratum.checks[model].select(["position", "sample", "faults"]))
    return {(position, sample): faults for position, sample, faults in rows}
