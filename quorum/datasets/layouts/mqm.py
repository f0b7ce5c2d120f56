"""MQM ratings, which repeat an output for every error found in it, with the error in <v> marks."""

import re
from dataclasses import replace

from quorum.datasets.loader import Loader
from quorum.io.tables import Row, Table

# These describe one error, not the item.
_RATING = ("rater", "category", "severity", "comment")


def matches(table: Table) -> bool:
    return {"system", "rater", "severity"} <= {column.lower() for column in table.columns}


def reshape(table: Table, loader: Loader) -> Table:
    loader.skip_incomplete = True
    rows: dict[tuple[str, str, str], Row] = {}
    for row in table.rows:
        cells = {name: re.sub("</?v>", "", cell) for name, cell in row.cells.items()}
        # Beside `doc`, `doc_id` is the segment's number in the document.
        cells["doc_id"] = cells.get("doc", row["doc_id"])
        item = row["item_id"] or cells.get("source", "")
        rows.setdefault((row["language"], row["system"], item), replace(row, cells=cells))
    columns = tuple(column for column in table.columns if column.lower() not in _RATING)
    return replace(table, columns=columns, rows=list(rows.values()))
