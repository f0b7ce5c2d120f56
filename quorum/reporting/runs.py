"""The runs in a store."""

import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

from quorum.config.base import Frozen
from quorum.core.wording import counted, dollars, timestamp
from quorum.llm.budget import paid_calls
from quorum.reporting.document import Table
from quorum.reporting.tables import table
from quorum.store import Store

_READERS = 8


class RunRow(Frozen):
    run_id: str
    started_at: str
    # The first two come from its process, and the others from its latest report.
    state: Literal["running", "killed", "complete", "incomplete", "no report"]
    tasks: list[str]
    languages: list[str]
    models: list[str]
    judges: list[str]
    usd: float | None


def list_runs(store: Store) -> list[RunRow]:
    """Oldest first."""
    with ThreadPoolExecutor(_READERS) as pool:
        rows = list(pool.map(partial(_run_row, store), store.run_ids()))
    return sorted(filter(None, rows), key=lambda row: row.started_at)


def _run_row(shared: Store, folder: str) -> RunRow | None:
    """None for a folder that holds no run."""
    store = shared.for_run(folder)
    if (plan := store.find_plan()) is None:
        return None
    try:
        report = json.loads(store.get("report.json"))
        state = "complete" if report["complete"] else "incomplete"
        costs = [row["usd"] for row in report["cost"]]
    except (FileNotFoundError, ValueError, KeyError):
        state = "no report"
    if (state := store.holder_state() or state) not in ("complete", "incomplete"):
        costs = [paid_calls(store)[1]]
    return RunRow(
        run_id=plan.run_id,
        started_at=timestamp(plan.created_at),
        state=state,
        tasks=_distinct(stratum.task for stratum in plan.strata),
        languages=_distinct(stratum.language for stratum in plan.strata),
        models=_distinct(model for stratum in plan.strata for model in stratum.models),
        judges=_distinct(judge for stratum in plan.strata for judge in stratum.judges),
        usd=None if None in costs else sum(costs),
    )


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def runs_table(rows: Sequence[RunRow]) -> Table:
    def few(names: Sequence[str], noun: str) -> str:
        return names[0] if len(names) == 1 else counted(len(names), noun)

    return table(
        rows,
        {
            "Run": lambda row: row.run_id,
            "Started (UTC)": lambda row: row.started_at[:16].replace("T", " "),
            "State": lambda row: row.state,
            "Tasks": lambda row: few(row.tasks, "task"),
            "Languages": lambda row: few(row.languages, "language"),
            "Models": lambda row: few(row.models, "model"),
            "Judges": lambda row: few(row.judges, "judge"),
            "Cost": lambda row: dollars(row.usd),
        },
    )
