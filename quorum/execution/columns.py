"""Requests as an Arrow table for Ray Data, with a row for each and a column for each field."""

from collections.abc import Sequence
from dataclasses import fields

import pyarrow as pa
from pydantic import TypeAdapter

from quorum.generation.requests import GenerationRequest

_REQUESTS = TypeAdapter(list[GenerationRequest])
# Of the item, a worker reads only a dialogue's turns. The others name it.
_ITEM = {"key", "dataset", "language", "item_id", "source", "variety", "turns"}
_COLUMNS = {
    field.name: _ITEM if field.name == "item" else True for field in fields(GenerationRequest)
}


def request_columns(requests: Sequence[GenerationRequest]) -> pa.Table:
    rows = _REQUESTS.dump_python(list(requests), mode="json", include={"__all__": _COLUMNS})
    # Unlike `Table.from_pylist`, this finds the columns in every row, and not only in the first.
    return pa.Table.from_struct_array(pa.array(rows))


def requests_in(table: pa.Table) -> list[GenerationRequest]:
    return _REQUESTS.validate_python(table.to_pylist())
