"""Loads the items, outputs and judgments that a run used."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.core.grouping import grouped
from quorum.records.judgments import Judgment, Missing
from quorum.records.outputs import Generation, Item
from quorum.records.uses import ItemUse, JudgmentUse, OutputUse
from quorum.store import Store
from quorum.store.schema import to_records
from quorum.tables.columns import to_rows, to_values
from quorum.tables.stratum import Gaps, Outputs, StratumId

# Items whose answers and results are Python objects at one time. Those take ten times the memory
# that they do in a table.
BLOCK_ITEMS = 2000
# Task, language, judge, the model in slot A, that in slot B or None, and the block of items.
_Asked = tuple[str | int | None, ...]
_ASKED = ["task", "language", "judge", "model_a", "model_b", "block"]
_OUTPUT_SLOT = ["task", "language", "position", "model", "sample"]
# By (position, sample).
_Answered = dict[tuple[int, int], Judgment | Missing]
Answers = Mapping[_Asked, _Answered]
_Part = tuple[object, ...]
_NO_ROW = -1


def _output_uses(store: Store, *columns: str) -> pa.Table:
    return store.table(OutputUse, columns=[*_OUTPUT_SLOT, *columns])


def _unbroken(by_position: dict[int, Item]) -> Iterator[Item]:
    position = 0
    while position in by_position:
        yield by_position[position]
        position += 1


def used_items(store: Store) -> dict[StratumId, list[Item]]:
    uses = store.read(ItemUse)
    items = {item.key: item for item in store.find(Item, {use.item_key for use in uses})}
    found: dict[StratumId, dict[int, Item]] = defaultdict(dict)
    for use in uses:
        if item := items.get(use.item_key):
            found[use.task, use.language][use.position] = use.applied_to(item)
    return {stratum: list(_unbroken(by_position)) for stratum, by_position in found.items()}


def used_outputs(store: Store) -> dict[tuple[str, str, str], Outputs]:
    """By (task, language, model)."""
    uses = _output_uses(store, "generation_key", "generation_created_at")
    table, rows = store.used(Generation, uses["generation_key"], uses["generation_created_at"])
    facts = to_records(Generation, table)
    found: dict[tuple[str, str, str], Outputs] = defaultdict(dict)
    present = uses.select(_OUTPUT_SLOT).append_column("row", rows).drop_null()
    for task, language, position, model, sample, row in to_rows(present):
        found[task, language, model][position, sample] = facts[row]
    return dict(found)


def output_gaps(store: Store) -> dict[tuple[str, str, str], Gaps]:
    """By (task, language, model)."""
    uses = _output_uses(store, "error")
    found: dict[tuple[str, str, str], Gaps] = defaultdict(dict)
    for task, language, position, model, sample, error in to_rows(uses.drop_null()):
        if error:
            found[task, language, model][position, sample] = error
    return dict(found)


class UsedAnswers(Answers):
    """The answers that a run has used. They stay in columns until their block is looked up.

    A judgment that was lost in a crash counts as never asked.
    """

    def __init__(self, store: Store) -> None:
        named = [*_ASKED[:-1], "position", "sample", "error"]
        uses = store.table(JudgmentUse, columns=[*named, "judgment_key", "judgment_created_at"])
        keys = uses["judgment_key"]
        self._facts, rows = store.used(Judgment, keys, uses["judgment_created_at"])
        uses = uses.select(named).append_column("row", rows.fill_null(_NO_ROW))
        uses = uses.append_column("block", pc.divide(uses["position"], BLOCK_ITEMS))
        uses = uses.filter(pc.or_(rows.is_valid(), keys.is_null()))
        listed = [(name, "list") for name in uses.column_names if name not in _ASKED]
        self._uses = uses.group_by(_ASKED, use_threads=False).aggregate(listed)
        self._asked = list(to_rows(self._uses.select(_ASKED)))
        self._large = {asked[:2] for asked in self._asked if asked[-1]}
        self._parts = grouped(range(len(self._asked)), lambda at: self._part(self._asked[at]))
        self._records: dict[_Part, dict[_Asked, _Answered]] = {}

    def __len__(self) -> int:
        return len(self._asked)

    def __iter__(self) -> Iterator[_Asked]:
        return iter(self._asked)

    def __getitem__(self, asked: _Asked) -> _Answered:
        if (part := self._part(asked)) not in self._records:
            self._records[part] = self._read(self._parts[part]) if part in self._parts else {}
        return self._records[part][asked]

    def release(self, but: Collection[StratumId] = ()) -> None:
        """Frees the records that look-ups have made, except those of these strata, if small."""
        kept = {*but} - self._large
        self._records = {part: own for part, own in self._records.items() if part[:2] in kept}

    def _part(self, asked: _Asked) -> _Part:
        """What is read at once: a block of one comparison, or all pairs of a smaller stratum."""
        return asked if asked[:2] in self._large else (*asked[:2], asked[4] is None)

    def _read(self, numbers: list[int]) -> dict[_Asked, _Answered]:
        uses = self._uses.take(numbers)
        positions, samples, errors, rows = (
            to_values(pc.list_flatten(uses[f"{name}_list"]))
            for name in ("position", "sample", "error", "row")
        )
        is_used = np.zeros(len(self._facts) + 1, bool)
        is_used[rows] = True
        # Unlike `take`, a filter does not first join the chunks of the whole table.
        records = to_records(Judgment, self._facts.filter(is_used[:_NO_ROW]))
        facts = dict(zip(np.flatnonzero(is_used).tolist(), records, strict=False))
        answers = [facts.get(row) or Missing(why) for row, why in zip(rows, errors, strict=True)]
        answered = zip(zip(positions, samples, strict=True), answers, strict=True)
        sizes = to_values(pc.list_value_length(uses["row_list"]))
        return {
            self._asked[number]: dict(islice(answered, size))
            for number, size in zip(numbers, sizes, strict=True)
        }
