"""Load a data set: its items, and any outputs that come with them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from quorum.config.dataset import DATASETS, DatasetConfig
from quorum.config.task import Task
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.language_id import language_other_than
from quorum.core.languages import ENGLISH, Direction, direction_label, matching
from quorum.core.reasoning import split_reasoning
from quorum.datasets.entries import Entry, drop_output_columns, keep_systems, unify_domains
from quorum.datasets.item_ids import number_by_text, qualify_ids
from quorum.datasets.join import join
from quorum.datasets.loader import Loader
from quorum.datasets.locales import choose_locales, name_varieties
from quorum.datasets.prompts import transcript
from quorum.datasets.tables import add_rows
from quorum.records.outputs import Generation, Item, provided_generation


@dataclass(frozen=True)
class Dataset:
    """The items that a run asked for, and the outputs that the data has for them."""

    # By `direction_name`, in file order.
    items: dict[str, list[Item]]
    # By system and item key, as the file has them. Empty when models must generate.
    outputs: dict[str, dict[str, str]] = field(default_factory=dict)
    # For dialogues, the same turn by turn.
    replies: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # Why a language that was asked for has no items.
    failures: dict[str, str] = field(default_factory=dict)
    # By language, how many items were left out as some system lacks them.
    skipped: dict[str, int] = field(default_factory=dict)
    # The directions that each language asked for stands for, loaded or not.
    meanings: dict[str, list[str]] = field(default_factory=dict)
    # Why default models must not generate: the files seem to hold outputs that were not read.
    unread: str | None = None

    def systems(self, language: str) -> list[str]:
        """The systems with outputs in a language. Each has one for every item."""
        key = self.items[language][0].key
        return [system for system, outputs in self.outputs.items() if key in outputs]

    def generation(self, system: str, item: Item) -> Generation:
        """A provided output as it is stored and judged, with any reasoning set apart."""
        raw = self.replies[system][item.key] if item.turns else [self.outputs[system][item.key]]
        parts = [split_reasoning(reply) for reply in raw]
        replies = [answer for answer, _ in parts]
        reasoning = "\n\n".join(thought for _, thought in parts if thought) or None
        generation = provided_generation(system, item, transcript(item, replies), reasoning)
        return replace(generation, replies=replies) if item.turns else generation


def load_dataset(
    config: DatasetConfig,
    task: Task,
    languages: Sequence[str] | None = None,
    source_language: str | None = None,
    context: int = 0,
) -> Dataset:
    """Without `languages`: every direction of a file or sample, and all 26 of a hub data set."""
    loader = Loader(config, task, languages or (), source_language)
    read_entries(loader)
    return assemble(loader, context)


def read_entries(loader: Loader) -> None:
    """Reads the data set, and keeps the entries of the systems and locales that were asked for."""
    config = loader.config
    if (rows := DATASETS.find(config.name)(loader)) is not None:
        add_rows(loader, rows, f"dataset={config.name}")
    _fill_in_sources(loader)
    if config.systems is not None:
        loader.entries = keep_systems(loader.entries, config.systems)
    choose_locales(loader)


def assemble(loader: Loader, context: int) -> Dataset:
    """Gives the entries their final ids and metadata, and joins them, direction by direction."""
    loader.notes += qualify_ids(loader.entries)
    number_by_text(loader.entries)
    name_varieties(loader.entries)
    unify_domains(loader.entries)
    if varying := drop_output_columns(loader.entries):
        loader.notes.append(
            f"Columns that differ between the rows of one item are not kept: {', '.join(varying)}."
        )
    by_direction = grouped(loader.entries, lambda entry: entry.direction)
    meanings = {text: _meaning(one, by_direction, loader) for text, one in loader.asked.items()}
    dataset = Dataset(items={}, failures=loader.failures, meanings=meanings)
    for name in dict.fromkeys(chain(*meanings.values()) if meanings else by_direction):
        if name in by_direction:
            _add_direction(dataset, name, by_direction[name], loader, context)
    if not dataset.items:
        raise QuorumError(next(iter(loader.failures.values()), "The data set has no items."))
    loader.notes += _doubts(dataset, loader, context)
    is_settled = dataset.outputs or not loader.config.path or loader.config.systems == ()
    unread = None if is_settled else next(iter(loader.unread), None)
    return replace(dataset, notes=tuple(dict.fromkeys(loader.notes)), unread=unread)


def _fill_in_sources(loader: Loader) -> None:
    """Where the data does not name the source language, the run's settings do."""
    unstated = (entry for entry in loader.entries if not entry.source_language)
    for target, entries in grouped(unstated, lambda entry: entry.language).items():
        asked = [direction for direction in loader.asked.values() if direction.target == target]
        sources = {direction.source or loader.default_source for direction in asked}
        source = sources.pop() if len(sources) == 1 else loader.default_source
        for entry in entries:
            entry.source_language = source
        if not loader.source_language and not any(direction.source for direction in asked):
            loader.assumed_english.add(entries[0].direction)
    # A prompt and its answer in one language are no direction.
    for entry in () if loader.traits.translates else loader.entries:
        if entry.source_language == entry.language:
            entry.source_language = ENGLISH


