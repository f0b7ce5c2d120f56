"""Who has a vote in a stored run's gate: a calibrated judge, or a metric that the user trusts."""

from collections.abc import Iterable, Sequence

from quorum.analysis.build import Analysis
from quorum.analysis.calibration.identity import calibration_key, unplaced
from quorum.analysis.calibration.record import JudgeCalibration
from quorum.analysis.calibration.rows import JudgeRow
from quorum.analysis.caveats.labels import lapse, provenance, renewal
from quorum.analysis.comparison_result import ComparisonResult
from quorum.config.judge import PANEL
from quorum.core.errors import QuorumError, suggestion
from quorum.core.grouping import grouped
from quorum.core.wording import listed
from quorum.gate.calibration import Calibration
from quorum.gate.runs.policy import KNOWN_METRICS
from quorum.gate.runs.rows import JudgeResult, Voter
from quorum.stopping.gate import Gate
from quorum.stopping.registry import rule_of
from quorum.stopping.sample import Sample
from quorum.tables.results import CHECKS
from quorum.tables.run import StratumTables


class Voters:
    """A run's judges, with the calibrations from its store and from `--calibration`."""

    def __init__(
        self, analysis: Analysis, file: Sequence[Calibration], trust: Sequence[str]
    ) -> None:
        self._analysis, self._file = analysis, file
        self._strata = {stratum.key: stratum for stratum in analysis.run.strata}
        self._traits = {name: own for s in analysis.run.strata for name, own in s.traits.items()}
        self._trusted = {self._metric(name) for name in trust} - {CHECKS}
        rows = (*analysis.results, *analysis.overall)
        judged = (row for row in rows if row.provider in (PANEL, *self._traits))
        self._results = grouped(judged, lambda row: (row.task, row.language, frozenset(row.pair)))
        by_judge = grouped(analysis.results, lambda row: (row.task, row.language, row.provider))
        self._voters = {}
        for row in analysis.assessment.judges:
            where = row.task, row.language, row.provider
            versions = {v for result in by_judge.get(where, ()) for v in result.model_versions}
            self._voters[where] = self._calibrated(row, sorted(versions))

    def results(self, task: str, language: str, model: str, anchor: str) -> list[ComparisonResult]:
        """A pair's results that cover all of a language or pool, from the model's side.

        The panel's is added where it has a vote that no one judge has, as each has its languages.
        """
        results = self._results.get((task, language, frozenset((model, anchor))), [])
        languages = {name for row in results for name in row.languages}
        whole = [row.seen_from(model) for row in results if {*row.languages} == languages]
        own = [row for row in whole if row.provider != PANEL]
        if any(self._voter(row).counts for row in own):
            return own
        panel = (row for row in whole if row.provider == PANEL and row.n_languages > 1)
        return [*own, *(row for row in panel if not own or self._voter(row).counts)]

    def judges(self, result: ComparisonResult) -> list[tuple[StratumTables, Sequence[str]]]:
        """Each of a result's strata, and the judges behind it there."""
        panels, own = self._analysis.assessment.panel_judges, [result.provider]
        places = ((result.task, language) for language in result.languages)
        return [(self._strata[at], panels[at] if own == [PANEL] else own) for at in places]

    def n_tests(self, results: Iterable[ComparisonResult]) -> int:
        """How many of these share the chance of a false FAIL."""
        return sum(one.counts or one.agrees_with_people for one in map(self._voter, results))

    def reading(self, result: ComparisonResult, n_tests: int) -> JudgeResult:
        """Any of `n_tests` results can fail the gate. PASS needs all, so takes no correction."""
        sample = self._analysis.samples_of(result)[0]
        config = sample.stratum
        shared = {"n_sampled", "n_missing", "win_rate", "ci_low", "ci_high"}
        figures = result.model_dump(include=shared)
        # Most outputs pass the same checks, so leaving out those ties would leave no evidence.
        if rule_of(config.stop).tests_margin or result.provider == CHECKS:
            figures |= _margin_test(result, sample)
        else:
            figures["floor"], figures["ceiling"] = self._analysis.bounds(result, n_tests)
        behind = (self._traits[name] for _, names in self.judges(result) for name in names)
        return JudgeResult(
            **dict(self._voter(result)),
            **figures,
            max_missing=config.stop.max_missing,
            finished=result.finished,
            anchor_wins=result.winner == result.anchor_model,
            one_order=any(traits.asks_one_order(config) for traits in behind),
        )

    def _voter(self, result: ComparisonResult) -> Voter:
        """Over several languages or judges, the weakest calibration holds."""
        if (name := result.provider) == CHECKS:
            return Voter(judge=CHECKS, is_metric=True, kappa=None, n_kappa_items=0)
        judges = self.judges(result)
        each = [self._voters[*stratum.key, judge] for stratum, names in judges for judge in names]
        weakest = min(each, key=lambda v: (v.agrees_with_people, v.kappa is not None, v.kappa or 0))
        trusted = name in self._trusted
        claimed = trusted and judges[0][0].config.judges[name].provider not in KNOWN_METRICS
        own = {"is_metric": each[0].is_metric, "trusted": trusted, "claimed": claimed}
        return weakest.model_copy(update={"judge": name} | own)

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

    def _calibrated(self, row: JudgeRow, versions: Sequence[str]) -> Voter:
        """Of the store's calibration and the file's, the later one that decides holds."""
        own, is_llm = row.calibration, row.traits.needs_calibration
        saved = self._in_file(row, versions) if self._file and is_llm else None
        from_file, remedy = False, None
        if isinstance(saved, JudgeCalibration) and _decides(saved):
            if not (own and _decides(own) and own.measured_at >= saved.measured_at):
                own, from_file, remedy = saved, True, _revocation(saved)
            elif own.contradicted and saved.calibrated:
                own = own.model_copy(update={"revoked": True})
        if not (from_file or row.calibrated):
            remedy = _revocation(own) or self._renewal(row)
            if not remedy and isinstance(saved, str) and not (own and _decides(own)):
                fix = "write it anew with `quorum calibrate` where the labels are stored"
                remedy = f"{saved}; {fix}"
        measured = own if own and from_file else row
        return Voter(
            judge=row.provider,
            is_metric=not is_llm,
            kappa=measured.kappa and measured.kappa - measured.allowance,
            n_kappa_items=measured.n_kappa_items,
            calibration=own,
            from_file=from_file,
            remedy=remedy,
        )

    def _in_file(self, row: JudgeRow, versions: Sequence[str]) -> JudgeCalibration | str:
        """The file's record for a judge whose replies name these versions, or why it has none."""
        if not (here := [saved for saved in self._file if saved.language == row.language]):
            return "the calibration file lacks this language"
        keys, stratum = {row.calibration_key}, self._strata[row.task, row.language].config
        if here[0].at_any_address:
            keys.add(calibration_key(stratum, unplaced(stratum.judges[row.provider])))
        if not (same := [s.votes for s in here if s.votes and s.judge_key in keys]):
            models = {saved.judge_model for saved in here}
            other = "other settings, or another address, task or rubric"
            other = other if row.judge_model in models else listed(sorted(models))
            return f"calibration has lapsed, as the file is for {other}"
        if fitting := [record for record in same if {*versions} <= {*record.model_versions}]:
            return fitting[0]
        return (
            f"calibration has lapsed, as its replies name the model version {listed(versions)}, "
            f"and the file is for {listed(same[0].model_versions) or 'an unnamed one'}"
        )

    def _renewal(self, row: JudgeRow) -> str | None:
        why = lapse(row) if row.lapsed else "it has no verdict on some labelled pairs"
        if row.n_renewable and row.labels_needed:
            return f"{why}. {renewal(self._analysis.run.plan.run_id)}"
        if row.lapsed:
            return f"{why}; label this run"
        more = row.n_labels and row.labels_needed
        return f"it needs about {more} more labels (`quorum labels serve`)" if more else None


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
