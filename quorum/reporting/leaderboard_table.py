"""One leaderboard as rows of a report, and as a Markdown table."""

from collections.abc import Sequence
from typing import Any

from quorum.reporting.escaping import markdown, markdown_table
from quorum.reporting.formats import number, ranks, span
from quorum.reporting.rows import LeaderboardRow
from quorum.stats.ratings import Leaderboard


def rows_of(board: Leaderboard, **shared: Any) -> list[LeaderboardRow]:
    """`shared` are the fields that all rows have in common, such as the task."""
    return [
        LeaderboardRow(
            model=rated.model,
            rating=rated.rating,
            ci_low=rated.ci_low,
            ci_high=rated.ci_high,
            rank_low=rated.rank_low,
            rank_high=rated.rank_high,
            note=board.note,
            **shared,
        )
        for rated in board.ratings
    ]


def leaderboard_markdown(rows: Sequence[LeaderboardRow]) -> str:
    """The rows in the order given, then each distinct note."""
    cells = (
        [ranks(r.rank_low, r.rank_high), r.model, number(r.rating, 1), span(r.ci_low, r.ci_high, 1)]
        for r in rows
    )
    table = markdown_table(["Rank", "Model", "Rating", "95% interval"], cells)
    notes = dict.fromkeys(row.note for row in rows if row.note)
    return "\n\n".join([table, *map(markdown, notes)])
