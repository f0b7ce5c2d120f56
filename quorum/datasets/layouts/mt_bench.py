"""MT-Bench's `reference_answer/`, which looks like a system's answers and holds references."""

from pathlib import Path

from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.wording import listed
from quorum.datasets.columns import ALIASES
from quorum.datasets.loader import Loader
from quorum.io.files import file_kind
from quorum.io.tables import KINDS, read_table


def matches(path: str) -> bool:
    return Path(path).parent.name == "reference_answer" and file_kind(path) in KINDS


def read(path: str, loader: Loader) -> None:
    """The answers go before any reference that a question has itself."""
    if not (questions := grouped(loader.entries, lambda entry: entry.item_id)):
        raise QuorumError(f"{path} holds references. Name the folder that has question.jsonl.")
    unmatched = []
    for row in read_table(path, ("item_id", "choices"), aliases=ALIASES).rows:
        chat = loader.conversation(row, "choices")
        answer = "\n\n".join(chat.replies or chat.turns)
        if not (entries := questions.get(row.filled("item_id"), [])):
            unmatched.append(row.filled("item_id"))
        given = (text for entry in entries for text in entry.references)
        references = tuple(dict.fromkeys(filter(None, (answer, *given))))
        for entry in entries:
            entry.references = references
    loader.notes.append(f"reference_answer/{Path(path).name} was read as references.")
    if unmatched:
        loader.notes.append(
            f"References in {Path(path).name} whose id no question has are left out: "
            f"{listed(unmatched)}."
        )
