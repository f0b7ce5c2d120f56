"""Who has a vote in a stored run's gate: a calibrated judge, or a metric that the user trusts."""

from collections.abc import Sequence
from dataclasses import dataclass

from quorum.analysis.build import Analysis
from quorum.analysis.calibration.identity import calibration_key, unplaced
from quorum.analysis.calibration.record import JudgeCalibration, passes_calibration
from quorum.analysis.calibration.rows import JudgeRow
from quorum.analysis.caveats.standing import lapse, provenance, renewal
from quorum.analysis.comparison_result import ComparisonResult
from quorum.config.judge import PANEL
from quorum.core.errors import QuorumError, suggestion
from quorum.core.grouping import grouped
from quorum.core.wording import listed
from quorum.gate.calibration import Calibration
from quorum.gate.runs.policy import KNOWN_METRICS
from quorum.gate.runs.rows import JudgeResult
from quorum.stopping.gate import Gate
from quorum.stopping.sample import Sample
from quorum.tables.results import CHECKS


@dataclass(frozen=True)
class _Standing:
    kappa: float | None
    n_kappa_items: int
    calibration: JudgeCalibration | None
    from_file: bool
    remedy: str | None

    @property
    def passes(self) -> bool:
        return passes_calibration(self.kappa, self.n_kappa_items)


