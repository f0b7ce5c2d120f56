"""What several commands share."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from quorum.store import Store

DEFAULT_STORE = "quorum-store"

StoreOption = Annotated[str, typer.Option("--store", help="The store: a folder, s3:// or gs://.")]
RunIdOption = Annotated[str, typer.Option("--run-id", help="The run, as `quorum runs` lists it.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_store(location: str) -> "Store":
    # Commands import what they need when they run, so that --help and a typo answer at once.
    from quorum.store import Store

    return Store.open(location)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))