def _meaning(asked: Direction, read: Collection[str], loader: Loader) -> list[str]:
    """The directions that one value of `language` stands for. An absent one becomes a failure."""
    offered = [*read, *(name for name in loader.offered if name not in read)]
    if names := matching(asked, read, loader.default_source):
        others = [n for n in offered if not asked.source and n.endswith(f"-{asked.target.name}")]
        if left_out := [name for name in others if name not in names]:
            loader.notes.append(
                f"language={asked} is {direction_label(names[0], in_full=True)}. "
                f"The data also has {', '.join(left_out)}, which can be named in language=."
            )
        return names
    name = Direction(asked.source or loader.default_source, asked.target).name
    has = f"; it has {', '.join(offered)}" if offered else ""
    problem = f"dataset={loader.config.name} has no {asked} items{has}. Set language=."
    loader.failures.setdefault(name, problem)
    return [name]


def _doubts(dataset: Dataset, loader: Loader, context: int) -> Iterator[str]:
    """Notes on settings that the data does not seem to fit. A default that does not is refused."""
    every = dataset.items.values()
    if context and not any(item.context for items in every for item in items):
        yield "The data has no doc_id or context column to take context from, so none is shown."
    if not loader.traits.translates:
        return
    if ENGLISH.name in dataset.items:
        yield (
            "English items were read as translations into English. Name their source language "
            "with source_language=, or if they are prompts, run with task=instruction."
        )
    for name, items in dataset.items.items():
        origin = items[0].source_language
        if other := language_other_than(origin, [item.source for item in items]):
            doubt = (
                f"Sources that were read as {origin.title()} look like {other}. Set "
                "source_language=, or if they are prompts, run with task=instruction."
            )
            if name in loader.assumed_english:
                loader.refuse(QuorumError(doubt))
            else:
                yield doubt


def _add_direction(
    dataset: Dataset, language: str, entries: list[Entry], loader: Loader, context: int
) -> None:
    if loader.config.systems == ():
        # Of the rows that several systems have for an item, one system's will do.
        last_system = {entry.item_id: entry.system for entry in entries if entry.source}
        once = (e for e in entries if last_system.get(e.item_id, e.system) == e.system)
        entries = [replace(entry, system=None) for entry in once]
    if not (joined := join(entries, loader.config.name, loader.skip_incomplete, context)):
        loader.failures[language] = (
            f"No {language} item has an output from every system. Choose with dataset.systems=."
        )
        return
    if skipped := len({entry.item_id for entry in entries}) - len(joined):
        dataset.skipped[language] = skipped
        loader.notes.append(f"Items left out in {language}, as some system lacks them: {skipped}.")
    dataset.items[language] = [item for item, _ in joined]
    for item, outputs in joined:
        for system, output in outputs.items():
            if isinstance(output, tuple):
                dataset.replies.setdefault(system, {})[item.key] = output
                output = transcript(item, output)
            dataset.outputs.setdefault(system, {})[item.key] = output