class Voters:
    def __init__(
        self, analysis: Analysis, file: Sequence[Calibration], trust: Sequence[str]
    ) -> None:
        view, self._analysis, self._file = analysis.run, analysis, file
        self._run_id = view.plan.run_id
        self._traits = {name: own for s in view.strata for name, own in s.traits.items()}
        self._strata = {(s.config.task, s.config.language): s.config for s in view.strata}
        self._trusted = {self._metric(name) for name in trust}
        results = grouped(analysis.results, lambda row: (row.task, row.language, row.provider))
        self._standings = {}
        for row in analysis.assessment.judges:
            where = row.task, row.language, row.provider
            versions = {v for result in results.get(where, ()) for v in result.model_versions}
            self._standings[where] = self._standing(row, sorted(versions))

    def _metric(self, given: str) -> str:
        metrics = [name for name, traits in self._traits.items() if not traits.needs_calibration]
        folded = {name.casefold(): name for name in self._traits}
        name = given if given in self._traits else folded.get(given.casefold())
        if name is None:
            hint = suggestion(given, metrics) or "Run with one, as in judges=[chrf]."
            raise QuorumError(f"--trust {given}: the run has no such metric. {hint}")
        if name not in metrics:
            raise QuorumError(
                f"--trust is for metrics, and {name} is an LLM judge. It votes once people's "
                "labels calibrate it: `quorum labels serve`."
            )
        return name

    def _standing(self, row: JudgeRow, versions: Sequence[str]) -> _Standing:
        """Of the store's calibration and the file's, the later one that decides holds."""
        own, needs_one = row.calibration, row.traits.needs_calibration
        offer = self._offer(row, versions) if self._file and needs_one else None
        if isinstance(offer, JudgeCalibration) and _decides(offer):
            if not (own and _decides(own) and own.measured_at >= offer.measured_at):
                return _Standing(
                    _earned(offer), offer.n_kappa_items, offer, True, _revocation(offer)
                )
            if own.contradicted and offer.calibrated:
                own = own.model_copy(update={"revoked": True})
        remedy = _revocation(own) or self._renewal(row)
        if not remedy and isinstance(offer, str) and not (own and _decides(own)):
            remedy = f"{offer}; write it anew with `quorum calibrate` where the labels are stored"
        return _Standing(
            _earned(row), row.n_kappa_items, own, False, None if row.calibrated else remedy
        )

    def _offer(self, row: JudgeRow, versions: Sequence[str]) -> JudgeCalibration | str:
        """The file's record for a judge whose replies name these versions, or why it has none."""
        if not (here := [saved for saved in self._file if saved.language == row.language]):
            return "the calibration file lacks this language"
        keys, stratum = {row.calibration_key}, self._strata[row.task, row.language]
        if here[0].version == "0.1.0":
            keys.add(calibration_key(stratum, unplaced(stratum.judges[row.provider])))
        if not (same := [s.votes for s in here if s.votes and s.judge_key in keys]):
            models = {saved.judge_model for saved in here}
            other = "other settings, or another address, task or rubric"
            other = other if row.judge_model in models else listed(sorted(models))
            return f"calibration has lapsed, as the file is for {other}"
        return next(
            (record for record in same if {*versions} <= {*record.model_versions}), None
        ) or (
            f"calibration has lapsed, as its replies name the model version {listed(versions)}, "
            f"and the file is for {listed(same[0].model_versions) or 'an unnamed one'}"
        )

    def _renewal(self, row: JudgeRow) -> str | None:
        why = lapse(row) if row.lapsed else "it has no verdict on some labelled pairs"
        if row.n_renewable and row.labels_needed:
            return f"{why}. {renewal(self._run_id)}"
        if row.lapsed:
            return f"{why}; label this run"
        more = row.n_labels and row.labels_needed
        return f"it needs about {more} more labels (`quorum labels serve`)" if more else None

    def judges(self, result: ComparisonResult) -> dict[str, Sequence[str]]:
        """Those behind a result, by language."""
        panels = self._analysis.assessment.panel_judges
        return {
            name: panels[result.task, name] if result.provider == PANEL else [result.provider]
            for name in result.languages
        }

    def heard(self, results: Sequence[ComparisonResult]) -> list[ComparisonResult]:
        """Of one pair's results in one language or pool, those that cover all of it.

        The panel speaks only where it has a vote that no one judge has, as each has its languages.
        """
        languages = {name for row in results for name in row.languages}
        whole = [row for row in results if {*row.languages} == languages]
        own = [row for row in whole if row.provider != PANEL]
        panel = [row for row in whole if row.provider == PANEL and row.n_languages > 1]
        is_needed = not own or (
            not any(map(self.could_fail, own)) and all(map(self.could_fail, panel))
        )
        return [*own, *panel] if is_needed else own

    def _weakest(self, result: ComparisonResult) -> _Standing:
        if result.provider == CHECKS:
            return _Standing(None, 0, None, False, None)
        seats = self.judges(result).items()
        parts = (self._standings[result.task, at, name] for at, names in seats for name in names)
        return min(parts, key=lambda p: (p.passes, p.kappa is not None, p.kappa or 0))

    def could_fail(self, result: ComparisonResult) -> bool:
        return result.provider in (*self._trusted, CHECKS) or self._weakest(result).passes

    def reading(self, result: ComparisonResult, n_tests: int) -> JudgeResult:
        """Any of `n_tests` results can fail the gate. PASS needs all, so takes no correction."""
        sample = self._analysis.samples_of(result)[0]
        config, trusted = sample.stratum, result.provider in self._trusted - {CHECKS}
        shared = {"n_sampled", "n_missing", "win_rate", "ci_low", "ci_high"}
        figures = result.model_dump(include=shared)
        # Most outputs pass the same checks, so leaving out those ties would leave no evidence.
        if config.stop.traits.tests_margin or result.provider == CHECKS:
            figures |= _margin_test(result, sample)
        else:
            figures["floor"], figures["ceiling"] = self._analysis.bounds(result, n_tests)
        behind = [self._traits[name] for names in self.judges(result).values() for name in names]
        return JudgeResult(
            **figures,
            **vars(self._weakest(result)),
            judge=result.provider,
            is_metric=not behind[0].needs_calibration,
            trusted=trusted,
            claimed=trusted and config.judges[result.provider].provider not in KNOWN_METRICS,
            max_missing=config.stop.max_missing,
            finished=result.finished,
            anchor_wins=result.winner == result.anchor_model,
            one_order=any(traits.asks_one_order(config) for traits in behind),
        )


def _earned(found: JudgeRow | JudgeCalibration) -> float | None:
    return found.kappa and found.kappa - found.allowance


def _decides(record: JudgeCalibration) -> bool:
    return record.calibrated or record.contradicted


def _revocation(record: JudgeCalibration | None) -> str | None:
    if record is None or not record.revoked:
        return None
    return f"calibration is revoked, as people contradicted it on {provenance([record])}"


def _margin_test(result: ComparisonResult, sample: Sample) -> dict[str, object]:
    outcomes, harms = sample.seen_from(result.model)
    found = Gate([sample.frame], [harms]).tests(outcomes).figures
    # The bounds hold at the rule's looks, and an unfinished run may have ended between two.
    low, high = (found.ci_low, found.ci_high) if result.finished else (0, 1)
    ties = sum(result.tie_reasons.values()) - result.tie_reasons.get("identical", 0)
    ties = min(ties, result.ties)
    return {
        "ties_as_half": True,
        "n_differing": result.n_wins + result.n_losses + ties,
        "n_ties": ties,
        "win_rate": found.win_rate,
        "short_of": found.short_of,
        "serious": found.serious if result.finished else None,
        "ci_low": low,
        "ci_high": high,
        "floor": low,
        "ceiling": high,
    }
