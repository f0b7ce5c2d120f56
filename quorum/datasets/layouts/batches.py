"""The requests and replies of OpenAI's, Anthropic's and Gemini's batch APIs."""

from typing import Any

from quorum.datasets import cells
from quorum.datasets.columns import SOURCES
from quorum.datasets.loader import Loader
from quorum.io.files import file_name
from quorum.io.tables import Row, Table

_REQUESTS = ("body", "params", "request")


def matches(table: Table) -> bool:
    """Vertex AI repeats each request beside its reply, and needs no id."""
    if {*SOURCES} & {*table.columns} or not {"custom_id", "key", "request"} & {*table.columns}:
        return False
    reply = ["output"] if table.headings.get("output") == "response" else []
    parts = (table.rows[0][name] for name in (*_REQUESTS, "result", "error", *reply))
    return any(isinstance(cells.structure(part), dict) for part in parts)


def reshape(table: Table, loader: Loader) -> Table:
    if not {"output", "result", "error"} & {*table.columns}:
        return table.rewritten(table.rows, _request, keep=loader.mapped)
    answers = {row.line: _answer(row) for row in table.rows}
    rows = [row for row in table.rows if answers[row.line] is not None]
    name = file_name(table.path)
    if failed := len(table.rows) - len(rows):
        loader.skip_incomplete = True
        loader.note_left_out(f"Requests that failed in {name}", failed)
    if not rows:
        loader.unread.append(f"Every request in {name} failed. Run the batch again")
    return table.rewritten(
        rows, lambda row: _request(row) | {"output": answers[row.line]}, keep=loader.mapped
    )


def _request(row: Row) -> dict[str, object]:
    """A line's id, and the chat that it asks about, if it has either."""
    item_id = row["custom_id"] or row["key"]
    found: dict[str, object] = {"item_id": item_id} if item_id else {}
    if not (column := next((name for name in _REQUESTS if row[name]), None)):
        return found
    match body := cells.inside(row, column):
        case {"messages": list(chat)} | {"input": list(chat)}:
            pass
        case {"input": str(text)} | {"prompt": str(text)}:
            chat = [{"role": "user", "content": text}]
        case {"contents": list(contents)} if all(isinstance(each, dict) for each in contents):
            chat = [{"role": each.get("role"), "content": each.get("parts")} for each in contents]
        case _:
            raise row.error(f"{column} is no request for text. Use the file as it was sent.")
    names = ("system", "instructions", "system_instruction", "systemInstruction")
    system = next(filter(None, map(body.get, names)), None)
    preamble = system.get("parts") if isinstance(system, dict) else system
    return found | {"messages": [{"role": "system", "content": preamble}, *chat]}


def _answer(row: Row) -> str | None:
    """None where the server failed, which says nothing about the model."""
    reply: Any = cells.structure(row["result"] or row["output"])
    match reply:
        case {"status_code": 200, "body": body} | {"type": "succeeded", "message": body}:
            reply = body
        case {"status_code": _} | {"type": "errored" | "canceled" | "expired"}:
            return None
    if row["error"] or not reply:
        return None
    if (answer := cells.answer_in(reply)) is None:
        raise row.error("the reply holds no generated text. Use the file as the API wrote it.")
    return answer
