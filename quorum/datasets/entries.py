"""The entry: the one form into which every layout and data set is read."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from quorum.config.kinds import TaskKind
from quorum.core.errors import QuorumError, suggestion
from quorum.core.languages import ENGLISH, Language, direction_name

# One text, or a reply to each turn of a dialogue.
Output = str | tuple[str, ...]


@dataclass(slots=True, kw_only=True)
class Entry:
    """What one row says about one item and, if it names one, about one system."""

    # For messages: "outputs.csv, line 7".
    where: str
    language: Language
    # None: the data does not say, and `load_dataset` fills it in.
    source_language: Language | None = None
    # None: the item is known by its text.
    item_id: str | None = None
    # Empty: another row has it.
    source: str = ""
    turns: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    doc_id: str | None = None
    # The target language with its region, where the data gives one: "pt-BR".
    locale: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    rubric: str | None = None
    checks: str | None = None
    system: str | None = None
    output: Output = ""
    # The language as prompts name it, if that is not its plain name: "Portuguese (Brazil)".
    variety: str | None = None

    @property
    def direction(self) -> str:
        return direction_name((self.source_language or ENGLISH).name, self.language.name)

    @property
    def reference(self) -> str | None:
        return next(iter(self.references), None)

    def set_source(self, turns: Sequence[str], kind: TaskKind) -> None:
        if kind.has_turns:
            self.turns = tuple(turns)
            self.source = "\n\n".join(f"User: {turn}" for turn in turns)
        elif len(turns) > 1:
            raise QuorumError(f"{self.where}: the item has {len(turns)} turns. Add task=dialogue.")
        else:
            self.source = "".join(turns)


def keep_systems(entries: list[Entry], systems: Sequence[str]) -> list[Entry]:
    """Without the other systems' outputs. With no systems at all, only the items remain."""
    present = {entry.system for entry in entries if entry.system}
    for system in systems:
        if system not in present:
            hint = suggestion(system, present) or "Name a column that holds outputs."
            raise QuorumError(f"dataset.systems: the data has no system {system!r}. {hint}")
    return [e for e in entries if not systems or e.system is None or e.system in systems]


def unify_domains(entries: Iterable[Entry]) -> None:
    """`News` and `news` are one domain, under the spelling that comes first."""
    spellings: dict[str, str] = {}
    for entry in entries:
        if domain := entry.metadata.get("domain"):
            folded = unicodedata.normalize("NFKC", domain).casefold()
            entry.metadata["domain"] = spellings.setdefault(folded, domain)


def drop_output_columns(entries: Sequence[Entry]) -> list[str]:
    """Removes and names the metadata that differs between the rows of an item, such as a score."""
    first: dict[tuple[str, str | None, str], str] = {}
    varying = {
        name: None
        for entry in entries
        for name, cell in entry.metadata.items()
        if first.setdefault((entry.direction, entry.item_id, name), cell) != cell
    }
    for name in varying:
        for entry in entries:
            entry.metadata.pop(name, None)
    return list(varying)
