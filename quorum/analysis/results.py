"""The results table as users get it, with texts and tiers: results.parquet and items.parquet."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from quorum.analysis.calibration.assess import Assessment
from quorum.stats.arrays import Codes
from quorum.tables.columns import numbers_in
from quorum.tables.results import SCHEMA, judgments_of
from quorum.tables.run import RunTables, StratumTables

_ITEM_COLUMNS = (
    *("task", "language", "item_id", "position", "sample", "source", "reference", "model"),
    *("output", "provider", "judge_model", "tier", "scores", "error", "reasoning"),
    *("swapped_reasoning", "anchor_model", "anchor_output", "anchor_scores", "verdict", "winner"),
    *("tie_reason", "source_language"),
)
_BEFORE = ("language", "source_language", "item_id", "doc_id")
_GROUP_ROWS = 5000
_SHORT = ["task", "language", "model", "anchor_model", "evaluator", "provider"]
_REPEATED = [*_SHORT, "source", "reference", "output", "anchor_output"]
# Twice as fast as the defaults, for files that are a twentieth larger.
_WRITING = {
    "compression": "zstd",
    "compression_level": -1,
    "use_dictionary": _REPEATED,
    "write_statistics": _SHORT,
}


def results_files(run: RunTables, assessment: Assessment) -> dict[str, bytes]:
    """By table name. Only one row group has its texts in memory at a time."""
    sinks = {"results": pa.BufferOutputStream(), "items": pa.BufferOutputStream()}
    writers: dict[str, pq.ParquetWriter] = {}
    for stratum in run.strata:
        for name, table in _row_groups(stratum, pa.concat_tables(_rows(stratum, assessment))):
            if name not in writers:
                writers[name] = pq.ParquetWriter(sinks[name], table.schema, **_WRITING)
            writers[name].write_table(table)
    for writer in writers.values():
        writer.close()
    return {name: sink.getvalue().to_pybytes() for name, sink in sinks.items()}


def _row_groups(stratum: StratumTables, results: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    scores, with_texts = _item_scores(stratum, results), _text_adder(stratum)
    for start in range(0, len(results) or 1, _GROUP_ROWS):
        rows = with_texts(results.slice(start, _GROUP_ROWS).combine_chunks())
        yield "results", rows
        if start < (len(scores) or 1):
            yield "items", _items(rows[: len(scores) - start], scores.slice(start, _GROUP_ROWS))


def judged_rows(
    stratum: StratumTables, assessment: Assessment, items: range | None = None
) -> tuple[pa.Table, pa.Table]:
    """The rows of comparisons and those of scores, with tiers: on all items, or on these."""
    pairs = [(c.results, assessment.item_tiers[c.comparison]) for c in stratum.comparisons]
    scores = [(t, assessment.score_tiers[*stratum.key, *key]) for key, t in stratum.scores.items()]

    def within(rows: pa.Table, tiers: Sequence[str]) -> tuple[pa.Table, Sequence[str]]:
        if items is None:
            return rows, tiers
        start, stop = rows["position"].to_numpy().searchsorted([items.start, items.stop])
        return rows[start:stop], tiers[start:stop]

    return _tiered([*starmap(within, pairs)]), _tiered([*starmap(within, scores)])


def _tiered(parts: Sequence[tuple[pa.Table, Sequence[str | None]]]) -> pa.Table:
    rows = pa.concat_tables([rows for rows, _ in parts] or [SCHEMA.empty_table()])
    tiers = [tier for _, some in parts for tier in some]
    return rows.append_column("tier", pa.array(tiers, pa.string()))


def _rows(stratum: StratumTables, assessment: Assessment) -> list[pa.Table]:
    pairs, scores = judged_rows(stratum, assessment)
    checks, labels = (
        _tiered([(rows, [None] * len(rows)) for rows in tables])
        for tables in (stratum.checks.values(), [stratum.labels.results()])
    )
    # `items` takes the first rows, and without a judge it has one for each output.
    return [pairs, scores, checks, labels] if stratum.config.judges else [checks, pairs, labels]


def _text_adder(stratum: StratumTables) -> Callable[[pa.Table], pa.Table]:
    """What gives rows of the results table the columns of their item and outputs."""
    config, items = stratum.config, stratum.items
    kinds = dict.fromkeys((*_BEFORE, "source", "reference"), pa.string())
    kinds["metadata"] = pa.map_(pa.string(), pa.string())
    fields = pa.table(
        {name: pa.array([getattr(i, name) for i in items], kinds[name]) for name in kinds}
    )
    texts = np.full(len(config.models) * len(items) * config.samples, None)
    grids = texts.reshape(len(config.models), len(items), config.samples)
    for grid, model in zip(grids, config.models, strict=True):
        for slot, output in stratum.outputs[model].items():
            grid[slot] = output.text
    outputs = pa.array(texts, pa.string())
    judge_models = pa.array([judge.model for judge in config.judges.values()], pa.string())

    def with_texts(rows: pa.Table) -> pa.Table:
        item = fields.take(rows["position"])
        before = {
            "task": pa.repeat(config.task, len(rows)),
            **{name: item[name] for name in _BEFORE},
        }
        after = {
            "judge_model": judge_models.take(numbers_in(rows["evaluator"], config.judges)),
            **{name: item[name] for name in ("source", "reference")},
            "output": outputs.take(_output_numbers(stratum, rows, "model")),
            "anchor_output": outputs.take(_output_numbers(stratum, rows, "anchor_model")),
            "metadata": item["metadata"],
        }
        return pa.table(before | dict(zip(rows.column_names, rows.columns, strict=True)) | after)

    return with_texts


def _output_numbers(stratum: StratumTables, rows: pa.Table, side: str) -> pa.ChunkedArray:
    """Each row's output as one number, by model, position and sample. Null without that side."""
    model = numbers_in(rows[side], list(stratum.config.models))
    item = pc.add(pc.multiply(model, len(stratum.items)), rows["position"])
    return pc.add(pc.multiply(item, stratum.config.samples), rows["sample"])


