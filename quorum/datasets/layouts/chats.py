"""Chats that `dataset.columns.output=messages` names: the turns, with one system's replies."""

from quorum.datasets.columns import ALIASES, SOURCES
from quorum.datasets.loader import Loader
from quorum.io.files import file_stem
from quorum.io.tables import Row, Table, fold


def matches(table: Table) -> bool:
    is_chat = fold(table.headings.get("output", "")) in ("messages", *ALIASES["messages"])
    return is_chat and not {*SOURCES} & {*table.columns}


def reshape(table: Table, loader: Loader) -> Table:
    def chat(row: Row) -> dict[str, object]:
        own: dict[str, object] = {"system": file_stem(table.path), **row.cells}
        own["messages"] = own.pop("output", "")
        return own

    return table.rewritten(table.rows, chat)
