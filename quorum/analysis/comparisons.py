"""A result for each pair and judge: in each language, and pooled over languages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quorum.analysis import pooling
from quorum.analysis.calibration.assess import Assessment
from quorum.analysis.calibration.tiers import TierEvidence, weakest_of
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.controlled import controlled_rates
from quorum.analysis.corrected import corrected, labelled_items, pooled_correction
from quorum.analysis.findings import DraftRow, Fields, finding, reasons_of
from quorum.analysis.rows import ALL, LanguageSummaryRow
from quorum.analysis.signature import settings_of
from quorum.config.judge import PANEL, PEOPLE
from quorum.config.stop import StopConfig
from quorum.core.grouping import grouped
from quorum.stats.multiplicity import benjamini_hochberg
from quorum.stats.ppi import FEWEST_LABELS
from quorum.stopping.comparisons import Comparison
from quorum.stopping.conclusions import conclude
from quorum.stopping.panel import panel_sample, rotated_sample
from quorum.stopping.registry import rule_of
from quorum.stopping.sample import Sample
from quorum.tables.results import SCHEMA, judgments_of
from quorum.tables.run import RunTables, StratumTables

# Votes on this share of the differing outputs stand for all of them, however they were chosen.
_CENSUS = 0.9


def language_findings(run: RunTables, assessment: Assessment) -> list[DraftRow]:
    """In the plan's order: for each pair its judges, then the panel, then people."""
    found = [one for s in run.strata for one in (*_judged(s, assessment), *_voted(s))]
    of_pairs = grouped(found, lambda one: (one.row.task, one.row.language, one.row.pair)).values()
    for of_pair in of_pairs:
        _reconcile(of_pair)
    return _with_survivors([one for of_pair in of_pairs for one in of_pair])


def _with_survivors(findings: list[DraftRow]) -> list[DraftRow]:
    """A family of tests is what a heat map shows: a task's pairs and languages under one judge."""
    for family in grouped(findings, lambda one: (one.row.task, one.row.provider)).values():
        kept = pooling.surviving_winners([one.found for one in family])
        for one, survives in zip(family, kept, strict=True):
            if one.row.winner:
                one.amend(winner_survives_correction=survives)
    return findings


def _judged(stratum: StratumTables, assessment: Assessment) -> Iterator[DraftRow]:
    found = list(_samples(stratum, assessment))
    controlled = controlled_rates(stratum, [sample for sample, *_ in found])
    settings = {judges: settings_of(stratum, judges) for judges in {entry[2] for entry in found}}
    outcomes = {compared.comparison: compared.by_position for compared in stratum.comparisons}
    shares = {compared.comparison for compared in stratum.comparisons if compared.whole}
    for sample, verdicts, judges in found:
        key = sample.comparison
        seen = assessment.panel_outcomes[key] if key.judge == PANEL else outcomes[key]
        labelled = labelled_items(stratum, key.pair, seen, judges)
        yield finding(
            [sample],
            [settings[judges]],
            assessment.evidence[key],
            labelled,
            judges=judges,
            is_share=key in shares,
            slot_wins=_slot_wins(verdicts) if sample.frame.one_order else None,
            **reasons_of(verdicts),
            **controlled[key],
            **(corrected([labelled], stratum.config.stop.half_width) if labelled else {}),
        )


