"""FLORES+, ArenaHard-EU and any other data set on the Hugging Face Hub."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache

from quorum.config.dataset import DatasetConfig
from quorum.core.errors import QuorumError
from quorum.core.languages import ENGLISH, EUROPEAN, Direction, Language, locale_in, parse_language
from quorum.core.resources import CONF
from quorum.datasets.entries import Entry
from quorum.datasets.hub_client import HubClient
from quorum.datasets.loader import Loader
from quorum.datasets.naming import common_language, direction_in_path
from quorum.datasets.tables import add_table
from quorum.io.files import read_document
from quorum.io.tables import Row, Table, as_table


def read_hub(loader: Loader) -> None:
    client = _client(loader)
    if "{" not in (subset := loader.config.subset or ""):
        language = common_language(subset)
        guess = direction_in_path(subset) or (Direction(None, language) if language else None)
        direction = loader.with_guess(guess, is_final=False)
        add_table(loader, _table(client, loader, subset), direction)
        return

    def read(direction: Direction) -> None:
        table = _table(client, loader, _subset(loader.config, direction.target))
        # The subset decides the language, whatever codes the data set's own column uses.
        table = replace(table, columns=tuple(name for name in table.columns if name != "language"))
        add_table(loader, table, direction)

    _each_direction(loader, read)


def read_arenahard_eu(loader: Loader) -> None:
    if loader.traits.translates:
        raise QuorumError("ArenaHard-EU holds prompts, not translations. Add task=instruction.")
    loader.notes.append("ArenaHard-EU's prompts are machine-translated from English.")
    loader.config = loader.config.model_copy(update={"systems": ()})
    read_hub(loader)


def _client(loader: Loader) -> HubClient:
    """It first gives `loader.config` the data set's default id, subset and split."""
    config = loader.config
    defaults = read_document(CONF / "dataset" / f"{config.name}.yaml")
    update = {key: getattr(config, key) or defaults[key] for key in ("id", "subset", "split")}
    loader.config = config = config.model_copy(update=update)
    if config.path or config.source:
        raise QuorumError(f"dataset={config.name} reads no file of yours. Use dataset=file.")
    if not config.id:
        raise QuorumError("dataset=hub needs a data set. Add dataset.id=OWNER/NAME.")
    return HubClient(config.id, config.split, config.revision)


def _subset(config: DatasetConfig, language: Language) -> str:
    subset = config.subset or ""
    for slot, code in asdict(language).items():
        subset = subset.replace(f"{{{slot}}}", code or "")
    return subset


def _each_direction(loader: Loader, read: Callable[[Direction], None]) -> None:
    """Reads each direction, and records those that fail.

    The default is the 26 languages. If one of them is the source, English takes its place.
    """
    source = loader.default_source
    every = [Direction(None, ENGLISH if one == source else one) for one in EUROPEAN]
    by_name = {
        Direction(asked.source or source, asked.target).name: asked
        for asked in loader.directions or every
    }
    for name, direction in by_name.items():
        before = len(loader.entries)
        try:
            read(direction)
        except QuorumError as error:
            del loader.entries[before:]
            loader.failures[name] = str(error)


def _table(client: HubClient, loader: Loader, subset: str) -> Table:
    rows = client.rows(subset or None)
    # Translation data sets nest their texts: {"translation": {"en": ..., "de": ...}}
    flat = (row | row.pop("translation") if _nests_texts(row) else row for row in rows)
    return loader.as_table(flat, f"{client.dataset_id} {subset}".strip())


def _nests_texts(row: dict[str, object]) -> bool:
    return isinstance(row.get("translation"), dict)


def read_flores(loader: Loader) -> None:
    if not loader.traits.translates:
        raise QuorumError("FLORES+ holds sentences to translate. Use it with task=translation.")
    client = _client(loader)

    @cache
    def sentences(language: Language) -> dict[str, Row]:
        subset = _subset(loader.config, language)
        if language not in (ENGLISH, *EUROPEAN) and subset == language.flores:
            # The usual code is only a guess at its config: Sardinian is `srd_Latn`.
            named = (name for name in client.subsets() if parse_language(name) == language)
            subset = min(named, key=lambda name: (name != subset, len(name)), default=subset)
        table = as_table(client.rows(subset), f"{client.dataset_id} {subset}", ("id", "text"))
        if len(by_id := {row["id"]: row for row in table.rows}) < len(table.rows):
            raise QuorumError(f"{table.path} repeats an id. Set dataset.revision=.")
        return by_id

    def read(direction: Direction) -> None:
        origin, language = direction.source or loader.default_source, direction.target
        if language == origin:
            raise QuorumError(
                f"{origin.name.title()} is the source language. Choose another target, "
                "or a direction such as language=de-en."
            )
        sources, targets = sentences(origin), sentences(language)
        if sources.keys() != targets.keys():
            raise QuorumError(
                f"FLORES+ has other ids in {language.name.title()} than in {origin.name.title()}. "
                "Set dataset.revision=."
            )
        loader.entries += [
            Entry(
                where=targets[item_id].where,
                language=language,
                source_language=origin,
                item_id=item_id,
                source=row["text"],
                references=(targets[item_id]["text"],),
                # Each article gave a passage of a few sentences.
                doc_id=row["url"] or None,
                metadata={name: row[name] for name in ("domain", "topic") if row[name]},
                variety=language.flores_variety,
                locale=locale_in(language.flores_variety or "", language),
            )
            for item_id, row in sources.items()
        ]
        for one in (origin, language):
            if one.flores_variety:
                loader.notes.append(f"{one.name.title()} in FLORES+ is {one.flores_variety}.")

    if len(loader.sources) == 1:
        # If this fails, so would every direction.
        sentences(loader.sources[0])
    _each_direction(loader, read)
