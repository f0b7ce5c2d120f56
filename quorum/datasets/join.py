"""Join one direction's entries by id, into items and each system's output for them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from string import digits

from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.languages import ENGLISH
from quorum.core.wording import listed
from quorum.datasets.entries import Entry, Output
from quorum.records.outputs import Item

_MOST_IDS_LISTED = 6
_MOST_DIGITS = 20


def join(
    entries: Sequence[Entry], dataset: str, skip_incomplete: bool, context: int
) -> list[tuple[Item, dict[str, Output]]]:
    """The items in file order, each with its outputs by system."""
    by_id = grouped(entries, lambda entry: entry.item_id or "")
    by_system = grouped(entries, lambda entry: entry.system)
    for own in by_system.values():
        _refuse_repeated_ids(own, by_id)
    systems = {
        system: {entry.item_id: entry for entry in own}
        for system, own in by_system.items()
        if system is not None
    }
    for system, rows in systems.items():
        if len(rows) < len(by_id) and not skip_incomplete:
            example = next(others[0] for item_id, others in by_id.items() if item_id not in rows)
            raise QuorumError(
                f"{example.where}: {system} has no output for this item; in {example.direction}, "
                f"{_absent(rows, by_id)} absent. Add the outputs, or set "
                "dataset.skip_incomplete=true."
            )
    items = [
        _item(dataset, item_id, rows)
        for item_id, rows in by_id.items()
        if sum(row.system is not None for row in rows) == len(systems)
    ]
    if context:
        _add_context(items, by_id, context)
    return [
        (item, {system: _output(rows[item.item_id], item) for system, rows in systems.items()})
        for item in items
    ]


def _refuse_repeated_ids(entries: Sequence[Entry], all_ids: Iterable[str]) -> None:
    """The entries are one system's, or those of no system."""
    firsts = {entry.item_id: entry for entry in reversed(entries)}
    for entry in entries:
        if (first := firsts[entry.item_id]) is not entry:
            whose = f" for {entry.system}" if entry.system else ""
            absent = entry.system and _absent(firsts, all_ids)
            also = f", and {absent} absent" if absent else ""
            raise QuorumError(
                f"{entry.where}: id {entry.item_id} is repeated in {entry.direction}{whose} (first "
                f"at {first.where}){also}. Give each item its own id, once for a system."
            )


def _absent(rows: dict[str | None, Entry], ids: Iterable[str]) -> str:
    absent = [item_id for item_id in ids if item_id not in rows]
    if len(absent) < 2:
        return f"id {absent[0]} is" if absent else ""
    return f"ids {listed(absent, _MOST_IDS_LISTED)} are"


def _item(dataset: str, item_id: str, rows: Sequence[Entry]) -> Item:
    source = _agreed(rows, "source")
    if not source.source.strip():
        raise QuorumError(
            f"{source.where}: id {item_id} has no source text. Fill it in, name its column with "
            "dataset.columns.source=NAME, or add the file of questions to dataset.path."
        )
    referenced = _agreed(rows, "reference")
    return Item(
        dataset=dataset,
        language=source.language.name,
        source_language=(source.source_language or ENGLISH).name,
        item_id=item_id,
        source=source.source,
        reference=referenced.reference,
        more_references=list(referenced.references[1:]),
        doc_id=next((row.doc_id for row in rows if row.doc_id), None),
        metadata={name: cell for row in rows for name, cell in row.metadata.items()},
        variety=source.variety or source.language.name.title(),
        turns=list(source.turns),
        history=list(_agreed(rows, "history").history),
        rubric=_agreed(rows, "rubric").rubric,
        checks=_agreed(rows, "checks").checks,
    )


def _agreed(rows: Sequence[Entry], part: str) -> Entry:
    """The first row that has this part of the item. Others that have it must agree."""
    first, agreed = rows[0], ""
    for row in rows:
        value = getattr(row, part) or ""
        text = (value if isinstance(value, str) else "".join(value)).strip()
        if text and not agreed:
            first, agreed = row, text
        elif text and text != agreed:
            raise QuorumError(
                f"{row.where}: id {row.item_id} has another {part} than at {first.where}, "
                "so the rows are misaligned. Give the same item the same id for every system."
            )
    return first


def _output(entry: Entry, item: Item) -> Output:
    replies = (entry.output,) if isinstance(entry.output, str) else entry.output
    turns = max(len(item.turns), 1)
    if len(replies) != turns and any(replies):
        raise QuorumError(
            f"{entry.where}: {len(replies)} replies to {turns} turns. "
            "Give the output as a JSON list with one reply for each turn."
        )
    return replies if item.turns else "".join(replies)


def _add_context(items: Sequence[Item], by_id: dict[str, list[Entry]], size: int) -> None:
    """The `context` column, then the preceding segments, also those that were skipped."""
    documents: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for item_id, rows in by_id.items():
        if doc_id := next((row.doc_id for row in rows if row.doc_id), None):
            documents[doc_id, rows[0].metadata.get("locale")].append(item_id)
    before: dict[str, list[str]] = {}
    for ids in map(_in_reading_order, documents.values()):
        sources = [_agreed(by_id[item_id], "source").source for item_id in ids]
        before |= {item_id: sources[max(at - size, 0) : at] for at, item_id in enumerate(ids)}
    for item in items:
        parts = (item.metadata.get("context"), *before.get(item.item_id, ()))
        item.context = "\n".join(filter(None, parts)) or None


def _in_reading_order(ids: list[str]) -> list[str]:
    """By their numbers if the ids differ only in a final number, and else as in the file."""
    stems = {item_id.rstrip(digits) for item_id in ids}
    if len(stems) > 1 or stems & {*ids}:
        return ids
    start = len(stems.pop())
    return sorted(ids, key=lambda item_id: item_id[start:].zfill(_MOST_DIGITS))
