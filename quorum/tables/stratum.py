"""A stratum's items and outputs, which the loop and analysis both read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product

import numpy as np

from quorum.config.plan import Stratum
from quorum.records.outputs import Generation, Item
from quorum.stats.arrays import Flags
from quorum.stats.clusters import Clusters
from quorum.stopping.comparisons import Comparison
from quorum.stopping.frame import SamplingFrame
from quorum.stopping.registry import rule_of
from quorum.tables.results import identical

# (task, language)
StratumId = tuple[str, str]
# (model, anchor)
Pair = tuple[str, str]
# By (position, sample).
Outputs = dict[tuple[int, int], Generation]
# Why a model's server gave no output, by (position, sample).
Gaps = dict[tuple[int, int], str]


@dataclass(frozen=True)
class StratumTexts:
    """One task in one language, with its items and outputs."""

    config: Stratum
    # The items that the run can reach, in its order.
    items: Sequence[Item]
    # By model. What was never generated is absent.
    outputs: dict[str, Outputs]
    # By model: the outputs on which its server failed.
    gaps: dict[str, Gaps] = field(default_factory=dict, kw_only=True)

    @property
    def key(self) -> StratumId:
        return self.config.task, self.config.language

    def n_settled(self, model: str) -> int:
        """How many of its outputs are there, or are known to be missing."""
        return len(self.outputs.get(model, ())) + len(self.gaps.get(model, ()))

    @cached_property
    def clusters(self) -> Clusters:
        """An item without a source text repeats no other."""
        return Clusters.of(
            (item.item_id, (item.source.strip() or item.key, *item.turns), item.doc_id)
            for item in self.items
        )

    def frame_of(self, comparison: Comparison, one_order: bool = False) -> SamplingFrame:
        same = partial(self.identical_items, (comparison.model, comparison.anchor))
        rule = rule_of(self.config.stop)
        return SamplingFrame(self.config, rule, comparison, self.clusters, same, one_order)

    def identical_items(self, pair: Pair, n: int) -> Flags:
        """For the first `n` items, whether no output of the two models differs or has failed."""
        ours, theirs = (self.outputs.get(model, {}) for model in pair)
        flags = np.ones(n, dtype=bool)
        for slot in product(range(n), range(self.config.samples)):
            if slot in ours and slot in theirs:
                flags[slot[0]] &= identical(ours[slot].text, theirs[slot].text)
        flags[[at for model in pair for at, _ in self.gaps.get(model, ()) if at < n]] = False
        return flags

    def first_texts(self, model: str) -> dict[int, str]:
        """A model's first sample by position: the one that people are shown."""
        outputs = self.outputs.get(model, {})
        return {at: output.text for (at, sample), output in outputs.items() if not sample}

    def differing_positions(self, models: Sequence[str]) -> list[int]:
        """Where all these models have a first sample, and the others' differ from the first's."""
        first, *others = map(self.first_texts, models)
        return [
            position
            for position, text in first.items()
            if all(position in other and not identical(text, other[position]) for other in others)
        ]
