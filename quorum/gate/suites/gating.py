"""Gates a model's outputs on a suite."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from quorum.analysis.calibration.identity import judge_key, unplaced
from quorum.evaluators.checks.base import Output
from quorum.evaluators.checks.run import Checker
from quorum.gate.calibration import Calibration
from quorum.gate.editions import EDITION
from quorum.gate.suite_report import SuiteReport
from quorum.gate.suites.cases import Suite
from quorum.gate.suites.rows import CaseResult, CheckResult, SuiteJudge
from quorum.records.judgments import Answer, Judgment

if TYPE_CHECKING:
    from quorum.gate.suites.scoring import SuiteScorer


def gate_suite(
    suite: Suite,
    outputs: Mapping[str, str],
    scorer: "SuiteScorer | None" = None,
    calibration: Calibration | None = None,
) -> SuiteReport:
    judge, answers = None, {}
    if scorer:
        key, anywhere = judge_key(scorer.judge), judge_key(unplaced(scorer.judge))
        if calibration and calibration.at_any_address and calibration.judge_key == anywhere:
            key = anywhere
        judge = SuiteJudge(
            name=scorer.judge.name,
            model=scorer.judge.model,
            key=key,
            rubric_hash=suite.rubric.fingerprint,
            calibration=calibration,
        )
        answers = scorer.score(suite, outputs)
    checker, results = Checker(), []
    for case, item in zip(suite.cases, suite.items, strict=True):
        text, answer, checks = outputs.get(case.id), answers.get(case.id), suite.checks_of(case)
        output = Output(
            text or "", item.source, item.reference, item.language or None, (), item.source_language
        )
        checked = [
            CheckResult(
                check=check.label,
                blocking=check.blocking,
                score=outcome.score,
                detail="there is no output" if text is None else outcome.problem,
            )
            for check, outcome in zip(checks, checker.run(checks, output), strict=True)
        ]
        results.append(CaseResult(id=case.id, output=text, checks=checked, **_judged(answer)))
    ids = {case.id for case in suite.cases}
    unused = [key for key in outputs if key not in ids]
    return SuiteReport(
        edition=EDITION, suite=suite.name, cases=results, judge=judge, unused_outputs=unused
    )


def _judged(answer: Answer | None) -> dict[str, Any]:
    if isinstance(answer, Judgment):
        return {"scores": answer.scores, "justification": answer.justification}
    return {"judge_error": answer.reason if answer else None}
