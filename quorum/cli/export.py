"""`quorum export`."""

from pathlib import Path
from typing import Annotated

import typer

from quorum.cli.options import DEFAULT_STORE, RunIdOption, StoreOption, open_store
from quorum.core.errors import QuorumError


def export(
    run_id: RunIdOption,
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    store: StoreOption = DEFAULT_STORE,
    scores: Annotated[
        bool, typer.Option("--scores", help="Also write the pointwise scores.")
    ] = False,
    paper: Annotated[
        bool,
        typer.Option("--paper", help="Write the system tables and the charts, for a paper."),
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(help="With --paper: the judge or metric that orders and clusters systems."),
    ] = None,
) -> None:
    """Write a run's judgments as JSON Lines, or its tables and charts for a paper.

    Example: quorum export --run-id nightly --out judgments
    """
    if by and not paper:
        raise QuorumError("--by orders the tables of --paper. Add --paper.")

    from quorum.analysis.build import analyse, build_report
    from quorum.analysis.systems import system_tables
    from quorum.replay.run import load_run
    from quorum.reporting.export import export as write_judgments
    from quorum.reporting.paper.files import write_paper
    from quorum.reporting.terminal import say

    run = load_run(open_store(store).for_run(run_id))
    if paper:
        report = build_report(analysis := analyse(run))
        for path in write_paper(report, system_tables(analysis.run, report, by), out):
            say(f"Wrote {path}")
        # The files have no room for these, and their author must know them.
        for line in report.lines("alert"):
            say(f"! {line}", "yellow")
    if scores or not paper:
        for path, count in write_judgments(run, out, scores=scores).items():
            say(f"Wrote {count:,} records to {path}")
