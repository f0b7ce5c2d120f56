"""Checks and faults as measures, and each model's count of faults."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.analysis.measures import Column, measure_rows
from quorum.analysis.rows import CheckRow, FaultRow, OutputRow
from quorum.stats.means import averaged
from quorum.tables.blocking import failed_blocking_checks
from quorum.tables.declarations import check_measure, fault_measure
from quorum.tables.results import CHECKS, MIXED
from quorum.tables.run import StratumTables

FAULTS = ("empty", "truncated", "untranslated", "wrong_language")
# An output with any line in the wrong language. A task may ask for one, so it is no collapse.
BY_LINE = "wrong_language_by_line"
_COLLAPSE_SHARE, _FEWEST_TO_COLLAPSE = 0.25, 5


def is_collapse(n_faulty: int, n: int) -> bool:
    """Whether one kind of fault is on a quarter of the outputs: on at least five, or on all."""
    return n_faulty > 0 and n_faulty >= max(_COLLAPSE_SHARE * n, min(_FEWEST_TO_COLLAPSE, n))


def has_collapsed(row: OutputRow) -> bool:
    return is_collapse(max(getattr(row, f"n_{fault}") for fault in FAULTS), row.n)


def output_rows(stratum: StratumTables) -> Iterator[OutputRow]:
    """An output may count under several faults, except that an empty one has no language."""
    for model, results in stratum.checks.items():
        counts = Counter(results["faults"].combine_chunks().flatten().to_pylist())
        yield OutputRow(
            task=stratum.config.task,
            language=stratum.config.language,
            model=model,
            n=len(results),
            missing_reasons=Counter(stratum.gaps.get(model, {}).values()),
            failed_blocking_checks=failed_blocking_checks(results),
            **{f"n_{f}": counts[f] for f in FAULTS},
        )


def fault_columns(stratum: StratumTables) -> Iterator[Column]:
    """Of the faults that the task's kind looks for."""
    kind = stratum.config.definition.traits
    sought = {"empty", "truncated", *(check.type for check in kind.fault_checks)}
    measures = {name: [name] for name in FAULTS if name in sought}
    measures[BY_LINE] = ["wrong_language", MIXED]
    for model, results in stratum.checks.items():
        faults, positions = results["faults"].combine_chunks(), results["position"].to_numpy()
        for name, kinds in measures.items() if len(results) else ():
            rows = faults.value_parent_indices().filter(pc.is_in(faults.flatten(), pa.array(kinds)))
            values = (np.bincount(rows, minlength=len(results)) > 0).astype(float)
            yield Column(stratum, CHECKS, model, fault_measure(name), positions, values)


def check_columns(stratum: StratumTables, *, as_one: bool = False) -> Iterator[Column]:
    """Checks that share a label count as their mean on each output. With `as_one`, all do."""
    for model, results in stratum.checks.items():
        lists = results["checks"].combine_chunks()
        checks, parents = lists.flatten(), lists.value_parent_indices()
        labels = pa.repeat(CHECKS, len(checks)) if as_one else checks.field("check")
        for label in pc.unique(labels).to_pylist():
            own = checks.filter(chosen := pc.equal(labels, label))
            scores = own.field("score").to_numpy(zero_copy_only=False)
            rows, values = averaged(at := parents.filter(chosen).to_numpy(), scores)
            failed = np.isnan(scores)
            problems = own.field("detail").filter(failed)
            errors = problems.take(pc.index_in(rows, pa.array(at[failed])))
            positions = results["position"].to_numpy()[rows]
            yield Column(stratum, CHECKS, model, check_measure(label), positions, values, errors)


def check_rows(stratum: StratumTables) -> list[CheckRow]:
    return measure_rows(list(check_columns(stratum)), check_row)


def check_row(own: Sequence[Column], **fields: Any) -> CheckRow:
    problem = next((why for column in own for why in column.missing_reasons), None)
    return CheckRow(**fields | in_outputs(own), check=own[0].measure.name, problem=problem)


def fault_row(own: Sequence[Column], **fields: Any) -> FaultRow:
    return FaultRow(**fields | in_outputs(own), fault=own[0].measure.name)


def in_outputs(columns: Sequence[Column]) -> dict[str, int]:
    """A row's `n` and `n_missing`, counted in outputs and not in items."""
    missing = np.isnan(np.concatenate([column.values for column in columns]))
    return {"n": int((~missing).sum()), "n_missing": int(missing.sum())}
