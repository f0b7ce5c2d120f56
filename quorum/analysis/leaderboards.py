"""The `leaderboard` rows: per judge and for the panel, over all languages and in each."""

from collections.abc import Iterator, Sequence
from typing import Any

from quorum.analysis import pooling
from quorum.analysis.calibration.tiers import weakest_of
from quorum.analysis.findings import DraftRow
from quorum.analysis.rows import LeaderboardRow
from quorum.analysis.signature import signature
from quorum.core.grouping import grouped
from quorum.stats.ratings import Leaderboard, elo
from quorum.stopping.best import contenders


def leaderboard_rows(
    findings: Sequence[DraftRow], pooled: Sequence[DraftRow]
) -> Iterator[LeaderboardRow]:
    over_all = grouped(pooled, lambda one: (one.row.task, one.row.provider))
    for where, parts in grouped(findings, lambda one: (one.row.task, one.row.provider)).items():
        yield from _rows(over_all[where])
        for some in grouped(parts, lambda one: one.row.language).values():
            yield from _rows(some)


def _rows(parts: Sequence[DraftRow]) -> list[LeaderboardRow]:
    evidence = weakest_of([part.row.evidence for part in parts])
    rows = rows_of(
        pooling.ratings_of([part.found for part in parts]),
        **parts[0].row.model_dump(include={"task", "language", "provider"}),
        tier=evidence.tier,
        evidence=evidence,
        signature=signature([settings for part in parts for settings in part.settings]),
    )
    if not all(s.frame.rule.finds_best for part in parts for s in part.found.samples):
        return rows
    left = contenders((part.row.pair, part.row.winner) for part in parts)
    return [row.model_copy(update={"contender": row.model in left}) for row in rows]


def rows_of(board: Leaderboard, **shared: Any) -> list[LeaderboardRow]:
    """`shared` are the fields that all rows have in common, such as the task."""
    return [
        LeaderboardRow(
            model=rated.model,
            rating=rated.rating,
            ci_low=rated.ci_low,
            ci_high=rated.ci_high,
            elo=elo(rated.rating),
            elo_ci_low=elo(rated.ci_low),
            elo_ci_high=elo(rated.ci_high),
            rank_low=rated.rank_low,
            rank_high=rated.rank_high,
            note=board.note,
            beats=sorted(loser for winner, loser in board.wins if winner == rated.model),
            **shared,
        )
        for rated in board.ratings
    ]
