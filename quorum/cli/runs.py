"""`quorum runs`."""

from typing import Annotated

import typer

from quorum.cli.options import DEFAULT_STORE, StoreOption


def runs(
    store: StoreOption = DEFAULT_STORE,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """List the runs in a store, oldest first.

    Example: quorum runs --store s3://evals/quorum
    """
    import json

    from quorum.reporting.runs import list_runs, runs_table
    from quorum.reporting.terminal import print_table, say
    from quorum.store import Store

    rows = list_runs(Store.open(store))
    if as_json:
        typer.echo(json.dumps([row.model_dump() for row in rows], indent=1))
    elif rows:
        print_table(runs_table(rows))
    else:
        say("This store has no run yet. Start one with `quorum run`.")
