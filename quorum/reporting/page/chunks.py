"""The texts, ratings and reasons that a stratum's cards show. chunks.js reads them."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from quorum.config.criteria import is_shared
from quorum.config.task import Task
from quorum.datasets.prompts import rubric_for
from quorum.display.layout import layout
from quorum.records.outputs import Item
from quorum.tables.columns import as_lists, numbers_in, to_rows, to_values
from quorum.tables.labels import OVERALL
from quorum.tables.run import StratumTables


def reasons_in(judgments: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(judgments["error"], judgments["reasoning"])


def chunk_of(stratum: StratumTables, rows: pa.Table, items: range) -> dict[str, Any]:
    """`rows` are the judges' results on these items."""
    models = list(stratum.config.models)
    return {
        "items": {at: _item(stratum.items[at], stratum.config.definition) for at in items},
        "outputs": _outputs(stratum, items),
        "results": _results(stratum, rows),
        "votes": [
            (position, *map(models.index, pair), sorted(given.items()))
            for pair, votes in stratum.labels.votes.items()
            for position, given in votes.by_annotator.items()
            if position in items
        ],
        "peopleScores": [
            (position, models.index(model), person, s.label.choices | {name: s.value}, s.errors)
            for name, some in {OVERALL: stratum.labels, **stratum.labels.dimensions}.items()
            for model, by_position in some.scores.items()
            for position, given in by_position.items()
            for person, s in sorted(given.items())
            if position in items
        ],
    }


def _item(item: Item, task: Task) -> dict[str, Any]:
    """A text is a pair: the text, and its layout if it has one."""
    rubric = rubric_for(task, item)
    own = [(n, c) for n, c in ((rubric and rubric.criteria) or {}).items() if not is_shared(n)]
    return {
        "id": item.item_id,
        "document": item.doc_id,
        "context": item.context,
        "given": [(name, (text, layout(text))) for name, text in item.given_texts],
        "source": (item.source, layout(item.source)),
        "isDialogue": bool(item.turns),
        "references": [(text, layout(text)) for text in item.references],
        "criteria": "\n".join(f"{n}. {c.ask} (weight {c.weight:g})" for n, c in own),
        "metadata": [cell for cell in item.metadata.items() if cell[0] not in item.materials],
    }


def _outputs(stratum: StratumTables, items: range) -> Iterator[tuple[Any, ...]]:
    for number, model in enumerate(stratum.config.models):
        checked = stratum.checks[model].select(["position", "sample", "faults"])
        start, stop = checked["position"].to_numpy().searchsorted([items.start, items.stop])
        for position, sample, faults in to_rows(checked[start:stop]):
            output = stratum.outputs[model][position, sample]
            text = output.text, layout(output.text, stratum.items[position].turns)
            yield position, sample, number, text, output.finish_reason, faults


def _results(stratum: StratumTables, rows: pa.Table) -> dict[str, Any]:
    models, asked = stratum.config.models, rows["judgments"]
    judgments = pa.Table.from_struct_array(pc.list_flatten(asked))
    columns = {
        "rater": numbers_in(rows["evaluator"], stratum.traits),
        **{name: numbers_in(rows[name], models) for name in ("model", "anchor_model")},
        **{name: rows[name] for name in ("position", "sample", "tie_reason")},
        **{name: rows[name] for name in ("scores", "spans", "anchor_scores", "anchor_spans")},
    }
    orders = {
        **{name: numbers_in(judgments[name], models) for name in ("model_a", "model_b")},
        **{name: judgments[name] for name in ("winner", "confidence")},
        "reason": reasons_in(judgments),
    }
    lists = {"sizes": to_values(pc.list_value_length(asked)), "members": _fields(orders)}
    return {"fields": _fields(columns)["fields"] | {"judgments": lists}}


def _fields(columns: dict[str, pa.ChunkedArray]) -> dict[str, Any]:
    return {"fields": {name: _by_column(column) for name, column in columns.items()}}


def _by_column(column: pa.ChunkedArray) -> Any:
    """Nested values as flat lists, which need no Python object for each row."""
    kind = column.type
    if pa.types.is_struct(kind):
        return _fields(dict(zip(kind.names, column.flatten(), strict=True)))
    if pa.types.is_map(kind):
        return _by_column(as_lists(column))
    if pa.types.is_list(kind):
        sizes = to_values(pc.list_value_length(column))
        return {"sizes": sizes, "members": _by_column(pc.list_flatten(column))}
    return to_values(column)
