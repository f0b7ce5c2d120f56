"""One leaderboard as a Markdown table."""

from collections.abc import Sequence

from quorum.reporting.escaping import markdown, markdown_table
from quorum.reporting.rows import LeaderboardRow


def leaderboard_markdown(rows: Sequence[LeaderboardRow]) -> str:
    """The rows in the order given, then each distinct note."""
    table = markdown_table(
        ["Rank", "Model", "Rating", "95% interval"],
        (
            [
                "n/a"
                if row.rank_low is None
                else row.rank_low
                if row.rank_low == row.rank_high
                else f"{row.rank_low}–{row.rank_high}",
                row.model,
                "n/a" if row.rating is None else f"{row.rating:.1f}",
                "n/a"
                if row.ci_low is None or row.ci_high is None
                else f"{row.ci_low:.1f}–{row.ci_high:.1f}",
            ]
            for row in rows
        ),
    )
    notes = dict.fromkeys(row.note for row in rows if row.note)
    return "\n\n".join([table, *map(markdown, notes)])
