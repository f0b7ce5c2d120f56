"""`quorum plan`."""

import json
from typing import Annotated

import typer

from quorum.cli.options import (
    CfgOption,
    ConfigDirOption,
    MultirunOption,
    OverridesArgument,
    ResolveOption,
    run_arguments,
)


def plan(
    overrides: OverridesArgument = None,
    multirun: MultirunOption = False,
    config_dirs: ConfigDirOption = None,
    cfg: CfgOption = None,
    resolve: ResolveOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Show what `quorum run` would cost and what is already stored. It spends and writes nothing.

    It takes the overrides of `quorum run`, and needs no key. Example:

    \b
      quorum plan experiment=flores language=all
    """
    arguments = run_arguments(overrides, multirun, config_dirs, cfg)

    from quorum.pipeline.plan_summary import plan_summary, print_plan

    summary = plan_summary(arguments)
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        print_plan(summary)
