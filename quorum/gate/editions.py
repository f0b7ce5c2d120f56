"""The findings of a stored gate.json, which is checked against the policies that wrote it.

The policies know only the present edition. A new finding needs a new one, and is left out of the
earlier editions here.
"""

from collections.abc import Iterable

from quorum.core.wording import some
from quorum.gate.findings import Finding
from quorum.gate.suites.policy import unchecked
from quorum.gate.suites.rows import MeasuredSuite

EDITION = 2
# The conditions that the second edition added to a run's report.
_ADDED = {
    *("allows", "anchor_better", "advisory_alarm"),
    *("no_harm_test", "severity_votes", "severity_unchecked"),
}


def of_run(edition: int, findings: Iterable[Finding]) -> Iterable[Finding]:
    return (finding for finding in findings if edition > 1 or finding.code not in _ADDED)


def of_suite(suite: MeasuredSuite, findings: Iterable[Finding]) -> Iterable[Finding]:
    """In the first edition, a case that nothing weighs was a condition and no doubt."""
    if suite.edition > 1 or not (names := unchecked(suite)):
        return findings
    kept = [finding for finding in findings if finding.code != "unchecked"]
    kept.append(Finding("condition", "unchecked", f"No check covers {some(names, 'case')}."))
    return sorted(kept, key=lambda finding: finding.code == "unused_outputs")
