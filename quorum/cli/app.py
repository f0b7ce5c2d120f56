"""The table of commands, and how errors become one line and an exit status."""

import importlib
import logging
import sys
import traceback
from collections.abc import Sequence
from typing import cast

import typer

from quorum.errors import QuorumError
from quorum.reporting.escaping import plain

_BAD_INPUT = 2
_GATE_ERROR = 3
_INTERRUPTED = 130

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def quorum() -> None:
    """Which model is better in each language, how sure that is, and whether to trust the judge."""


for _module, _name in [
    ("run", "run"), ("plan", "plan"), ("report", "report"), ("export", "export"), ("runs", "runs"),
    ("compare", "compare"), ("rank", "rank"), ("tune", "tune"), ("gate", "gate"),
    ("gate", "calibrate"), ("audit", "audit"), ("labels", "app"),
]:  # fmt: skip
    try:
        _command = getattr(importlib.import_module(f"quorum.cli.{_module}"), _name)
    except (ModuleNotFoundError, AttributeError):
        continue
    if _name == "app":
        app.add_typer(_command, name=_module)
    else:
        app.command()(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    logging.basicConfig(format="%(message)s")
    is_gate = arguments[:1] == ["gate"]
    try:
        status = app(arguments or ["--help"], prog_name="quorum", standalone_mode=False) or 0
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


def _fail(message: str) -> int:
    typer.echo(f"Error: {plain(message)}", err=True)
    return _BAD_INPUT
