"""Flags that several commands share."""

from typing import Annotated

import typer

DEFAULT_STORE = "quorum-store"

StoreOption = Annotated[str, typer.Option("--store", help="The store: a folder, s3:// or gs://.")]
RunIdOption = Annotated[str, typer.Option("--run-id", help="The run, as `quorum runs` lists it.")]
OverridesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Overrides, such as language=german."),
]
MultirunOption = Annotated[
    bool,
    typer.Option("--multirun", "-m", help="Sweep over the values between commas, as one run."),
]


def run_arguments(overrides: list[str] | None, multirun: bool) -> list[str]:
    """As the pipeline takes them."""
    return ["--multirun"] * multirun + (overrides or [])
