"""A cell that lists texts or chat messages, as a conversation."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from quorum.datasets import cells
from quorum.io.tables import Row

Message = dict[str, Any]

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_STEP = "step"
_TOOL_ROLES = ("tool", "function", "ipython", "function_call", "observation")
_TOOL_TYPES = {"tool_result", "function_call", "function_call_output"}
_TOOL_KEYS = {"functionResponse", "function_response"}


@dataclass(frozen=True)
class Conversation:
    # Each turn of the user's, reply of the assistant's and step with a tool, as role and text.
    said: list[tuple[str, str]]

    @property
    def turns(self) -> list[str]:
        return [text for role, text in self.said if role == "user"]

    @property
    def replies(self) -> list[str]:
        return [text for role, text in self.said if role == "assistant"]

    @property
    def ends_with_step(self) -> bool:
        return bool(self.said) and self.said[-1][0] == _STEP

    def split(self) -> tuple[list[str], list[str]]:
        """The history, which ends with the last reply that a turn follows, and the turns after it.

        In the history, user and assistant alternate: messages in a row from one are joined.
        """
        spoken = groupby((each for each in self.said if each[0] != _STEP), key=itemgetter(0))
        runs = [(role, [text for _, text in run]) for role, run in spoken]
        last = max((at for at, (role, _) in enumerate(runs) if role == "user"), default=0)
        history = ["\n\n".join(texts) for _, texts in runs[:last]]
        return history, [text for role, texts in runs[last:] if role == "user" for text in texts]


def read_conversation(row: Row, column: str) -> Conversation:
    """The messages in a cell, as turns, replies and steps.

    A system message goes at the head of the next turn, and so does what the assistant says before
    the first. Calls of tools and their results are steps towards a reply, and have no text.
    """
    listed = messages(row, column)
    roles = [_STEP if _is_step(message) else role_of(message) for message in listed]
    opening = roles.index("user") if "user" in roles else 0
    said, preamble = [], ""
    for at, (message, role) in enumerate(zip(listed, roles, strict=True)):
        text = "" if role == _STEP else text_of(message, row, column)
        if role == "user":
            said.append((role, preamble + text))
            preamble = ""
        elif role == "system" and text:
            preamble += f"{text}\n\n"
        elif role == "assistant" and at < opening:
            preamble += f"The assistant said: {text}\n\n"
        elif role == _STEP or (role == "assistant" and roles[at + 1 : at + 2] != [_STEP]):
            said.append((role, text))
    return Conversation(said)


def messages(row: Row, column: str) -> list[Message]:
    """A text without a role is a message, and so is a cell that holds no list."""
    cell = row[column]
    if not cell.lstrip().startswith("["):
        return [{"content": cell}] if cell.strip() else []
    listed = cells.parsed(cell, f"{row.where}: {column}")
    # Older Arena-Hard and MT-Bench answers: [{"turns": [...]}]
    if listed and isinstance(listed[0], dict) and isinstance(listed[0].get("turns"), list):
        listed = listed[0]["turns"]
    return [each if isinstance(each, dict) else {"content": each} for each in listed]


def role_of(message: Message) -> str:
    role = str(message.get("role") or message.get("from") or "user").lower()
    return _ROLES.get(role, role)


def text_of(message: Message, row: Row, column: str) -> str:
    text = cells.content_text(message.get("content", message.get("value", message)))
    if text is None:
        raise row.error(f"{column} must list texts, or messages with a role and content.")
    return text


def _is_step(message: Message) -> bool:
    """Whether it is a tool's call or result, however its API marks that."""
    content = message.get("content")
    parts = [message, *content] if isinstance(content, list) else [message]
    types = {str(part.get("type")) for part in parts if isinstance(part, dict)}
    keys = {key for part in parts if isinstance(part, dict) for key in part if part[key]}
    is_bare_call = "tool_calls" in keys and "content" not in message
    is_marked = bool(types & _TOOL_TYPES or keys & _TOOL_KEYS)
    return is_bare_call or is_marked or role_of(message) in _TOOL_ROLES
