"""`quorum tune`."""

from pathlib import Path
from typing import Annotated

import typer

from quorum.cli.options import DEFAULT_STORE, RunIdOption, StoreOption, open_store


def tune(
    run_id: RunIdOption,
    store: StoreOption = DEFAULT_STORE,
    half_width: Annotated[
        float | None, typer.Option(help="The wanted half-width. Default: the run's own.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: strata.yaml beside the report.")
    ] = None,
) -> None:
    """Find the cap that each language and task needs, and its cost, from a run's verdicts.

    Example: quorum tune --run-id pilot --out strata.yaml, then quorum run stop.strata=strata.yaml
    """
    from quorum.analysis.tune import tune as advise
    from quorum.io.files import save_text
    from quorum.replay.run import item_prices, load_run
    from quorum.reporting.tune import strata_file

    bound = open_store(store).for_run(run_id)
    text = strata_file(advise(load_run(bound), item_prices(bound), half_width), run_id)
    typer.echo(text, nl=False)
    if out is None:
        bound.put("strata.yaml", text.encode())
    else:
        save_text(out, text)
    typer.echo(f"Wrote {out or bound.locate('strata.yaml')}", err=True)
