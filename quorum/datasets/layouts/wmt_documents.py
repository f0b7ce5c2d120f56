"""WMT's test sets and submissions since 2025, in which an item is a document with a `doc_id`."""

from quorum.core.errors import QuorumError
from quorum.datasets.columns import SOURCES
from quorum.datasets.loader import Loader
from quorum.io.files import file_name
from quorum.io.tables import Row, Table, fold


def matches(table: Table) -> bool:
    """A test set, or outputs that only their `doc_id` ties to a source."""
    if "doc_id" not in table.columns or {"item_id", *SOURCES} & {*table.columns}:
        return False
    return "output" in table.columns or bool(_source_column(table))


def reshape(table: Table, loader: Loader) -> Table:
    if source := _source_column(table):
        return table.rewritten(table.rows, lambda row: _document(row, source))
    documents = {entry.item_id: entry for entry in loader.entries if entry.source}
    name = file_name(table.path)
    if not (rows := [row for row in table.rows if row["doc_id"].strip() in documents]):
        raise QuorumError(
            f"{table.path} has outputs but no sources. Name the test set with the same doc_id "
            f"before it, as in dataset.path=[wmt25-genmt.jsonl,{name}]."
        )
    loader.note_left_out(f"Outputs in {name} that the test set lacks", len(table.rows) - len(rows))
    loader.skip_incomplete = True

    def output(row: Row) -> dict[str, object]:
        document = documents[row["doc_id"].strip()]
        return {
            **{name: row[name] for name in ("system", "output") if name in row.cells},
            "item_id": document.item_id,
            "language": document.language.name,
            "source_language": document.source_language and document.source_language.name,
        }

    return table.rewritten(rows, output)


def _source_column(table: Table) -> str | None:
    return next((column for column in table.columns if fold(column) == "srctext"), None)


def _document(row: Row, source: str) -> dict[str, object]:
    document: dict[str, object] = {**row.cells, "item_id": row.filled("doc_id")}
    document["source"] = document.pop(source, "")
    return document
