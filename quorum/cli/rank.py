"""`quorum rank`."""

from pathlib import Path
from typing import Annotated

import typer

from quorum.cli.options import JsonOption, print_json


def rank(
    file: Annotated[Path, typer.Argument(help="Votes: left, right, winner and optionally prompt.")],
    as_json: JsonOption = False,
    anchor: Annotated[
        list[str] | None,
        typer.Option(help="Put these models' mean strength at an Elo of 1,000. May be repeated."),
    ] = None,
    seed: Annotated[int, typer.Option(hidden=True, help="Changes nothing: nothing is random.")] = 0,
) -> None:
    """Print a Bradley-Terry leaderboard for any table of votes. A winner is left, right or tie.

    Example: quorum rank votes.csv --anchor gemma-4
    """
    from quorum.analysis.leaderboards import rows_of
    from quorum.analysis.rows import ALL
    from quorum.analysis.votes import rank_votes
    from quorum.reporting.markdown import render_markdown
    from quorum.reporting.result_tables import leaderboard

    board = rank_votes(file, anchor or ())
    rows = rows_of(board, task="votes", language=ALL, provider="votes")
    if as_json:
        print_json([row.model_dump(mode="json") for row in rows])
    else:
        typer.echo(render_markdown(leaderboard(rows, {})), nl=False)
