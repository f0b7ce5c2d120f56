"""One leaderboard as a Markdown table."""

from collections.abc import Sequence

from quorum.reporting.escaping import markdown, markdown_table
from quorum.reporting.formats import number, ranks, span
from quorum.reporting.rows import LeaderboardRow


def leaderboard_markdown(rows: Sequence[LeaderboardRow]) -> str:
    """The rows in the order given, then each distinct note."""
    cells = (
        [ranks(r.rank_low, r.rank_high), r.model, number(r.rating, 1), span(r.ci_low, r.ci_high, 1)]
        for r in rows
    )
    table = markdown_table(["Rank", "Model", "Rating", "95% interval"], cells)
    notes = dict.fromkeys(row.note for row in rows if row.note)
    return "\n\n".join([table, *map(markdown, notes)])
