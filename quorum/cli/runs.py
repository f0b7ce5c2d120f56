"""`quorum runs`."""

from quorum.cli.options import DEFAULT_STORE, JsonOption, StoreOption, open_store, print_json


def runs(
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """List the runs in a store, oldest first.

    Example: quorum runs --store s3://evals/quorum
    """
    from quorum.reporting.runs import list_runs, runs_table
    from quorum.reporting.terminal import print_table, say

    rows = list_runs(open_store(store))
    if as_json:
        print_json([row.model_dump() for row in rows])
    elif rows:
        print_table(runs_table(rows))
    else:
        say("This store has no run yet. Start one with `quorum run`.")
