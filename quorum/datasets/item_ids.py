"""Give items ids, where the data has none, or has them only within a locale or a document."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.datasets.entries import Entry

Scope = Callable[[Entry], str | None]


def number_by_text(entries: Iterable[Entry]) -> None:
    """Gives entries without an id one, from 1, so that equal sources share it."""
    numbers: dict[tuple[str, int], int] = {}
    seen: Counter[tuple[str, str | None, str]] = Counter()
    for entry in entries:
        if entry.item_id is None:
            text = entry.source.strip()
            seen[use := (entry.direction, entry.system, text)] += 1
            entry.item_id = str(numbers.setdefault((text, seen[use]), len(numbers) + 1))


def qualify_ids(entries: Sequence[Entry]) -> Iterator[str]:
    """Puts the locale or the document before ids that would repeat without it. Yields notes."""
    for direction, own in grouped(entries, lambda entry: entry.direction).items():
        # Two systems may label the same items `de-DE` and `de-AT`.
        by_system = grouped((e for e in own if e.locale), lambda entry: entry.system).values()
        if any(len({entry.locale for entry in rows}) > 1 for rows in by_system):
            _qualify(own, lambda entry: entry.locale)
            for entry in own:
                if entry.locale:
                    entry.metadata["locale"] = entry.locale
            locales = ", ".join(sorted({entry.locale for entry in own if entry.locale}))
            yield (
                f"{direction_label(direction)} has the locales {locales}, which count as one "
                "language. slices=[locale] shows the results of each."
            )
        if _qualify(own, lambda entry: entry.doc_id):
            yield "Ids start again in each document, so an item's id is DOCUMENT/ID."


def ids_repeat(entries: Sequence[Entry], scope: Scope) -> bool:
    """Whether some system has one id in two scopes."""
    scopes: dict[tuple[str | None, str | None], str | None] = {}
    return any(
        scopes.setdefault((entry.system, entry.item_id), scope(entry)) != scope(entry)
        for entry in entries
        if entry.item_id is not None and scope(entry)
    )


def _qualify(entries: Sequence[Entry], scope: Scope) -> bool:
    """Whether the ids had to be changed."""
    if not ids_repeat(entries, scope):
        return False
    for entry in entries:
        if entry.item_id is not None and scope(entry):
            entry.item_id = f"{scope(entry)}/{entry.item_id}"
    return True
