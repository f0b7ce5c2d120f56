"""Which alerts come first."""

from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat

# Those that cast doubt on the word of the judge that the answer follows.
DOUBTS = (
    "people_contradict",
    "people_differ",
    "metrics_contradict",
    "people_do_not_confirm",
    "rotating_judges_differ",
    "judge_contradicts",
)
# Harm that is shown, then a wrong or missing measurement, then what may be either.
_HEAVIEST_FIRST = (
    *("collapse", "more_serious_errors", "worse_than_margin"),
    *("judge_failed", "calibration_revoked", *DOUBTS),
    *("checks_contradict", "loses_language"),
    *("incomplete", "too_much_missing", "missing_could_reverse", "missing_outputs"),
    *("harm_open", "margin_open", "absent_models", "judge_silent"),
)


def weight(report: Report, caveat: Caveat) -> tuple[bool, int]:
    """A key that sorts the heaviest first. Alerts on models that have lost anyway come last."""
    winner = next((a.winner for a in report.task_answers if a.task == caveat.task), None)
    is_aside = bool(winner and caveat.models) and winner not in caveat.models
    return is_aside, place_of(caveat)


def place_of(caveat: Caveat) -> int:
    return (*_HEAVIEST_FIRST, caveat.code).index(caveat.code)
