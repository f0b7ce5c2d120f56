"""A suite's policy. No threshold has a flag, so PASS means the same in every pipeline."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from quorum.config.base import Frozen
from quorum.config.task import SCALE
from quorum.core.wording import counted, some
from quorum.evaluators.checks.run import is_blank
from quorum.gate.findings import Finding, Reasons
from quorum.gate.suites.rows import CaseResult, MeasuredSuite

CHECKS_WEIGHT = 0.6
JUDGE_WEIGHT = 0.4
PASS_SCORE = 0.85
# With a larger share of a suite unscored by a judge that counts, the gate does not pass.
MOST_MISSING = 0.10


class Signals(Frozen):
    n_checks: int
    n_checks_passed: int
    # The share of checks passed; None with no check.
    checks: float | None
    checks_weight: float
    n_judged: int
    n_missing: int
    # The judge's mean score, mapped to 0-1; None with nothing judged.
    quality: float | None
    # 0 for an advisory judge.
    judge_weight: float

    def score(self, share_judged: float = 1) -> float | None:
        """With `share_judged`, the other cases are taken to have the lowest score."""
        judge = self.judge_weight * (self.quality or 0) * share_judged
        # Rounded, so that floating point cannot put an exact 0.85 below the threshold.
        score = round(self.checks_weight * (self.checks or 0) + judge, 12)
        return score if self.checks_weight or self.judge_weight else None


def signals_of(suite: MeasuredSuite) -> Signals:
    """A signal that is absent or does not count gives its weight to the other."""
    passed = [check.passed for case in suite.cases for check in case.checks]
    means = [mean for case in suite.cases if (mean := case.mean_score) is not None]
    checks_weight = CHECKS_WEIGHT if passed else 0
    judge_weight = JUDGE_WEIGHT if means and suite.judge_counts else 0
    total = checks_weight + judge_weight or 1
    asked = sum(case.output is not None for case in suite.cases) if suite.judge else 0
    return Signals(
        n_checks=len(passed),
        n_checks_passed=sum(passed),
        checks=fmean(passed) if passed else None,
        checks_weight=checks_weight / total,
        n_judged=len(means),
        n_missing=asked - len(means),
        quality=(fmean(means) - SCALE[0]) / (SCALE[-1] - SCALE[0]) if means else None,
        judge_weight=judge_weight / total,
    )


def findings(suite: MeasuredSuite, signals: Signals) -> Iterator[Finding]:
    for case in suite.cases:
        for code, text in defects(case):
            yield Finding("defect", code, f"Case {case.id!r}: {text}", {"case": case.id})
    yield from (Finding("doubt", *found) for found in _doubts(suite, signals))
    yield from (Finding("condition", *found) for found in _conditions(suite))


def defects(case: CaseResult) -> Reasons:
    if case.output is None:
        yield "no_output", "has no output"
        return
    for failed in (check for check in case.checks if check.blocking and not check.passed):
        yield "blocking_check", f"blocking check {failed.check}: {failed.detail}"


def _doubts(suite: MeasuredSuite, signals: Signals) -> Reasons:
    cases, score = suite.cases, signals.score()
    if score is None:
        reason = "there is no check, and no score from a calibrated judge"
        yield "nothing_measured", f"Nothing was measured: {reason}."
    elif score < PASS_SCORE:
        yield "low_score", f"The score {score_text(score)} is below {PASS_SCORE}."
    not_run = Counter(c.detail for case in cases for c in case.checks if c.score is None)
    for reason, n in not_run.items():
        yield "check_not_run", f"{counted(n, 'check')} {'was' if n == 1 else 'were'} {reason}."
    empty = [c.id for c in cases if not c.checks and c.output is not None and is_blank(c.output)]
    if empty:
        yield "empty_output", f"The output is empty for {some(empty, 'case')}."
    if score is not None and (names := unchecked(suite)):
        yield "unchecked", f"No check covers {some(names, 'case')}, and no judge counts."
    # A judge may fail on exactly the bad outputs, so its failures must not raise the verdict.
    if suite.judge_counts and signals.n_missing:
        asked = signals.n_judged + signals.n_missing
        at_worst = signals.score(signals.n_judged / asked) or 0
        unscored = f"The judge left {signals.n_missing} of {asked} cases unscored"
        if signals.n_missing / asked > MOST_MISSING:
            yield "too_much_missing", f"{unscored}, more than {MOST_MISSING:.0%}."
        elif at_worst < PASS_SCORE <= (score or 0):
            text = f"{unscored}; if they are bad, the score is as low as {score_text(at_worst)}."
            yield "missing_could_decide", text


def _conditions(suite: MeasuredSuite) -> Reasons:
    judge, cases = suite.judge, suite.cases
    alone = "The weights are renormalised: the score is the share of checks passed."
    if judge is None:
        yield "no_judge", f"No judge ran. {alone}"
    elif why := judge.why_advisory:
        yield "judge_advisory", f"The scores of the judge {judge.name} are advisory: {why}. {alone}"
    elif found := judge.calibration:
        basis = f"kappa {found.kappa:.2f} on {found.n_cases} cases of {found.golden_set!r}"
        yield "judge_counts", f"The judge {judge.name} counts: {basis}."
    for reason, n in Counter(case.judge_error for case in cases if case.judge_error).items():
        yield "judge_failed", f"The judge failed on {counted(n, 'case')}: {reason.rstrip('.')}."
    if unused := suite.unused_outputs:
        yield "unused_outputs", f"The suite has no case for {some(unused, 'output')}."


def unchecked(suite: MeasuredSuite) -> list[str]:
    """The cases of which nothing that counts was measured."""
    return [] if suite.judge_counts else [case.id for case in suite.cases if not case.checks]


def score_text(score: float) -> str:
    """Cut off, not rounded, so that 0.8496 does not read as the threshold."""
    return f"{score:.12f}"[:5]
