"""`quorum meta`."""

from pathlib import Path
from typing import Annotated

import typer

from quorum.cli.options import JsonOption, print_json


def meta(
    file: Annotated[Path, typer.Argument(help="A table of item_id, system and score columns.")],
    human: Annotated[str, typer.Option(help="The column that holds people's scores.")],
    lower_is_better: Annotated[
        list[str] | None, typer.Option(help="A column of penalties. May be repeated.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Rate every metric in a table of scores by how well it agrees with people.

    Example: quorum meta scores.csv --human mqm --lower-is-better metricx
    """
    from quorum.analysis.meta import rate_metrics
    from quorum.reporting.meta_tables import of_metrics
    from quorum.reporting.terminal import print_table

    rows = rate_metrics(file, human, lower_is_better or ())
    if as_json:
        print_json([row.model_dump() for row in rows])
    else:
        print_table(of_metrics(rows))