def _item_scores(stratum: StratumTables, results: pa.Table) -> pa.Table:
    """Each side's scores for the rows of `items`, which come first in `results`.

    There is a row per judged pair; else per scored output; else per output.
    """
    n_pairs = sum(len(one.results) for one in stratum.comparisons if stratum.config.judges)
    n_scored = sum(map(len, stratum.scores.values()))
    scored = results.slice(n_pairs, n_scored)
    rows = results.slice(0, n_pairs or n_scored or sum(map(len, stratum.checks.values())))

    def scores(side: str) -> pa.ChunkedArray:
        def keys(table: pa.Table, side: str) -> pa.ChunkedArray:
            output = pc.multiply(_output_numbers(stratum, table, side), len(stratum.config.judges))
            return pc.add(output, numbers_in(table["evaluator"], list(stratum.config.judges)))

        found = pc.index_in(
            keys(rows, side), keys(scored, "model").combine_chunks(), skip_nulls=True
        )
        return scored["scores"].take(found)

    return pa.table({"scores": scores("model"), "anchor_scores": scores("anchor_model")})


def _items(rows: pa.Table, scores: pa.Table) -> pa.Table:
    judgments = judgments_of(rows)
    counts: Codes = pc.list_value_length(rows["judgments"]).to_numpy()
    starts = np.cumsum(counts) - counts
    first, second = (
        judgments["reasoning"].take(pa.array(starts + turn, mask=counts <= turn)) for turn in (0, 1)
    )
    verdict = rows["verdict"]
    derived = {
        "provider": pc.if_else(pc.is_valid(rows["judge_model"]), rows["evaluator"], None),
        **{name: scores[name] for name in scores.column_names},
        "reasoning": first,
        "swapped_reasoning": second,
        "winner": pc.case_when(
            pc.make_struct(pc.equal(verdict, "win"), pc.equal(verdict, "loss")),
            rows["model"],
            rows["anchor_model"],
        ),
    }
    return pa.table({c: derived[c] if c in derived else rows[c] for c in _ITEM_COLUMNS})
