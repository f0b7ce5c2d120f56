"""`quorum run`, and the commands that take its overrides: `plan`, `doctor` and `smoke`."""

import textwrap
from typing import Annotated

import typer

from quorum.cli.options import JsonOption, print_json
from quorum.core.errors import QuorumError
from quorum.core.resources import config_groups

OverridesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Overrides, such as language=german."),
]
MultirunOption = Annotated[
    bool,
    typer.Option("--multirun", "-m", help="Sweep over the values between commas, as one run."),
]
ConfigDirOption = Annotated[
    list[str] | None,
    typer.Option(
        "--config-dir",
        "-cd",
        metavar="DIR",
        help="A folder of your own config groups, laid out like conf/. Repeatable.",
    ),
]
CfgOption = Annotated[
    str | None,
    typer.Option("--cfg", "-c", metavar="job", help="Print the composed settings, and exit."),
]
# Hydra's users add it to --cfg, which here always resolves references.
ResolveOption = Annotated[bool, typer.Option("--resolve", hidden=True)]


def run(
    overrides: OverridesArgument = None,
    multirun: MultirunOption = False,
    config_dirs: ConfigDirOption = None,
    cfg: CfgOption = None,
    resolve: ResolveOption = False,
) -> None:
    """Generate, judge until the answer is known, and write the report.

    Exits 0 if the run finished, 1 if it ended early, and 2 on bad input. Examples:

    \b
      quorum run
      quorum run dataset=file dataset.path=outputs.csv judges=[anthropic] stop=decide
      quorum run experiment=flores language=all budget_usd=200 store=s3://bucket/quorum
      quorum run --multirun language=german,french seed=0,1
    """
    arguments = _arguments(overrides, multirun, config_dirs, cfg)

    from quorum.pipeline.run import run as run_pipeline
    from quorum.reporting.first_screen import print_first_screen

    outcome = run_pipeline(arguments, capture=True)
    store = outcome.store
    print_first_screen(outcome.report, store.locate("report.html"), store.plan().command)
    if outcome.interrupted_by:
        raise typer.Exit(128 + outcome.interrupted_by)
    if not outcome.report.complete:
        raise typer.Exit(1)


def plan(
    overrides: OverridesArgument = None,
    multirun: MultirunOption = False,
    config_dirs: ConfigDirOption = None,
    cfg: CfgOption = None,
    resolve: ResolveOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show what `quorum run` would cost and what is already stored. It spends and writes nothing.

    It takes the overrides of `quorum run`, and needs no key. Example:

    \b
      quorum plan experiment=flores language=all
    """
    arguments = _arguments(overrides, multirun, config_dirs, cfg)

    from quorum.pipeline.plan_summary import plan_summary, print_plan

    summary = plan_summary(arguments)
    if as_json:
        print_json(summary)
    else:
        print_plan(summary)


def doctor(
    overrides: OverridesArgument = None,
    multirun: MultirunOption = False,
    config_dirs: ConfigDirOption = None,
    cfg: CfgOption = None,
    resolve: ResolveOption = False,
) -> None:
    """Check keys, store, data, hub access, GPUs and the cluster. It makes no paid call.

    It takes the overrides of `quorum run`, and exits 1 if that run could not start. Example:

    \b
      quorum doctor experiment=flores store=s3://bucket/quorum
    """
    arguments = _arguments(overrides, multirun, config_dirs, cfg)

    from quorum.pipeline.doctor import examine, print_diagnoses

    if not print_diagnoses(examine(arguments)):
        raise typer.Exit(1)


def smoke(
    overrides: OverridesArgument = None,
    multirun: MultirunOption = False,
    config_dirs: ConfigDirOption = None,
    cfg: CfgOption = None,
    resolve: ResolveOption = False,
) -> None:
    """Generate a few outputs per model and make one tiny call per judge. It stores nothing.

    It takes the overrides of `quorum run`, and exits 1 if anything fails. Example:

    \b
      quorum smoke experiment=flores
    """
    arguments = _arguments(overrides, multirun, config_dirs, cfg)

    from quorum.pipeline.doctor import print_diagnoses
    from quorum.pipeline.smoke import smoke as try_out

    if not print_diagnoses(try_out(arguments)):
        raise typer.Exit(1)


def groups_help() -> str:
    """List the config groups, for the end of --help."""
    keys = {"judge": "judges", "model": "models", "rubric": "task.rubric"}
    lines = (f"{keys.get(g, g)}: {', '.join(names)}" for g, names in config_groups().items())
    return "Config groups (pick with KEY=NAME):\n\n\b\n" + "\n".join(
        textwrap.fill(line, 96, subsequent_indent="  ", break_on_hyphens=False) for line in lines
    )


def _arguments(
    overrides: list[str] | None, multirun: bool, config_dirs: list[str] | None, cfg: str | None
) -> list[str]:
    """Return the arguments as the pipeline takes them. With --cfg, print the settings and exit."""
    folders = [f"--config-dir={folder}" for folder in config_dirs or []]
    arguments = ["--multirun"] * multirun + folders + (overrides or [])
    if cfg is None:
        return arguments
    if cfg != "job":
        raise QuorumError(f"--cfg {cfg}: Quorum has only a job's settings. Write --cfg job.")
    from quorum.compose import as_yaml, compose

    typer.echo("---\n".join(map(as_yaml, compose(arguments))), nl=False)
    raise typer.Exit
