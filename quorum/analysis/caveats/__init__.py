"""Whatever qualifies a run's answer. Each kind of caveat is a function in a module's `RULES`."""

from quorum.analysis.caveats import (
    certainty,
    contradictions,
    coverage,
    judges,
    labels,
    outputs,
    parts,
)
from quorum.analysis.caveats.judges import judge_caveats
from quorum.analysis.caveats.weights import weight
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat

__all__ = ["caveats_of", "judge_caveats"]

# Within a topic, caveats are shown in this order. Alerts go by their weight.
_MODULES = (outputs, coverage, parts, contradictions, certainty, judges, labels)


def caveats_of(report: Report) -> list[Caveat]:
    found = dict.fromkeys(
        caveat for module in _MODULES for rule in module.RULES for caveat in rule(report)
    )
    first = sorted((c for c in found if c.topic == "alert"), key=lambda c: weight(report, c))
    return [*first, *(caveat for caveat in found if caveat.topic != "alert")]
