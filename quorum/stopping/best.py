"""`best`: successive elimination (Even-Dar, Mannor and Mansour, 2006).

All contenders are compared on the same items, and one is dropped once another surely beats it.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.stats.ordering import unbeaten
from quorum.stopping.comparisons import Note, Outcomes
from quorum.stopping.conclusions import conclusion
from quorum.stopping.rule import StopRule

_RULED_OUT = Note(
    "ruled_out", "A pair's sampling ends once one of the two is ruled out as the best of all."
)
# The items of a model's turn: at least so many, and so many times those needed.
_FIRST_TURN, _GROWTH = 100, 4


class Best(StopRule):
    samples_all_pairs = finds_best = True

    @staticmethod
    def check_run(job: RunConfig, anchors: Sequence[str]) -> None:
        if job.pairs == "anchor":
            raise QuorumError("stop=best compares every model with every other. Leave `pairs` out.")

    @staticmethod
    def alpha(stratum: Stratum) -> float:
        """Bonferroni's correction for the rivals that could each drop a model, on one side."""
        rivals = (math.isqrt(1 + 8 * len(stratum.pairs)) - 1) // 2
        return stratum.stop.alpha * min(1, 2 / rivals)

    @staticmethod
    def ahead(stratum: Stratum, count: int, has_grown: bool) -> int:
        """Most models are dropped early, so a turn generates only somewhat more than is needed."""
        return max(_FIRST_TURN, _GROWTH * count) if has_grown else 0

    def next_look(self, outcomes: Sequence[Outcomes]) -> list[int] | None:
        n = max(map(len, outcomes))
        if (look := self.schedule.after(n)) is None:
            return None
        pairs = self._contending(outcomes, n) if n else list(self._indexes)
        if not pairs:
            return None
        counts = list(map(len, outcomes))
        for index in (index for pair in pairs for index in self._indexes[pair]):
            counts[index] = min(look, self.frames[index].schedule.limit)
        return counts

    def if_cut_short(self, outcomes: Sequence[Outcomes]) -> Note:
        return _RULED_OUT

    def _contending(self, outcomes: Sequence[Outcomes], n: int) -> list[tuple[str, str]]:
        """The pairs of the models that are left, or none if those are all equivalent."""
        found = {}
        for pair, indexes in self._indexes.items():
            seen = self.evidence(outcomes, indexes)
            if seen.n == n:
                found[pair] = conclusion(seen, self.schedule, z=self.schedule.z(n), finished=True)
        left = contenders((pair, result.winner) for pair, result in found.items())
        pairs = [pair for pair in found if left.issuperset(pair)]
        return [] if all(found[pair].equivalent for pair in pairs) else pairs

    @cached_property
    def _indexes(self) -> dict[tuple[str, str], list[int]]:
        comparisons = self.comparisons
        return grouped(range(len(comparisons)), lambda index: comparisons[index].pair)


def contenders(winners: Iterable[tuple[tuple[str, str], str | None]]) -> set[str]:
    """The models that are not ruled out as the best, from each pair and its winner, if any."""
    known = list(winners)
    models = list(dict.fromkeys(model for pair, _ in known for model in pair))
    wins = [pair if pair[0] == winner else pair[::-1] for pair, winner in known if winner]
    return unbeaten(models, wins)
