"""Read an item's own rubric, criteria and checks from its cells."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from quorum.config.base import validated
from quorum.config.checks import Check
from quorum.config.criteria import Criterion
from quorum.config.task import Rubric
from quorum.config.task_files import load_rubric
from quorum.core.errors import QuorumError
from quorum.datasets.cells import parsed
from quorum.io.tables import Row

# HealthBench's names for a criterion's fields.
_CRITERION_KEYS = {"criterion": "ask", "points": "weight"}


def own_rubric(row: Row, table: str) -> str | None:
    """Canonical JSON of the rubric that the cell holds, or names: shipped, or beside the table."""
    try:
        return _rubric(cell, Path(table).parent) if (cell := row["rubric"].strip()) else None
    except QuorumError as error:
        raise row.error(str(error)) from None


def own_checks(row: Row) -> str | None:
    """Canonical JSON of the cell's checks: a list, or one alone."""
    if not (cell := row["checks"].strip()):
        return None
    given = parsed(cell, where := f"{row.where}: checks")
    checks = [
        validated(Check, _without_nulls(check), where).model_dump(mode="json")
        for check in (given if isinstance(given, list) else [given])
    ]
    if any("path" in check or "column" in check for check in checks):
        raise row.error("an item's own glossary takes `terms`. Put `path` or `column` in the task.")
    return json.dumps(checks, ensure_ascii=False) if checks else None


def _rubric(cell: str, folder: Path) -> str:
    if cell.startswith("{"):
        return _inline_rubric(cell)
    if " " in cell and not cell.lower().endswith((".yaml", ".yml", ".json")):
        # A criterion in plain words.
        return Rubric(dimensions={"overall": cell}).model_dump_json()
    return load_rubric(cell, folder).model_dump_json()


@lru_cache(maxsize=1024)
def _inline_rubric(cell: str) -> str:
    given = _without_nulls(parsed(cell, "rubric"))
    if "dimensions" in given:
        given["dimensions"] = _without_nulls(given["dimensions"])
    return validated(Rubric, given, "rubric").model_dump_json()


@lru_cache(maxsize=16_384)
def with_own_criteria(rubric: Rubric, cell: str) -> Rubric:
    """The cell holds a list, or plain questions, one a line. They are named 1, 2 and so on."""
    is_json = cell.startswith(("[", "{"))
    given = parsed(cell, "criteria") if is_json else [q for q in cell.splitlines() if q.strip()]
    listed = enumerate(given if isinstance(given, list) else [given], 1)
    own = {str(n): validated(Criterion, _fields(one), f"criterion {n}") for n, one in listed}
    criteria = {**(rubric.criteria or {}), **own}
    if own and not any(criterion.weight > 0 for criterion in criteria.values()):
        raise QuorumError("a grade is a share of the positive weights. Give a criterion one.")
    return Rubric.model_construct(instructions=rubric.instructions, criteria=criteria)


def _fields(criterion: Any) -> Any:
    """HealthBench also files each criterion under `tags`."""
    if not isinstance(given := _without_nulls(criterion), dict):
        return given
    return {_CRITERION_KEYS.get(key, key): value for key, value in given.items() if key != "tags"}


def _without_nulls(value: Any) -> Any:
    """Parquet gives every row the keys of all rows, as nulls."""
    if not isinstance(value, dict):
        return value
    return {key: member for key, member in value.items() if member is not None}
