"""HealthBench and WildBench as they are published: a chat and its checklist in each row."""

from quorum.datasets.loader import Loader
from quorum.io.tables import Row, Table

# Each one's columns for the id, the chat and the checklist.
_BENCHMARKS = (
    ("prompt_id", "source", "rubrics"),
    ("session_id", "conversation_input", "checklist"),
)
# Long texts that would be taken for systems' outputs.
_UNUSED = ("ideal_completions_data", "canary", "intent", "secondary_tags")


def matches(table: Table) -> bool:
    return any({*columns} <= {*table.columns} for columns in _BENCHMARKS)


def reshape(table: Table, loader: Loader) -> Table:
    if not loader.is_graded:
        return table
    item_id, chat, _ = next(one for one in _BENCHMARKS if {*one} <= {*table.columns})

    def plain(row: Row) -> dict[str, object]:
        own = {k: cell for k, cell in row.cells.items() if k not in (item_id, chat, *_UNUSED)}
        return {**own, "item_id": row[item_id], "messages": row[chat]}

    return table.rewritten(table.rows, plain)
