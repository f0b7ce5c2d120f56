"""Read cells that may hold structure: outputs, lists of references and metadata."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from quorum.config.kinds import TaskKind
from quorum.core.errors import QuorumError
from quorum.io.files import json_values
from quorum.io.formats import Nested, cell_text, python_as_json
from quorum.io.tables import Row, at_path

# An API's whole reply, as JSON or as Python prints it.
_API_REPLY = re.compile(r"""\s*\{(?=.*["']model["']:).*["']choices["']: ?\[""", re.DOTALL)


def inside(row: Row, column: str, *path: str) -> Any:
    """The JSON value in a cell, or what lies at a path in it. The column's case is ignored."""
    cell = next((cell for name, cell in row.cells.items() if name.lower() == column), "")
    try:
        return at_path(parsed(cell, f"{row.where}: {column}"), path)
    except QuorumError as error:
        raise QuorumError(f"{error} Use the file as it was written.") from None
    except LookupError:
        raise row.error(
            f"{column} has no {'.'.join(path)}. Use the file as it was written."
        ) from None


def plain_text(row: Row, column: str, role: str, kind: TaskKind) -> str:
    """A cell that must be text. An object's other fields would tell a judge who wrote it."""
    value = json.loads(cell) if isinstance(cell := row[column], Nested) else None
    if isinstance(value, dict):
        raise _not_text(row, role, value)
    # A list can be the answer to a prompt, but is never a sentence.
    if isinstance(value, list) and kind.translates:
        if len(value) > 1 or not all(isinstance(text, str) for text in value):
            raise _not_text(row, role, value)
        return "".join(value)
    return str(cell)


def _not_text(row: Row, role: str, value: list[Any] | dict[Any, Any]) -> QuorumError:
    if isinstance(value, dict):
        what, path = f"an object with {', '.join(map(str, list(value)[:8])) or 'no keys'}", "KEY"
    else:
        what, path = (
            ("a list of objects", "0.KEY") if isinstance(value[0], dict) else ("a list", "0")
        )
    return row.error(
        f"the {role} is {what}. Name the text in it with dataset.columns.{role}=COLUMN.{path}, "
        "or save it as a string."
    )


def answer(row: Row, column: str, kind: TaskKind) -> str:
    """A model's output: the text in the cell, or in the API reply or chat message that it holds."""
    cell = row[column]
    if isinstance(cell, Nested) or _API_REPLY.match(cell[:2000]):
        value = parsed(cell, f"{row.where}: {column}")
        if (found := answer_in(value)) is not None:
            return found
        if cell.startswith("[{"):
            raise _not_text(row, "output", value)
    # In a CSV file an object is text. One that names the row's own model is a log, not an answer.
    is_suspect = (system := row["system"].strip()) and system in cell and "model" in cell
    if is_suspect and isinstance(value := structure(cell), dict) and system == value.get("model"):
        raise _not_text(row, "output", value)
    return plain_text(row, column, "output", kind)


def answer_in(value: Any) -> str | None:
    """The text of an assistant's message, or of a reply as the providers and Inspect write it."""
    match value:
        case {"object": "response", "output": list(steps)}:
            return "".join(filter(None, map(answer_in, steps)))
        case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:
            return content_text(
                [p for p in parts if not (isinstance(p, dict) and p.get("thought"))]
            )
        case {"candidates": [{"finishReason": _}, *_]} | {"promptFeedback": {"blockReason": _}}:
            return ""
        case {"choices": [{"message": {"content": content}} | {"text": content}, *_]}:
            return content_text(content)
        case {"role": "assistant", "content": content} | [
            {"role": "assistant", "content": content}
        ]:
            return content_text(content)
        case {"choices": list(), "completion": str(content)} | [str(content)]:
            return content
    return None


def content_text(content: Any) -> str | None:
    """A message's content, which may be a list of parts. None for an object that has no text."""
    if isinstance(content, dict):
        content = content.get("answer", content.get("text", content))
    if isinstance(content, list):
        parts = [part.get("text", "") if isinstance(part, dict) else part for part in content]
        return "".join(map(str, parts))
    return None if isinstance(content, dict) else "" if content is None else str(content)


def references(row: Row, columns: Sequence[str], kind: TaskKind) -> tuple[str, ...]:
    """The references that are not blank. One cell may list several, or hold them by name."""
    texts: list[object] = []
    for column in columns:
        several = _several_references(row, column, kind)
        if isinstance(several, dict):
            # WMT25 wraps each reference in an object, and WMT26 does not.
            several = [r.get("ref", r) if isinstance(r, dict) else r for r in several.values()]
        texts += [plain_text(row, column, "reference", kind)] if several is None else several
    if not all(isinstance(text, str | None) for text in texts):
        raise row.error("references must be a list of texts.")
    return tuple(text for text in texts if isinstance(text, str) and text.strip())


def _several_references(row: Row, column: str, kind: TaskKind) -> Any:
    """The list or mapping in the cell. None where the cell is one reference."""
    is_list = row[column].lstrip().startswith("[")
    if column == "references" and (is_list or isinstance(row[column], Nested)):
        return parsed(row[column].lstrip(), f"{row.where}: references")
    # An answer to a prompt may be JSON itself, and so may the translation of JSON.
    may_be_json = not kind.translates or row["source"].lstrip().startswith(("[", "{"))
    if may_be_json or not (is_list or column == "references"):
        return None
    several = structure(row[column].lstrip())
    has_no_text = isinstance(several, list) and not any(isinstance(t, str) for t in several)
    return None if has_no_text else several


def metadata(row: Row, names: Mapping[str, str]) -> dict[str, str]:
    """The cells that are not blank. The keys of an object called `metadata` count as columns."""
    own = {name: cell for column, name in names.items() if (cell := row[column].strip())}
    if not isinstance(inner := structure(own.get("metadata", "")), dict):
        return own
    return {str(k): text for k, v in inner.items() if (text := cell_text(v).strip())} | own


def structure(cell: str) -> Any:
    """The list or mapping in a cell, as JSON or as pandas saves one. None for any other text."""
    try:
        return parsed(cell, "") if cell.lstrip().startswith(("[", "{")) else None
    except QuorumError:
        return None


def parsed(cell: str, where: str) -> Any:
    """The one value in a cell, as JSON or as Python prints it."""
    try:
        values = [value for _, value in json_values(cell, where)]
    except QuorumError:
        if (text := python_as_json(cell)) is None:
            raise
        values = [value for _, value in json_values(text, where)]
    if len(values) != 1:
        raise QuorumError(f"{where} must be one JSON value. Put several in a list.")
    return values[0]
