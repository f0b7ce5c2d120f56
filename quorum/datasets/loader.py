"""The state of one reading of a data set, which every reader is given."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from quorum.config.dataset import DatasetConfig
from quorum.config.task import Task
from quorum.core.errors import QuorumError
from quorum.core.language_id import language_other_than
from quorum.core.languages import (
    ENGLISH,
    Direction,
    find_direction,
    find_language,
    locale_in,
    matching,
)
from quorum.datasets.columns import ALIASES
from quorum.datasets.conversations import Conversation, read_conversation
from quorum.datasets.entries import Entry
from quorum.datasets.prompts import metadata_slots
from quorum.io.tables import Row, Table, as_table, fold, read_table
from quorum.io.xml import read_xml
from quorum.records.outputs import CRITERIA_COLUMNS


class Loader:
    """What a run asks of a data set, and what has been read so far.

    Other packages' data sets use `config`, `kind`, `directions` and `notes`.
    """

    def __init__(
        self, config: DatasetConfig, task: Task, languages: Sequence[str], source: str | None
    ) -> None:
        self.config, self.task = config, task
        self.kind, self.traits = task.kind, task.traits
        # Each value of the setting `language`, with its direction, and its locale such as "pt-BR".
        self.asked = {text: find_direction(text) for text in languages}
        self.locales = {text: locale_in(text, one.target) for text, one in self.asked.items()}
        # None: all that the data has.
        self.directions = list(self.asked.values()) or None
        # None: English, unless the data says otherwise.
        self.source_language = find_language(source) if source else None
        self.default_source = self.source_language or ENGLISH
        # The source languages of the directions asked for.
        sources = [direction.source or self.default_source for direction in self.asked.values()]
        self.sources = list(dict.fromkeys(sources)) or [self.default_source]
        self.is_graded = bool(task.rubric and task.rubric.is_graded)
        # The columns that the task's prompts and criteria use, folded. They hold no outputs.
        self.inputs = {*map(fold, metadata_slots([task.system, task.prompt]))}
        self.inputs.update(CRITERIA_COLUMNS if self.is_graded else ())

        self.entries: list[Entry] = []
        # What the user should know, such as what was guessed.
        self.notes: list[str] = []
        # Why a direction could not be read.
        self.failures: dict[str, str] = {}
        # The directions that the data has, read or not.
        self.offered: list[str] = []
        # Those that are from English only because nothing says otherwise.
        self.assumed_english: set[str] = set()
        # A layout sets this too, if its systems need not have the same items.
        self.skip_incomplete = config.skip_incomplete
        # Each names a column or file that may hold unread outputs, and says how to have them read.
        self.unread: list[str] = []

    @property
    def mapped(self) -> dict[str, str]:
        """The setting `dataset.columns`."""
        return self.config.columns.model_dump(exclude_none=True)

    @property
    def only_direction(self) -> Direction | None:
        return self.directions[0] if self.directions and len(self.directions) == 1 else None

    def read_table(self, path: str) -> Table:
        return read_table(
            path, (), tuple(ALIASES), columns=self.mapped, aliases=ALIASES, on_doubt=self.refuse
        )

    def as_table(self, rows: Iterable[Mapping[str, object]], name: str) -> Table:
        """Rows that are in memory. `name` stands for a file's in messages."""
        return as_table(rows, name, (), tuple(ALIASES), columns=self.mapped, aliases=ALIASES)

    def read_xml(self, path: str) -> Element:
        return read_xml(path)

    def conversation(self, row: Row, column: str) -> Conversation:
        return read_conversation(row, column)

    def refuse(self, error: QuorumError) -> None:
        """For data that can be read, but probably not as it was meant."""
        raise error

    def note_left_out(self, what: str, count: int) -> None:
        if count:
            self.notes.append(f"{what} are left out: {count}.")

    def choose(self, offered: Collection[Direction]) -> list[Direction]:
        """Those of the data's directions that the run asks for, so that others can stay unread."""
        by_name = {direction.name: direction for direction in offered}
        self.offered += (name for name in by_name if name not in self.offered)
        if not self.directions:
            return list(offered)
        names = (n for d in self.directions for n in matching(d, by_name, self.default_source))
        return [by_name[name] for name in dict.fromkeys(names)]

    def with_guess(self, guess: Direction | None, *, is_final: bool) -> Direction | None:
        """The run's only direction, completed by what a file's name suggests.

        Settings prevail unless the guess is final, as where several files name different pairs.
        """
        asked = None if is_final and guess else self.only_direction
        if not guess or (asked and (asked.source or asked.target != guess.target)):
            return asked
        if not self.traits.translates or (self.source_language and not is_final):
            return Direction(None, guess.target)
        return guess

    def direction_or_english(
        self, path: str, direction: Direction | None, texts: Sequence[str]
    ) -> Direction:
        """For data without a language column. Prompts are taken as English if they look it."""
        if direction:
            return direction
        if self.traits.translates:
            raise QuorumError(
                f"{path} does not say which language it is translated into. Add a language "
                "column or one language, such as language=german. If it holds prompts, add "
                "task=instruction."
            )
        if other := language_other_than(ENGLISH.name, texts):
            raise QuorumError(
                f"{path} does not say which language it is in, and its texts look like {other}. "
                f"Add a language column, or set language={other.split()[0].lower()}."
            )
        return Direction(None, ENGLISH)