def _voted(stratum: StratumTables) -> Iterator[DraftRow]:
    """People's majority on each item that they voted on, as a sample of fixed size."""
    config = stratum.config
    stop = StopConfig(
        rule="all", cap=None, half_width=config.stop.half_width, margin=config.stop.margin
    )
    for pair, votes in stratum.labels.votes.items():
        frame = stratum.frame_of(Comparison(*stratum.key, *pair, PEOPLE))
        voted, drawn = np.isfinite(votes.majority), np.isfinite(votes.sample)
        differing = ~frame.identical(min(len(stratum.outputs[m]) for m in pair) // config.samples)
        is_census = voted[: len(differing)][differing].sum() >= _CENSUS * differing.sum()
        is_census &= not votes.are_confounded
        is_random = not is_census and drawn.sum() >= FEWEST_LABELS
        # Good outputs recur more often than mistakes do, so these would favour the new model.
        if votes.are_leftovers and not (is_census or is_random):
            continue
        positions = np.flatnonzero(drawn if is_random else voted)
        fixed = config.model_copy(update={"stop": stop, "n_items": len(positions)})
        frame = replace(frame.take(positions), stratum=fixed, rule=rule_of(stop))
        outcomes = votes.majority[positions]
        yield finding(
            [Sample(frame, outcomes, conclude(frame, outcomes, finished=True))],
            [settings_of(stratum, []) | {"judge": PEOPLE, "stop": "labels"}],
            TierEvidence(n_labelled=len(positions), n_judges=0),
            judges=(),
            human_representative=bool(is_census or is_random),
            **reasons_of(SCHEMA.empty_table()),
        )


def _reconcile(findings: Sequence[DraftRow], is_one_panel: bool = True) -> None:
    """Adds to one pair's results in one language or pool what the others say of each."""
    rows = [one.row for one in findings]
    people = next((row for row in rows if row.provider == PEOPLE), None)
    shares = [one for one in findings if one.row.is_share]
    rotation = _rotation_evidence(shares) if shares else {}
    for one, row in zip(findings, rows, strict=True):
        if rotation and (row.is_share or row.provider == PANEL):
            one.amend_evidence(**rotation)
        members = [other for other in rows if other.provider in row.judges]
        if row.provider == PANEL and is_one_panel and members[1:] and _disagree(row, members):
            one.amend(outcome="judges_disagree", more_items_needed=None)
        if row.human_ci_low is not None and row.human_ci_high is not None:
            sides = {row.model: row.human_ci_low > 0.5, row.anchor_model: row.human_ci_high < 0.5}
            winner = next((model for model, wins in sides.items() if wins), None)
            one.amend(human_representative=True, human_winner=winner)
        elif people and _speaks_for(people, row):
            one.amend(human_representative=True, human_winner=people.winner)


def _speaks_for(people: ComparisonResult, row: ComparisonResult) -> bool:
    return people.human_representative and {*row.languages_judged} <= {*people.languages_judged}


def _rotation_evidence(shares: Sequence[DraftRow]) -> Fields:
    """Judges of different items concur if each names the same winner, and differ if their rates do.

    Short of either, each item rests on one judge's word.
    """
    seen = [share.found.observed for share in shares if share.row.n_sampled]
    alpha = shares[0].found.samples[0].stratum.stop.alpha
    p_values = [one.p_value_of_gap(other) for one, other in combinations(seen, 2)]
    differ = any(p <= alpha for p in benjamini_hochberg(p_values))
    winners = {share.row.winner for share in shares if share.row.n_sampled}
    concur = len(winners) == 1 and None not in winners
    return {"n_judges": len(seen) if differ or concur else 1, "judges_agree": not differ}


def _disagree(panel: ComparisonResult, members: Sequence[ComparisonResult]) -> bool:
    """Whether the panel lacks a winner because its judges' verdicts cancel out."""
    if panel.outcome == "only_ties":
        return any(row.n_wins or row.n_losses for row in members)
    opposed = {row.winner for row in members} >= set(panel.pair)
    return opposed and panel.outcome in ("undecided", "equivalent")


def _samples(
    stratum: StratumTables, assessment: Assessment
) -> Iterator[tuple[Sample, pa.Table, tuple[str, ...]]]:
    """Each comparison's sample, its verdicts (a majority has none) and the judges behind it."""
    in_panel = assessment.panel_judges[stratum.key]
    for of_pair in grouped(stratum.comparisons, lambda one: one.comparison[:4]).values():
        yield from ((one, one.results, (one.comparison.judge,)) for one in of_pair)
        members = [one for one in of_pair if one.comparison.judge in in_panel]
        seated = [member for member in members if member.counts.sampled] or members
        judges = tuple(member.comparison.judge for member in seated)
        if members and (whole := next((one.whole for one in of_pair if one.whole), None)):
            results = whole.results.filter(pc.field("evaluator").isin(in_panel))
            yield rotated_sample(whole, members), results, judges
        elif members:
            key = members[0].comparison._replace(judge=PANEL)
            yield panel_sample(seated, assessment.panel_outcomes[key]), SCHEMA.empty_table(), judges


def pooled_findings(run: RunTables, findings: Sequence[DraftRow]) -> list[DraftRow]:
    """Each pair and judge, pooled over languages."""
    on_panel = {name for s in run.strata for name, judge in s.traits.items() if judge.on_panel}
    found = []
    for of_pair in grouped(findings, lambda one: (one.row.task, one.row.pair)).values():
        pooled = [_pooled(some) for some in grouped(of_pair, lambda one: one.row.provider).values()]
        judges = [one.row for one in pooled if one.row.provider in on_panel]
        alike = grouped((row for row in judges if row.n_sampled), lambda row: row.languages)
        agree = all(len({row.winner for row in rows}) < 2 for rows in alike.values())
        panels = {one.row.judges for one in of_pair if one.row.provider == PANEL}
        _reconcile(pooled, is_one_panel=len(panels) < 2)
        for one in pooled:
            one.amend(language=ALL)
            if one.row.n_languages > 1 and one.row.judges and not any(j.is_share for j in judges):
                one.amend_evidence(judges_agree=agree)
        found += pooled
    return _with_survivors(found)


def _pooled(members: Sequence[DraftRow]) -> DraftRow:
    if len(members) == 1:
        return replace(members[0])
    rows = [member.row for member in members]
    slots = [row.slot_wins for row in rows if row.slot_wins]
    return finding(
        [member.found.samples[0] for member in members],
        [member.settings[0] for member in members],
        weakest_of([row.evidence for row in rows]),
        judges=list(dict.fromkeys(name for row in rows for name in row.judges)),
        is_share=rows[0].is_share,
        slot_wins=[*map(sum, zip(*slots, strict=True))] or None,
        tie_reasons=_total(row.tie_reasons for row in rows),
        missing_reasons=_total(row.missing_reasons for row in rows),
        model_versions=sorted({version for row in rows for version in row.model_versions}),
        human_representative=not rows[0].judges and all(r.human_representative for r in rows),
        **pooled_correction(members),
    )


def language_summary(results: Iterable[ComparisonResult]) -> list[LanguageSummaryRow]:
    groups = grouped(results, lambda row: (row.task, row.model, row.anchor_model, row.provider))
    return [
        LanguageSummaryRow(
            task=task,
            model=model,
            anchor_model=anchor,
            provider=provider,
            better=[row.language for row in group if row.winner == model],
            worse=[row.language for row in group if row.winner == anchor],
            undecided=[row.language for row in group if row.n_sampled and not row.winner],
            unjudged=[row.language for row in group if not row.n_sampled],
            surviving=[row.language for row in group if row.winner_survives_correction],
        )
        for (task, model, anchor, provider), group in groups.items()
    ]


def _slot_wins(results: pa.Table) -> tuple[int, int]:
    winners = Counter(judgments_of(results)["winner"].to_pylist())
    return winners["A"], winners["B"]


def _total(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, counts), Counter[str]()).items()))
