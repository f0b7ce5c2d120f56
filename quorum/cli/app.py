"""The table of commands, and how errors become one line and an exit status."""

import logging
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated, cast

import typer

from quorum.cli import (
    audit,
    compare,
    examples,
    export,
    gate,
    history,
    labels,
    meta,
    rank,
    report,
    run,
    runs,
    tune,
)
from quorum.core.errors import DISK_FULL, QuorumError, is_disk_full
from quorum.io.streams import outlive_closed_pipes
from quorum.reporting.escaping import plain
from quorum.version import __version__

_BAD_INPUT = 2
_GATE_ERROR = 3
_INTERRUPTED = 130

app = typer.Typer(
    help="Which model is better in each language, how sure is that, and can the judge be trusted?",
    epilog="Start with `quorum run`, which needs no key. Each command's --help has an example.",
    pretty_exceptions_enable=False,
    # Rich would take the brackets in judges=[anthropic] for markup.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_GROUPS = run.groups_help()
for _composing in (run.run, run.plan, run.doctor, run.smoke):
    app.command(epilog=_GROUPS)(_composing)
for _command in (
    *(runs.runs, history.history, report.report, compare.compare, export.export),
    *(rank.rank, tune.tune),
    *(gate.gate, gate.calibrate, audit.audit, meta.meta, examples.examples),
):
    app.command()(_command)
app.add_typer(labels.app, name="labels")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    outlive_closed_pipes()
    logging.basicConfig(format="%(message)s")
    is_gate = arguments[:1] == ["gate"]
    try:
        status = _invoke(_with_help(arguments))
    except QuorumError as error:
        status = _fail(str(error))
    except typer.TyperException as error:
        status = _fail(f"{cast(typer.BadParameter, error).format_message()} See --help.")
    except BaseException:
        if not is_gate:
            raise
        traceback.print_exc()
        status = _BAD_INPUT
    else:
        if status != _INTERRUPTED:
            sys.exit(status)
    # The gate's statuses 1 and 2 are verdicts, so nothing else may end it with them.
    sys.exit(_GATE_ERROR if is_gate else status)


def _invoke(arguments: list[str]) -> int:
    try:
        return app(arguments, prog_name="quorum", standalone_mode=False) or 0
    except OSError as error:
        # Temporary files, logs and standard output can each be the first to find no room.
        if is_disk_full(error):
            raise QuorumError(f"Cannot write {error.filename or 'a file'}. {DISK_FULL}") from None
        raise


def _with_help(arguments: list[str]) -> list[str]:
    return [*arguments, "--help"] if arguments in ([], ["labels"]) else arguments


def _fail(message: str) -> int:
    typer.echo(f"Error: {plain(message)}", err=True)
    return _BAD_INPUT
