"""`quorum report`."""

from quorum.cli.options import DEFAULT_STORE, RunIdOption, StoreOption


def report(run_id: RunIdOption, store: StoreOption = DEFAULT_STORE) -> None:
    """Rebuild a run's reports from its stored facts. Needs no Ray and no key.

    Example: quorum report --run-id nightly
    """
    from quorum.reporting.publish import write_reports
    from quorum.reporting.summary import print_summary
    from quorum.store import Store

    bound = Store.open(store).for_run(run_id)
    print_summary(write_reports(bound), bound.locate("report.html"))
