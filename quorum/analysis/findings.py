"""A comparison's row of the report, with the samples that it was computed from."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.analysis import pooling
from quorum.analysis.calibration.tiers import TierEvidence
from quorum.analysis.comparison_result import ComparisonResult, Look, Outcome
from quorum.analysis.signature import Settings, merged, signature
from quorum.stats.ppi import Labelled
from quorum.stats.wilson import Interval
from quorum.stats.win_rates import Verdicts, win_rate
from quorum.stopping.sample import Sample

Fields = dict[str, Any]

_MOST_LOOKS = 16


@dataclass
class DraftRow:
    """A row that later steps may still amend."""

    row: ComparisonResult
    found: pooling.Overall
    # One for each language.
    settings: Sequence[Settings]
    # Of one language, behind `human_win_rate`.
    labelled: Labelled | None = None

    def amend(self, **changes: Any) -> None:
        self.row = self.row.model_copy(update=changes)

    def amend_evidence(self, **changes: Any) -> None:
        evidence = self.row.evidence.model_copy(update=changes)
        self.amend(evidence=evidence, tier=evidence.tier)

    def bounds(self, model: str, n_tests: int) -> Interval:
        """The least and the most that the win rate of `model` may be, for a gate.

        The least takes each missing item as a loss. The most has Bonferroni's correction for
        `n_tests` comparisons and, where too much is missing, takes each missing item as a win.
        """
        row = self.row.seen_from(model)
        z = -NormalDist().inv_cdf(NormalDist().cdf(-row.z) / max(n_tests, 1))
        least = self._interval(model, row.z, missing_as=0).low
        most = self._interval(model, z, missing_as=1 if row.too_much_missing else math.nan).high
        high = 1 if row.ci_high is None else row.ci_high
        return Interval(min(row.ci_low or 0, least), max(high, most))

    def _interval(self, model: str, z: float, missing_as: float) -> Interval:
        swapped = model != self.row.model
        rate = self.found.observed.filled(1 - missing_as if swapped else missing_as).rate
        low, high = (rate and rate.interval(z)) or Interval(0, 1)
        return Interval(1 - high, 1 - low) if swapped else Interval(low, high)


def finding(
    samples: Sequence[Sample],
    settings: Sequence[Settings],
    evidence: TierEvidence,
    labelled: Labelled | None = None,
    **fields: Any,
) -> DraftRow:
    """One pair's result from its sample in each language."""
    key, found = samples[0].comparison, pooling.overall(samples)
    row = ComparisonResult(
        tier=evidence.tier,
        evidence=evidence,
        task=key.task,
        language=key.language,
        model=key.model,
        anchor_model=key.anchor,
        provider=key.judge,
        judge_model="+".join(dict.fromkeys(part["judge"] for part in settings)),
        signature=signature(settings),
        settings=merged(settings),
        more_items_needed=found.items_to_settle,
        looks=() if samples[1:] else _looks(samples[0]),
        **measured(found),
        **fields,
    )
    return DraftRow(row, found, settings, labelled)


def _looks(sample: Sample) -> list[Look]:
    """The win rate as items came in, at some of the stop rule's looks."""
    seen, schedule, end = sample.observed, sample.schedule, sample.conclusion
    look = schedule.stop.look
    step = look * max(math.ceil(seen.n / look / _MOST_LOOKS), 1)
    outcomes, clusters = seen.verdicts[0].outcomes, seen.verdicts[0].clusters
    rates = (
        (n, win_rate([Verdicts(outcomes[:n], clusters[:n])])) for n in range(step, seen.n, step)
    )
    looks = [Look(n, rate.rate, *rate.interval(schedule.z(n))) for n, rate in rates if rate]
    if seen.rate and end.ci_low is not None and end.ci_high is not None:
        looks.append(Look(seen.n, seen.rate.rate, end.ci_low, end.ci_high))
    return looks


def measured(found: pooling.Overall) -> Fields:
    """The counts, rates and conclusion of a result."""
    counts, conclusion, rate = found.counts, found.conclusion, found.rate
    half = found.observed.half_rate
    frames = found.observed.frames
    by_language = zip(frames, found.observed.outcomes, strict=True)
    judged = [frame.comparison.language for frame, seen in by_language if np.isfinite(seen).any()]
    one_look = rate.interval() if rate and frames[1:] else counts.interval()
    with_ties = found.observed.half_interval(conclusion.z)
    return {
        "languages": [frame.comparison.language for frame in frames],
        "languages_judged": judged,
        "n_languages": len(frames),
        "n_languages_judged": len(judged),
        "n_items": sum(frame.stratum.n_items for frame in frames),
        "item_limit": max(frame.schedule.limit for frame in frames),
        "n_sampled": counts.sampled,
        "n_wins": counts.wins,
        "n_losses": counts.losses,
        "ties": counts.ties,
        "n_missing": counts.missing,
        "n_clusters": found.observed.n_clusters,
        "effective_n": rate.size.n if rate else 0,
        "tie_rate": counts.tie_rate,
        "win_rate": rate.rate if rate else None,
        "ci_low": conclusion.ci_low,
        "ci_high": conclusion.ci_high,
        "z": conclusion.z,
        **_ends("wilson", one_look),
        **_ends("worst_case", conclusion.worst_case),
        "status": conclusion.status,
        "outcome": _outcome(frames[0].comparison.model, found),
        "winner": conclusion.winner,
        "equivalent": conclusion.equivalent,
        "stopped_early": conclusion.stopped_early,
        "margin_finding": conclusion.margin_finding,
        "gate": conclusion.gate,
        "too_much_missing": conclusion.too_much_missing,
        "note": conclusion.note,
        "note_codes": [note.code for note in conclusion.notes],
        "notes": dict(conclusion.notes),
        "win_rate_with_ties": half.value if half else None,
        **_ends("with_ties", with_ties),
    }


def _ends(name: str, interval: Interval | None) -> Fields:
    low, high = interval or (None, None)
    return {f"{name}_ci_low": low, f"{name}_ci_high": high}


def _outcome(model: str, found: pooling.Overall) -> Outcome:
    if winner := found.conclusion.winner:
        return "better" if winner == model else "worse"
    if found.conclusion.equivalent:
        return "equivalent"
    if not found.counts.sampled:
        return "unjudged"
    if found.conclusion.too_much_missing:
        return "too_much_missing"
    return "undecided" if found.counts.decisive else "only_ties"


def reasons_of(results: pa.Table) -> Fields:
    """Why pairs were tied or are missing, and the model versions that the replies named."""

    def counts(column: pa.ChunkedArray) -> dict[str, int]:
        given = column.drop_null().to_pylist() if column.null_count < len(column) else ()
        return Counter(sorted(given))

    judgments = pc.list_flatten(results["judgments"])
    versions = pc.struct_field(judgments, "model_version").unique().to_pylist()
    return {
        "tie_reasons": counts(results["tie_reason"]),
        "missing_reasons": counts(results["error"]),
        "model_versions": sorted(filter(None, versions)),
    }
