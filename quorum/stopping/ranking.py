"""`rank`: the next items go to the pairs that do most to settle the order of the models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from quorum.config.plan import Stratum
from quorum.core.grouping import grouped
from quorum.stats.bradley_terry import Graph
from quorum.stats.jackknife import effective_count, student
from quorum.stats.ordering import Ordering, ordering
from quorum.stopping.comparisons import Conclusion, Note, Outcomes
from quorum.stopping.conclusions import conclude, is_settled
from quorum.stopping.frame import Evidence
from quorum.stopping.rule import StopRule

_SETTLED = Note(
    "order_settled", "The leaderboard settles the order of these models, from all of their games."
)
_UNSETTLED = Note(
    "order_open", "The order of these models is still open. Raise stop.mean_items or stop.cap."
)
# A round adds this share of the items so far, so a long run takes few rounds.
_GROWTH = 0.08


class Rank(StopRule):
    settings = ("look", "mean_items")
    samples_all_pairs = orders_by_ratings = True

    @staticmethod
    def ahead(stratum: Stratum, count: int, has_grown: bool) -> int:
        """A later look may come back to any pair, so a turn generates up to the cap."""
        return stratum.reach

    def next_look(self, outcomes: Sequence[Outcomes]) -> list[int] | None:
        counts = [0] * len(self._by_edge)
        for edge, seen in zip(self._edges, outcomes, strict=True):
            counts[edge] = max(counts[edge], len(seen))
        if not any(counts):
            counts = [self.schedule.looks[0]] * len(counts)
        else:
            look = self.evidence(outcomes)
            if not self._extend(counts, self._ordering(look, self._may_settle(look))):
                return None
        return [
            min(counts[e], f.schedule.limit) for e, f in zip(self._edges, self.frames, strict=True)
        ]

    def _extend(self, counts: list[int], order: Ordering) -> bool:
        """Moves the most useful pairs on to their next look, and says whether there were any."""
        schedule, stop = self.schedule, self.schedule.stop
        before = sum(counts)
        budget = (stop.mean_items or schedule.limit) * len(counts)
        # Rounds do not depend on the budget, so a higher one continues along the same path.
        steps = max(self._graph.n_models // 2, int(before * _GROWTH / stop.look))
        room = np.searchsorted(schedule.looks, schedule.limit) - np.searchsorted(
            schedule.looks, counts
        )
        for edge in order.most_useful(room, stop.look * len(self.frames) / len(counts), steps):
            look = schedule.after(counts[edge]) or counts[edge]
            if sum(counts) + look - counts[edge] > budget:
                break
            counts[edge] = look
        return sum(counts) > before

    def conclude(self, outcomes: Sequence[Outcomes], finished: bool) -> list[Conclusion]:
        """A pair's own interval holds at all of its looks, so also at the one where it was left."""
        alone = len(self.frames) == len(self._by_edge)
        settled = self._ordering(Evidence(self.frames, outcomes)).settled if finished else None
        conclusions = []
        for frame, edge, seen in zip(self.frames, self._edges, outcomes, strict=True):
            found = conclude(frame, seen, finished)
            explained = found.too_much_missing or found.has("cap_raised")
            if settled is not None and found.status != "resolved" and not explained:
                if settled[self._graph.first[edge], self._graph.second[edge]]:
                    status = "resolved" if alone else found.status
                    found = replace(found, status=status, notes=(*found.notes, _SETTLED))
                else:
                    found = replace(found, notes=(*found.notes, _UNSETTLED))
            conclusions.append(found)
        return conclusions

    def _may_settle(self, seen: Evidence) -> bool:
        """Where items come in clusters, only once each pair's own interval has its answer.

        A few clusters often give a small sandwich variance by chance. Stopping on that would leave
        pairs settled before they can name a winner.
        """
        if all(one.is_independent for one in seen.verdicts):
            return True
        pairs = (self.evidence(seen.outcomes, indexes) for indexes in self._by_edge.values())
        return all(is_settled(self.schedule, pair) for pair in pairs)

    def _ordering(self, seen: Evidence, may_settle: bool = True) -> Ordering:
        sizes = [len(outcomes) for outcomes in seen.outcomes]
        scores = np.concatenate(seen.outcomes)
        clusters = [one.clusters for one in seen.verdicts]
        fewest = min(effective_count(np.bincount(codes).astype(float)) for codes in clusters)
        backwards = [self._number[c.model] > self._number[c.anchor] for c in self.comparisons]
        return ordering(
            self._graph,
            edges=np.repeat(self._edges, sizes),
            items=np.concatenate(clusters),
            scores=np.where(np.repeat(backwards, sizes), 1 - scores, scores),
            # The errors are estimated, at first from one look's clusters.
            z=student(self.schedule.z(seen.n), fewest) if may_settle else np.inf,
            margin=self.schedule.stop.margin,
        )

    @cached_property
    def _number(self) -> dict[str, int]:
        """Each model's node in the graph."""
        names = dict.fromkeys(name for c in self.comparisons for name in c.pair)
        return {name: node for node, name in enumerate(names)}

    @cached_property
    def _by_edge(self) -> dict[tuple[int, ...], list[int]]:
        """For each two nodes, the lower first, the indexes of their comparisons."""
        ends = [tuple(sorted(map(self._number.__getitem__, c.pair))) for c in self.comparisons]
        return grouped(range(len(ends)), ends.__getitem__)

    @cached_property
    def _edges(self) -> list[int]:
        """Each comparison's edge."""
        edges = {i: edge for edge, some in enumerate(self._by_edge.values()) for i in some}
        return [edges[index] for index in sorted(edges)]

    @cached_property
    def _graph(self) -> Graph:
        return Graph(len(self._number), *np.array(list(self._by_edge)).T)
