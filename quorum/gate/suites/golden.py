"""Measures a suite's judge against the labels of a golden set."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from quorum.analysis.calibration.identity import judge_key
from quorum.config.task import SCALE
from quorum.core.errors import QuorumError, suggestion
from quorum.core.wording import some
from quorum.gate.calibration import Agreement, Calibration, write_calibrations
from quorum.gate.files import require_writable
from quorum.gate.suites.cases import Suite, read_outputs, read_suite, rows_by_case
from quorum.gate.suites.scoring import SuiteScorer
from quorum.io.files import file_kind, read_document
from quorum.io.tables import fold
from quorum.records.judgments import Judgment, Stopped
from quorum.reporting.document import Block, Paragraph, Table
from quorum.stats.agreement import cohen_kappa

# By case, then by dimension.
Labels = dict[str, dict[str, int]]


def calibrate_suite(
    scorer: SuiteScorer, suite: Path, outputs: Path, labels: Path, out: Path
) -> list[Block]:
    """Writes the judge's calibration to `out`, and returns what to tell the user."""
    golden = read_suite(suite)
    texts, scores = read_outputs(outputs), _read_labels(labels, golden)
    require_writable(out, inputs=(suite, outputs, labels))
    calibration = _measured(scorer, golden, texts, scores)
    write_calibrations(out, [calibration])
    return [*_describe(calibration), Paragraph(f"Written to {out}")]


def _read_labels(path: Path, suite: Suite) -> Labels:
    """From a mapping of cases in JSON or YAML, or a table with a column for each dimension."""
    dimensions = list(suite.rubric.dimensions)
    document = read_document(path) if file_kind(path) in (".json", ".yaml", ".yml") else []
    if isinstance(document, list):
        rows = rows_by_case(path, *dimensions)
        document = {key: {name: row[name] for name in dimensions} for key, row in rows.items()}
    if not document or not isinstance(document, Mapping):
        raise QuorumError(f'{path} has no labels. Write {{"CASE_ID": {{"{dimensions[0]}": 4}}}}.')
    ids, labels = {case.id for case in suite.cases}, {}
    for key, scores in document.items():
        case_id = str(key).strip()
        where = f"{path}, case {case_id!r}"
        if case_id not in ids:
            raise QuorumError(f"{where}: the suite has no such case. {suggestion(case_id, ids)}")
        if case_id in labels:
            raise QuorumError(f"{where}: it is labelled twice. Keep one.")
        labels[case_id] = _scores(scores, dimensions, where)
    return labels


def _scores(given: Any, dimensions: list[str], where: str) -> dict[str, int]:
    if not isinstance(given, Mapping):
        raise QuorumError(f'{where}: give a score per dimension, as {{"{dimensions[0]}": 4}}.')
    known = {fold(name): name for name in dimensions}
    scores = {}
    for key, value in given.items():
        if (name := key if key in dimensions else known.get(fold(str(key)))) is None:
            hint = suggestion(str(key), dimensions)
            raise QuorumError(f"{where}: the rubric has no {key!r}. {hint}")
        if name in scores:
            raise QuorumError(f"{where}: {name} is labelled twice. Keep one.")
        scores[name] = _score(value, f"{where}, {name}")
    if lacking := [name for name in dimensions if name not in scores]:
        raise QuorumError(f"{where}: {lacking[0]} has no label. Add one, or remove the case.")
    return scores


def _score(value: Any, where: str) -> int:
    with suppress(ValueError):
        number = float(str(value).replace(",", "."))
        if number in SCALE:
            return int(number)
    raise QuorumError(f"{where}: {value!r:.40} is no label. Give a whole number from 1 to 5.")


def _measured(
    scorer: SuiteScorer, suite: Suite, outputs: Mapping[str, str], labels: Labels
) -> Calibration:
    if lacking := [case_id for case_id in labels if case_id not in outputs]:
        raise QuorumError(f"There are labels but no output for {some(lacking, 'case')}. Add it.")
    judge = scorer.judge
    answers = scorer.score(suite, {case_id: outputs[case_id] for case_id in labels})
    for answer in answers.values():
        if isinstance(answer, Stopped):
            raise QuorumError(answer.reason)
    scored = {key: a.scores for key, a in answers.items() if isinstance(a, Judgment) and a.scores}
    if not scored:
        reasons = sorted({a.reason for a in answers.values() if not isinstance(a, Judgment)})
        raise QuorumError(
            f"The judge {judge.name} failed on every case ({', '.join(reasons)}). "
            "Check its model and address."
        )
    dimensions = {
        name: agreement([labels[key][name] for key in scored], [s[name] for s in scored.values()])
        for name in suite.rubric.dimensions
    }
    return Calibration(
        golden_set=suite.name,
        judge_model=judge.model,
        judge_key=judge_key(judge),
        rubric_hash=suite.rubric.fingerprint,
        n_cases=len(scored),
        n_missing=len(answers) - len(scored),
        dimensions=dimensions,
    )


def agreement(labels: Sequence[float], scores: Sequence[float]) -> Agreement:
    kappa = cohen_kappa(labels, scores, weights="quadratic") if len(set(labels)) > 1 else None
    return Agreement(
        kappa=kappa.value if kappa else None,
        ci_low=kappa.ci_low if kappa else None,
        ci_high=kappa.ci_high if kappa else None,
        exact=fmean(label == score for label, score in zip(labels, scores, strict=True)),
        bias=fmean(scores) - fmean(labels),
    )


def _describe(calibration: Calibration) -> list[Block]:
    rows = [
        [name, _kappa(found), f"{found.exact:.0%}", f"{found.bias:+.2f}"]
        for name, found in calibration.dimensions.items()
    ]
    judge, n = calibration.judge_model, calibration.n_cases
    if shortfall := calibration.shortfall:
        outcome = f"Not calibrated: {judge} stays advisory, as {shortfall}."
    else:
        outcome = f"Calibrated: {judge} has a kappa of {calibration.kappa:.2f} on {n} cases."
    missing = f" It failed on {calibration.n_missing} more." if calibration.n_missing else ""
    header = ["Dimension", "Kappa [95% interval]", "Exact", "Bias"]
    return [Table(header, rows), Paragraph(outcome + missing)]


def _kappa(found: Agreement) -> str:
    if found.kappa is None:
        return "untested: labels do not vary"
    return f"{found.kappa:.2f} [{found.ci_low:.2f}, {found.ci_high:.2f}]"
