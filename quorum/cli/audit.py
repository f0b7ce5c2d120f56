"""`quorum audit`."""

from typing import Annotated

import typer

from quorum.cli.options import (
    DEFAULT_STORE,
    JsonOption,
    RunIdOption,
    StoreOption,
    open_store,
    print_json,
)


def audit(
    run_id: RunIdOption,
    store: StoreOption = DEFAULT_STORE,
    judge: Annotated[
        str | None, typer.Option(help="One judge, in the run or not. Default: all of the run's.")
    ] = None,
    items: Annotated[int, typer.Option(min=1, help="The most items in each probe.")] = 40,
    budget_usd: Annotated[
        float | None, typer.Option(help="The most that all audits of this run may spend.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Probe a judge for faults, with paid calls and no people, and recommend a pack size.

    Example: quorum audit --run-id nightly --judge anthropic --budget-usd 2
    """
    from dataclasses import asdict

    from quorum.audit.audit import audit_judges, judges_to_audit
    from quorum.audit.text import describe
    from quorum.reporting.escaping import plain
    from quorum.reporting.terminal import show

    run = open_store(store).for_run(run_id)
    audits = audit_judges(run, judges_to_audit(run.plan(), judge), items, budget_usd)
    if as_json:
        print_json([asdict(one) for one in audits])
    else:
        show(map(describe, audits))
    if problems := dict.fromkeys(one.stopped for one in audits if one.stopped):
        typer.echo("\n".join(map(plain, problems)), err=True)
        raise typer.Exit(1)
