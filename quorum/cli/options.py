"""Flags that several commands share."""

from typing import Annotated

import typer

DEFAULT_STORE = "quorum-store"

StoreOption = Annotated[str, typer.Option("--store", help="The store: a folder, s3:// or gs://.")]
RunIdOption = Annotated[str, typer.Option("--run-id", help="The run, as `quorum runs` lists it.")]
