"""`quorum compare`."""

from typing import Annotated

import typer

from quorum.cli.options import DEFAULT_STORE, JsonOption, StoreOption, open_store


def compare(
    before: Annotated[str, typer.Argument(help="The earlier run's id.")],
    after: Annotated[str, typer.Argument(help="The later run's id.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two runs, and whether that is beyond noise.

    Example: quorum compare monday tuesday
    """
    from quorum.analysis.compare.changes import compare_runs
    from quorum.replay.run import load_run
    from quorum.reporting.changes import changes_document
    from quorum.reporting.terminal import show

    opened = open_store(store)
    changes = compare_runs(load_run(opened.for_run(before)), load_run(opened.for_run(after)))
    if as_json:
        typer.echo(changes.model_dump_json(indent=1))
    else:
        show(changes_document(changes))
