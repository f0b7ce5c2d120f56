"""What the verdict on a run rests on, as a code and a sentence each."""

from collections.abc import Iterator, Sequence

from quorum.analysis.caveats.labels import provenance
from quorum.analysis.rows import ALL
from quorum.core.grouping import grouped
from quorum.core.wording import counted, listed, some
from quorum.gate.findings import Reasons
from quorum.gate.runs.rows import GatedPair, JudgeResult, MeasuredRun


def conditions(run: MeasuredRun, passes: bool) -> Reasons:
    if passes:
        yield from _on_passing(run)
    yield from _on_severity(run)
    yield from _on_judges(run)
    if any(pair.required and pair.language == ALL for pair in run.matchups):
        text = "The run sampled languages as a pool, so PASS holds for the pool, not for each."
        yield "pooled", text
    yield from _on_coverage(run)
    if rest := listed(run.advisory_languages, len(run.advisory_languages)):
        yield "advisory_languages", f"These languages are advisory, and move no verdict: {rest}."


def _voting(run: MeasuredRun) -> Iterator[tuple[GatedPair, JudgeResult]]:
    """The results on which PASS rests."""
    pairs = (pair for pair in run.matchups if pair.required and not pair.identical)
    return ((pair, result) for pair in pairs for result in pair.readings if result.counts)


def _on_passing(run: MeasuredRun) -> Reasons:
    """How much worse than its anchor the model may still be."""

    def allowance(pair: GatedPair, result: JudgeResult) -> str:
        lead = 200 * (run.margin if pair.margin is None else pair.margin)
        items = "items" if result.ties_as_half else "decided items"
        text = f"lose up to {lead:g} more of every 100 {items} than it wins"
        if result.serious:
            harm = 100 * result.serious.allowed
            return f"{text}, and make serious errors on up to {harm:g} more of every 100"
        return f"{text}, however bad those losses are"

    allowed = grouped(_voting(run), lambda entry: allowance(*entry))
    for text, own in allowed.items():
        judges = listed(dict.fromkeys(result.judge for _, result in own))
        where = f", by {judges} in {_places(own)}" if len(allowed) > 1 else ""
        yield "allows", f"PASS allows that, against its anchor, a model may {text}{where}."
    behind = (entry for entry in _voting(run) if entry[1].anchor_wins)
    for (model, anchor), own in grouped(behind, lambda e: (e[0].model, e[0].anchor)).items():
        text = f"{anchor} is surely better than {model} in {_places(own)}, but within the margin."
        yield "anchor_better", text


def _on_severity(run: MeasuredRun) -> Reasons:
    judged = [(p, r) for p in run.matchups for r in p.readings if r.finished and not r.is_checks]
    tested = [pair for pair in run.matchups if any(r.serious for r in pair.readings)]
    if untested := [(p, r) for p, r in judged if p not in tested and p.language != ALL]:
        why = "a new run with stop=gate and an LLM judge has one"
        yield "no_harm_test", f"There was no test of serious errors in {_places(untested)}: {why}."
    if n := sum(pair.n_severity_votes for pair in tested):
        agreed = sum(pair.n_severity_agreed for pair in tested)
        text = f"People have voted on which errors are serious. The judge agrees on {agreed} of {n}"
        # Such errors are rare, so a judge that never finds one agrees on nearly all.
        both = sum(pair.n_serious_to_both for pair in tested)
        if either := both + n - agreed:
            text += f", and on {both} of the {either} that it or they call serious"
        yield "severity_votes", f"{text}."
    elif tested:
        text = (
            "Which errors are serious is the judge's word: people have not voted on it in this run."
        )
        yield "severity_unchecked", text


def _places(entries: Sequence[tuple[GatedPair, JudgeResult]]) -> str:
    return listed(dict.fromkeys(pair.language for pair, _ in entries), 6)


def _on_judges(run: MeasuredRun) -> Reasons:
    readings = [(p, r) for p in run.matchups if p.language != ALL for r in p.readings]
    roles = grouped(readings, lambda e: (e[1].judge, _role(e[1]), e[0].task))
    for (judge, (code, role), task), own in roles.items():
        languages = some(list(dict.fromkeys(pair.language for pair, _ in own)), "language")
        who = "The" if own[0][1].is_checks else f"The judge {judge}"
        yield code, f"{who} {role} for {task} in {languages}."
    voters = grouped((e for e in readings if e[1].counts), lambda e: (e[1].judge, e[1].from_file))
    for (judge, from_file), own in voters.items():
        first = own[0][1]
        records = {(p.task, p.language): r.calibration for p, r in own if r.calibration}
        if first.claimed:
            yield "claimed", f"That {judge} is no LLM is the claim of the user who gave --trust."
        if first.needs_calibration and records:
            source = ", says the calibration file" if from_file else ""
            # Tasks of a sweep may share a calibration.
            distinct = {(language, record): record for (_, language), record in records.items()}
            labels = provenance(list(distinct.values()))
            yield "calibrated_on", f"{judge} was calibrated on {labels}{source}."
        if against := [where[1] for where, record in records.items() if record.contradicted]:
            languages = listed(against, len(against))
            yield "contradicted", f"People's labels contradict {judge} in {languages}."


def _role(result: JudgeResult) -> tuple[str, str]:
    if result.is_checks:
        return "checks_count", "checks alone compare the models"
    if result.trusted:
        return (
            "judge_counts",
            "is a metric that --trust lets vote without calibration, so it counts",
        )
    if not result.needs_calibration:
        return "judge_advisory", "is a metric, so it is advisory"
    if result.counts:
        return "judge_counts", "is calibrated against people, so it counts"
    return "judge_advisory", "is not calibrated against people, so it is advisory"


def _on_coverage(run: MeasuredRun) -> Reasons:
    same = [pair for pair in run.matchups if pair.identical and pair.required]
    # A pool's items are those of its languages.
    pools = {(p.task, p.model, p.anchor) for p in same if p.language == ALL}
    parts = (p for p in run.matchups if p in same or (p.task, p.model, p.anchor) in pools)
    seen = [pair.coverage for pair in parts if pair.coverage]
    comparisons = counted(len(same), "comparison")
    if any(c.n_compared < c.n_items for c in seen):
        first = f"{sum(c.n_compared for c in seen):,} of {sum(c.n_items for c in seen):,}"
        text = f"In {comparisons}, no output differs on the first {first} items."
        if differing := sum(c.n_differing for c in seen):
            text += f" Of the {sum(c.n_stored for c in seen):,} that the run holds, "
            text += f"{differing:,} differ."
        yield "identical_so_far", text
    elif same:
        yield "identical", f"The outputs are identical in {comparisons}."
    checked = {(p.task, p.language): p.coverage for p in run.matchups if p.coverage}.values()
    if (n := sum(c.n_stored for c in checked)) < (n_all := sum(c.n_items for c in checked)):
        yield "partly_checked", f"Checks and faults cover {n:,} of {n_all:,} items."
