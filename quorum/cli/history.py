"""`quorum history`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from quorum.cli.options import DEFAULT_STORE, JsonOption, StoreOption, open_store, print_json


def history(
    store: StoreOption = DEFAULT_STORE,
    show: Annotated[
        Literal["win_rates", "scores", "checks", "metrics"],
        typer.Option(help="Which figures to print."),
    ] = "win_rates",
    pooled: Annotated[
        bool, typer.Option("--pooled", help="Print the figures over all languages.")
    ] = False,
    task: Annotated[list[str] | None, typer.Option(help="Only this task. Repeatable.")] = None,
    language: Annotated[
        list[str] | None, typer.Option(help="Only this language or direction. Repeatable.")
    ] = None,
    judge: Annotated[list[str] | None, typer.Option(help="Only this judge. Repeatable.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only this many newest runs.")] = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", "--html", help="Also write a page with a chart per language."),
    ] = None,
) -> None:
    """Show win rates, scores, checks and metrics over the runs in a store, oldest first.

    Example: quorum history --last 30 --out history.html
    """
    from quorum.core.errors import QuorumError
    from quorum.io.files import save_text
    from quorum.replay.history import read_history
    from quorum.reporting import terminal
    from quorum.reporting.history import history_blocks, history_page

    if pooled and (language or show == "metrics"):
        raise QuorumError("--pooled goes with neither --language nor --show metrics. Leave it out.")
    found = read_history(open_store(store), last).select(task or [], language or [], judge or [])
    if out:
        save_text(out, history_page(found))
    if as_json:
        points = found.in_order(found.of(show, pooled=pooled))
        print_json([point.as_row() for point in points])
        return
    terminal.show(history_blocks(found, show, pooled))
    if out:
        terminal.say(f"Charts: {out}")
