"""The verdict on a suite."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pydantic import computed_field

from quorum.gate import editions
from quorum.gate.findings import Finding, GateEntry, GateReport, Status, Summary
from quorum.gate.suites import policy
from quorum.gate.suites.rows import CaseResult, MeasuredSuite


class SuiteReport(GateReport, MeasuredSuite):
    @computed_field
    @property
    def score(self) -> float | None:
        return self.signals.score()

    @computed_field
    @cached_property
    def signals(self) -> policy.Signals:
        return policy.signals_of(self)

    def apply_policy(self) -> Iterable[Finding]:
        return editions.of_suite(self, policy.findings(self, self.signals))

    def summary(self) -> Summary:
        columns = ("Checks", "Judge") if self.judge else ("Checks",)
        entries = [self._entry(case) for case in self.cases]
        return Summary(self.suite, "Case", columns, entries, list(self._signal_lines()))

    def _entry(self, case: CaseResult) -> GateEntry:
        defects = [text for _, text in policy.defects(case)]
        failed = (check for check in case.checks if not check.passed and not check.blocking)
        warnings = [f"{c.check}: {c.detail}" for c in failed if case.output is not None]
        if not (case.checks or self.judge_counts or defects):
            warnings.append("nothing that counts was measured")
        cells = [f"{sum(check.passed for check in case.checks)}/{len(case.checks)}"]
        if self.judge:
            unscored = "missing" if case.judge_error else "-"
            cells.append(unscored if case.mean_score is None else f"{case.mean_score:.1f}")
        status: Status = "FAIL" if defects else "warn" if warnings else "ok"
        return GateEntry(case.id, status, cells, defects + warnings, case.output)

    def _signal_lines(self) -> Iterator[tuple[str, str]]:
        signals = self.signals
        if signals.checks is not None:
            passed = f"{signals.n_checks_passed} of {signals.n_checks} passed"
            yield "Checks", f"{signals.checks:.3f} ({passed}), weight {signals.checks_weight:g}"
        if self.judge:
            value = "none" if signals.quality is None else f"{signals.quality:.3f}"
            judged = f"{signals.n_judged} judged by {self.judge.model}, {signals.n_missing} missing"
            weight = f"weight {signals.judge_weight:g}" if self.judge_counts else "advisory"
            yield "Judge", f"{value} ({judged}), {weight}"
        if self.score is not None:
            yield "Score", f"{policy.score_text(self.score)}, PASS from {policy.PASS_SCORE}"
