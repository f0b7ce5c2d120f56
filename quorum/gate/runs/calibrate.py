"""A run's judges against the store's labels: where each stands, and renewing its calibration."""

from collections.abc import Iterator
from pathlib import Path

from quorum.analysis.build import analyse
from quorum.analysis.calibration.identity import renewing
from quorum.analysis.calibration.rows import JudgeRow
from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import counted, number
from quorum.evaluators.base import Case
from quorum.gate.calibration import Calibration, write_calibrations
from quorum.gate.files import require_writable
from quorum.identity import origin_of
from quorum.records.judgments import Judgment
from quorum.replay.inherited import case_of
from quorum.replay.run import load_run
from quorum.reporting.document import Block, Paragraph, Table
from quorum.sequential.asking import ask_judges, new_folder
from quorum.store import Store


def calibrate_run(
    store: Store, renew: bool, budget_usd: float | None, out: Path | None
) -> Iterator[Block]:
    """Yields what to tell the user, as it goes. `out` gets the calibrations on people's votes."""
    if out:
        require_writable(out, inputs=())
    if renew:
        yield Paragraph(_renew(store, budget_usd))
    rows = analyse(load_run(store, whole_store=True)).assessment.judges
    header = ["Task", "Language", "Judge", "Calibration", "Kappa", "Labels", "Still needed"]
    yield Table(header, [_cells(row) for row in rows])
    if not out:
        return
    if not (calibrations := [_calibration(row) for row in rows if row.calibration]):
        raise QuorumError(
            f"No judge of {store.run_id} has been measured against labels, so {out} was not "
            "written. Supply what is still needed, above."
        )
    write_calibrations(out, calibrations)
    yield Paragraph(f"Written to {out}")


def _renew(store: Store, budget_usd: float | None) -> str:
    """Has the judges judge the labelled pairs that lack their verdicts, and says how many."""
    work = list(_unjudged(store))
    if stopped := ask_judges(work, new_folder(store.location), budget_usd):
        raise QuorumError(stopped.reason)
    cases = [case for _, some in work for case in some]
    judged = sum(all(isinstance(answer, Judgment) for answer in case.answers) for case in cases)
    failed = f" The judge failed on {len(cases) - judged} more." if judged < len(cases) else ""
    return f"Judged {counted(judged, 'labelled pair')}.{failed}"


def _unjudged(store: Store) -> Iterator[tuple[JudgeConfig, list[Case]]]:
    analysis = analyse(load_run(store, whole_store=True))
    strata = {stratum.key: stratum for stratum in analysis.run.strata}
    for row in (row for row in analysis.assessment.judges if row.n_renewable):
        stratum = strata[row.task, row.language]
        unjudged = stratum.inherited[row.provider].unjudged
        once = {(version, pair.place.subject): (version, pair) for version, pair in unjudged}
        config = stratum.config.judges[row.provider]
        if config.origin not in (None, origin_of(config)):
            raise QuorumError(
                f"The judge {config.name} is at another address than in the run {store.run_id}. "
                "Set the address back, or renew on a new run."
            )
        # As in a run, no call shows two pairs on one item.
        groups = grouped(once.values(), lambda e: (e[0], e[1].last_label.run_id, e[1].place.models))
        for (version, *_), some in groups.items():
            yield renewing(config, version), [case_of(stratum.config, pair) for _, pair in some]


def _calibration(row: JudgeRow) -> Calibration:
    return Calibration(
        judge_model=row.judge_model,
        judge_key=row.calibration_key,
        judge=row.provider,
        task=row.task,
        language=row.language,
        votes=row.calibration,
    )


def _cells(row: JudgeRow) -> list[str]:
    where = row.task, direction_label(row.language), row.provider
    return [*where, _state(row), number(row.kappa), str(row.n_labels), _need(row)]


def _state(row: JudgeRow) -> str:
    if row.calibrated:
        return "calibrated"
    if row.calibration and row.calibration.revoked:
        return "revoked"
    return "lapsed" if row.lapsed else row.reading


def _need(row: JudgeRow) -> str:
    if row.n_renewable:
        return f"--renew, on {row.n_renewable} stored labels"
    return f"about {row.labels_needed} labels" if row.labels_needed else "-"
