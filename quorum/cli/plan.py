"""`quorum plan`."""

import json
from typing import Annotated

import typer

from quorum.cli.options import MultirunOption, OverridesArgument, run_arguments


def plan(
    overrides: OverridesArgument = None,
    multirun: MultirunOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Show what `quorum run` would cost and what is already stored. It spends and writes nothing.

    It takes the overrides of `quorum run`, and needs no key. Example:

    \b
      quorum plan experiment=flores language=all
    """
    from quorum.pipeline.forecast import forecast
    from quorum.pipeline.plan_summary import plan_summary, print_plan
    from quorum.pipeline.prepare import prepare

    prepared = prepare(run_arguments(overrides, multirun))
    summary = plan_summary(prepared, forecast(prepared))
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        print_plan(summary)
