"""Blocking checks, which must pass on every output."""

import pyarrow as pa
import pyarrow.compute as pc


def failed_blocking_checks(results: pa.Table) -> list[str]:
    """Their labels, from one model's rows of checks. One that could not be run has not passed."""
    checks = results["checks"].combine_chunks().flatten()
    blocking = checks.filter(checks.field("blocking"))
    failed = blocking.filter(pc.not_equal(blocking.field("score"), 1).fill_null(True))
    return list(pc.unique(failed.field("check")).to_pylist())
