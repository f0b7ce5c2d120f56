"""The table of commands, and how errors become one line and an exit status."""

import importlib
import logging
import sys

import typer

from quorum.errors import QuorumError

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


def main() -> None:
    logging.basicConfig(format="%(message)s")
    # The gate's statuses 1 and 2 are verdicts, so none of its errors may use them.
    error_status = 3 if sys.argv[1:2] == ["gate"] else 2
    try:
        status = app(standalone_mode=False)
    except QuorumError as error:
        typer.echo(f"Error: {error}", err=True)
        status = error_status
    except Exception as error:
        if not hasattr(error, "format_message"):
            raise
        typer.echo(f"Error: {error.format_message()}", err=True)
        status = error_status
    sys.exit(status)
