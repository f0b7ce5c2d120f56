"""`quorum report`."""

from typing import Annotated, Literal

import typer

from quorum.cli.options import DEFAULT_STORE, RunIdOption, StoreOption, open_store
from quorum.core.garbage import collector_paused

_TRACKER_SECONDS = 600


@collector_paused()
def report(
    run_id: RunIdOption,
    store: StoreOption = DEFAULT_STORE,
    tracker: Annotated[
        Literal["mlflow", "wandb"] | None, typer.Option(help="Also send the run to this tracker.")
    ] = None,
    tracker_texts: Annotated[
        bool, typer.Option("--tracker-texts", help="Also send the reports, which hold your texts.")
    ] = False,
) -> None:
    """Rebuild a run's reports from its stored facts. Needs no Ray and no key.

    Example: quorum report --run-id nightly
    """
    from quorum.reporting.first_screen import print_first_screen
    from quorum.reporting.publish import write_reports
    from quorum.reporting.tracking.send import require_tracker, send

    require_tracker(tracker, tracker_texts)
    bound = open_store(store).for_run(run_id)
    rebuilt = write_reports(bound)
    print_first_screen(rebuilt, bound.locate("report.html"), bound.plan().command)
    if tracker:
        typer.echo(send(tracker, bound, rebuilt, tracker_texts, _TRACKER_SECONDS))
