"""What fails a model without a judge, as far as a report shows it: its checks and faults."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from quorum.analysis.outputs import FAULTS, is_collapse
from quorum.tables.declarations import check_measure

Row = Mapping[str, Any]


class Defect(NamedTuple):
    place: tuple[str, ...]
    text: str
    check: str | None = None


def place_of(row: Row) -> tuple[str, ...]:
    return row["task"], row.get("source_language", ""), row["language"], row["model"]


def defects_in(report: Row) -> Iterator[Defect]:
    """From a report.json. That of an earlier release lacks some lists and fields."""
    anchors = {(row["task"], name) for row in report["strata"] for name in row["anchors"]}
    for row in (r for r in report["outputs"] if (r["task"], r["model"]) not in anchors):
        if is_collapse(max(row[f"n_{fault}"] for fault in FAULTS), row["n"]):
            yield Defect(place_of(row), "collapses")
        for check in row.get("failed_blocking_checks", ()):
            text = f"fails the blocking check {check_measure(check).label}"
            yield Defect(place_of(row), text, check)
    for row in (*report.get("overall_checks", ()), *report.get("checks", ())):
        if row.get("beyond_noise") and row["difference"] < 0:
            text = f"worse than {row['anchor_model']} on {row['label']}"
            yield Defect(place_of(row), text, row["check"])
    for row in (*report.get("overall_faults", ()), *report.get("faults", ())):
        if row["fault"] in FAULTS and row["beyond_noise"] and row["difference"] > 0:
            fault = row["fault"].replace("_", "-")
            yield Defect(place_of(row), f"more {fault} outputs than {row['anchor_model']}")
