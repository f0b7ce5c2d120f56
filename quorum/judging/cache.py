"""A judge's earlier answers, without their justifications.

They stay in Arrow until one is asked for, so that other runs' answers cost next to no time.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.config.judge import JudgeConfig
from quorum.records.judgments import ErrorSpan, Judgment
from quorum.store import Store
from quorum.tables.columns import to_rows

_COLUMNS = ("model_version", "winner", "confidence", "scores")
# Rows are in the order of their making, so one run's answers lie in few blocks.
_BLOCK_ROWS = 4096
_PREFIX_CHARACTERS = 8

# The values of those columns. Few differ, so each is kept once and named by its number.
_Verdict = tuple[str | None, str | None, str | None, tuple[tuple[str, float], ...] | None]


class JudgmentCache:
    """Judgments by key. A block of stored rows is decoded when one of its keys is asked for."""

    def __init__(self, config: JudgeConfig, store: Store) -> None:
        self._name, self._judge_key = config.name, config.fingerprint
        self._verdicts: list[_Verdict] = []
        self._numbers: dict[_Verdict, int] = {}
        # From the key as a number to `created_at` and the verdict's number, in one int.
        self._entries: dict[int, int] = {}
        self._errors: dict[int, list[ErrorSpan]] = {}
        mine = pc.field("judge_key") == self._judge_key
        self._table = store.table(Judgment, mine, ["key", "created_at", *_COLUMNS, "errors"])
        # The start of each key as a number, sorted, and the block that its row is in.
        starts = pc.binary_slice(self._table["key"].cast(pa.binary()), 0, _PREFIX_CHARACTERS)
        starts = starts.cast(pa.binary(_PREFIX_CHARACTERS)).combine_chunks()
        prefixes = np.frombuffer(starts.buffers()[1] or b"", "<i8", len(starts))
        order = np.argsort(prefixes)
        self._prefixes, self._blocks = prefixes[order], order // _BLOCK_ROWS
        self._unread = set(range(-(-len(order) // _BLOCK_ROWS)))

    def __contains__(self, key: str) -> bool:
        return self._entry(key) is not None

    @property
    def has_stored_answers(self) -> bool:
        return bool(len(self._prefixes))

    def add(self, judgment: Judgment) -> None:
        """Adds a judgment whose key it does not hold."""
        scores = tuple(judgment.scores.items()) if judgment.scores else None
        verdict = (judgment.model_version, judgment.winner, judgment.confidence, scores)
        self._put(judgment.key, judgment.created_at, verdict, judgment.errors)

    def get(self, key: str) -> Judgment | None:
        entry = self._entry(key)
        if entry is None:
            return None
        created_at, number = divmod(entry, 2**32)
        model_version, winner, confidence, scores = self._verdicts[number]
        return Judgment(
            key=key,
            created_at=created_at,
            judge_key=self._judge_key,
            judge=self._name,
            model_version=model_version,
            winner=winner,
            confidence=confidence,
            scores=dict(scores) if scores else None,
            errors=self._errors.get(int(key, 16)),
        )

    def _entry(self, key: str) -> int | None:
        number = int(key, 16)
        if self._unread and number not in self._entries:
            prefix = int.from_bytes(key[:_PREFIX_CHARACTERS].encode(), "little")
            first, end = self._prefixes.searchsorted((prefix, prefix + 1))
            for block in self._unread.intersection(self._blocks[first:end].tolist()):
                self._read(block)
        return self._entries.get(number)

    def _read(self, block: int) -> None:
        self._unread.remove(block)
        for row in to_rows(self._table.slice(block * _BLOCK_ROWS, _BLOCK_ROWS)):
            key, created_at, version, winner, confidence, scores, errors = row
            verdict = (version, winner, confidence, tuple(scores.items()) if scores else None)
            self._put(key, created_at, verdict, errors)

    def _put(
        self, key: str, created_at: int, verdict: _Verdict, errors: list[ErrorSpan] | None
    ) -> None:
        if errors is not None:
            self._errors[int(key, 16)] = errors
        number = self._numbers.setdefault(verdict, len(self._verdicts))
        if number == len(self._verdicts):
            self._verdicts.append(verdict)
        self._entries.setdefault(int(key, 16), created_at * 2**32 + number)
