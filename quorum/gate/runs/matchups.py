"""The comparisons that a run's gate makes, and how much of the data each one has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.outputs import check_rows
from quorum.analysis.rows import ALL
from quorum.core.grouping import grouped
from quorum.core.wording import percent
from quorum.evaluators.corpus import METRICS
from quorum.gate.runs.rows import Coverage
from quorum.gate.runs.voters import Voters
from quorum.stats.wilson import wilson
from quorum.stopping.registry import rule_of
from quorum.tables.results import identical
from quorum.tables.run import StratumTables


@dataclass(frozen=True, eq=False)
class Matchup:
    """A gated model against one anchor, in one language or in a pool of several."""

    # Of a pool, that of its first language.
    stratum: StratumTables
    model: str
    anchor: str
    # One for each judge, from the model's side.
    results: Sequence[ComparisonResult]
    # A pool's languages.
    parts: Sequence["Matchup"] = ()

    @property
    def language(self) -> str:
        return ALL if self.parts else self.stratum.config.language

    @property
    def where(self) -> dict[str, str]:
        """The fields that name its rows."""
        pair = {"model": self.model, "anchor": self.anchor}
        return {"task": self.stratum.config.task, "language": self.language} | pair

    @property
    def is_sampled_as_pool(self) -> bool:
        return {part.stratum.config.stop.scope for part in self.parts} == {"pooled"}

    @cached_property
    def coverage(self) -> Coverage:
        ours, theirs = (self.stratum.outputs.get(name, {}) for name in (self.model, self.anchor))
        both = ours.keys() & theirs.keys()
        differing = {slot[0] for slot in both if not identical(ours[slot].text, theirs[slot].text)}
        n_stored = len({position for position, _ in both})
        return Coverage(
            n_items=self.stratum.config.n_items,
            n_stored=n_stored,
            n_differing=len(differing),
            n_compared=min((r.n_sampled + r.n_missing for r in self.results), default=n_stored),
        )

    def is_identical(self, tolerated: float) -> bool:
        """Whether no output differs, on all items or on enough to rule out more than this share."""
        if self.parts:
            return all(part.is_identical(tolerated) for part in self.parts)
        stratum, seen = self.stratum, self.coverage

        def are_enough(n: int) -> bool:
            bound = wilson(0, stratum.clusters.effective_count(n))
            return bound is not None and (bound.high <= tolerated or n == seen.n_items)

        def shows_it(result: ComparisonResult) -> bool:
            n = result.n_sampled + result.n_missing
            are_same = result.tie_reasons.get("identical") == n * stratum.config.samples
            if not (result.finished and are_same):
                return False
            sampled = stratum.compared(result.pair, result.provider)
            return sampled.conclusion.margin_finding == "no_worse" or are_enough(n)

        if not self.results:
            return not seen.n_differing and are_enough(seen.n_stored)
        # The outputs past the stop are evidence too.
        return seen.n_differing <= tolerated * seen.n_stored and all(map(shows_it, self.results))

    def unweighed(self) -> list[str]:
        """What the run measured in place of verdicts, with the checks that fell most first."""
        stratum, config, pair = self.stratum, self.stratum.config, (self.model, self.anchor)
        if config.judges and any({*one.comparison.pair} == {*pair} for one in stratum.sampled):
            return []
        if own := [name for name in pair if name in config.reference_models]:
            return [f"a score against the references, as they are the outputs of {own[0]}"]
        if config.judges:
            return []
        metrics = [METRICS[metric].label for metric in config.metrics]
        if stratum.sampled:
            return metrics
        rows = grouped(check_rows(stratum), lambda row: row.model)
        ours, theirs = ({r.check: r.mean for r in rows.get(model, ())} for model in pair)
        labels = sorted(ours, key=lambda label: (ours[label] or 0) - (theirs.get(label) or 0))
        said = "the check {} ({} against {})"
        return [said.format(c, percent(ours[c]), percent(theirs.get(c))) for c in labels] + metrics


def by_language(gated: Sequence[tuple[StratumTables, str]], voters: Voters) -> list[Matchup]:
    """Each gated model against each of its anchors, or without one against every other model."""
    return [
        Matchup(stratum, model, anchor, voters.results(*stratum.key, model, anchor))
        for stratum, model in gated
        for anchor in stratum.config.anchors or stratum.config.models
        if anchor != model
    ]


def pools(matchups: Sequence[Matchup], voters: Voters, advisory: Sequence[str]) -> list[Matchup]:
    """None under `stop=gate`, which tests each language, or with an advisory language in it."""
    judged = (matchup for matchup in matchups if matchup.results)
    by_pair = grouped(judged, lambda m: (m.stratum.config.task, m.model, m.anchor))
    return [
        replace(parts[0], results=results, parts=parts)
        for (task, model, anchor), parts in by_pair.items()
        if parts[1:] and parts[0].stratum.config.judges
        if not any(rule_of(p.stratum.config.stop).tests_margin for p in parts)
        if not any(p.language in advisory for p in parts)
        if (results := voters.results(task, ALL, model, anchor))
    ]
