"""The region of the target language, as the data or the `language` setting gives it."""

from collections.abc import Sequence

from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label, variety_name
from quorum.datasets.entries import Entry
from quorum.datasets.loader import Loader


def choose_locales(loader: Loader) -> None:
    """`language=pt-BR` selects that locale's rows, or is the locale of rows that name none."""
    left_out: set[int] = set()
    for name, entries in grouped(loader.entries, lambda entry: entry.direction).items():
        wanted = {
            loader.locales.get(text)
            for text, direction in loader.asked.items()
            if direction.target == entries[0].language
            if direction.source in (None, entries[0].source_language)
        }
        present = {entry.locale for entry in entries if entry.locale}
        if not wanted or None in wanted or wanted == present:
            continue
        if not present and len(wanted) == 1:
            [locale] = wanted
            for entry in entries:
                entry.locale = locale
        elif absent := sorted(map(str, wanted - present)):
            has = f"is in {', '.join(sorted(present))}" if present else "names no locale"
            raise QuorumError(
                f"language= asks for {absent[0]}, but the {direction_label(name)} data {has}. "
                f"Set language={name}."
            )
        else:
            ids = {entry.item_id for entry in entries if entry.locale in wanted}
            for entry in entries:
                if not (entry.locale in wanted if entry.locale else entry.item_id in ids):
                    left_out.add(id(entry))
            loader.notes.append(f"Rows in {', '.join(sorted(present - wanted))} were left out.")
    loader.entries = [entry for entry in loader.entries if id(entry) not in left_out]


def name_varieties(entries: Sequence[Entry]) -> None:
    """Prompts name an item's locale, unless its rows disagree or the data set has its own words."""
    for rows in grouped(entries, lambda entry: (entry.direction, entry.item_id)).values():
        if len(locales := {entry.locale for entry in rows if entry.locale}) == 1:
            variety = variety_name(rows[0].language, locales.pop())
            for entry in rows:
                entry.variety = entry.variety or variety
