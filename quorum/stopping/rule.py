"""What a stop rule declares and does. Everything else reads this, and never a rule's name."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.config.stop import StopConfig
from quorum.core.grouping import grouped
from quorum.stats.stopping import PassedLook
from quorum.stats.wilson import Bound, wilson_bounds
from quorum.stopping.comparisons import Comparison, Conclusion, Note, Outcomes
from quorum.stopping.conclusions import conclude, is_settled, within_margin
from quorum.stopping.frame import Evidence, SamplingFrame
from quorum.stopping.released import RELEASED
from quorum.stopping.schedule import Schedule, joint_schedule

_STOPPED_WITH_POOL = Note(
    "stopped_with_pool", "Sampling ended on the answer over all languages, not on this language's."
)


@dataclass(frozen=True)
class StopRule:
    """A rule over the comparisons that it samples together: a pure function of their outcomes.

    A run feeds it live verdicts and a report feeds it stored ones, so both stop alike. This base
    class is the rule `decide`: it stops once one pair has a winner, or is equivalent.
    """

    frames: Sequence[SamplingFrame]
    # For a rule that reads `harm`, each comparison's outcomes by serious errors alone: 0 where only
    # the model has one, and 1 where only the anchor has. None where they are not measured.
    harms: Sequence[Outcomes | None] = ()

    # Which of `look`, `half_width`, `mean_items` and `harm` it reads. The others are refused.
    settings: ClassVar[tuple[str, ...]] = ("look",)
    # It may stop before the cap. If not, its only look is at the cap.
    stops_early: ClassVar[bool] = True
    # It stops on seeing a winner, so its critical values must hold over all looks together.
    stops_on_winner: ClassVar[bool] = True
    # It samples all of a judge's pairs together, and by default compares every two models.
    samples_all_pairs: ClassVar[bool] = False
    # It tests whether a model is no worse than its anchor by the margin, for the gate.
    tests_margin: ClassVar[bool] = False
    # It asks only which model is the best, so by default nothing is scored.
    finds_best: ClassVar[bool] = False
    # The leaderboard may order a pair that has no winner of its own.
    orders_by_ratings: ClassVar[bool] = False

    @staticmethod
    def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
        """Its own defaults, which may follow from the settings given."""
        return {}

    @staticmethod
    def check(stop: StopConfig) -> None:
        """Raises ValueError for settings under which it cannot work."""

    @staticmethod
    def check_run(job: RunConfig, anchors: Sequence[str]) -> None:
        """Raises QuorumError for a run in which it cannot work."""

    @staticmethod
    def warning(frames: Sequence[SamplingFrame]) -> str | None:
        """What a plan warns of, given the comparisons under this rule."""
        return None

    @staticmethod
    def alpha(stratum: Stratum) -> float:
        """The error rate of one comparison."""
        return stratum.stop.alpha

    @staticmethod
    def answers(stop: StopConfig, low: Bound, high: Bound) -> Any:
        """Whether an interval of the win rate ends sampling. Takes numbers, or arrays of them."""
        return (low > 0.5) | (high < 0.5) | within_margin(stop, low, high)

    @staticmethod
    def ahead(stratum: Stratum, count: int, has_grown: bool) -> int:
        """How far a model on an engine generates in its turn, at a look of `count` items."""
        return stratum.reach if has_grown else 0

    @property
    def comparisons(self) -> Sequence[Comparison]:
        return [frame.comparison for frame in self.frames]

    @cached_property
    def schedule(self) -> Schedule:
        return joint_schedule([frame.schedule for frame in self.frames])

    def given(self, harms: Sequence[Outcomes | None]) -> "StopRule":
        """The same rule with these outcomes by serious errors."""
        return replace(self, harms=harms) if any(one is not None for one in harms) else self

    def evidence(self, outcomes: Sequence[Outcomes], indexes: Sequence[int] = ()) -> Evidence:
        """What the rule decides on at a look: all of its comparisons, or those at `indexes`."""
        indexes = indexes or range(len(self.frames))
        kind = RELEASED.get(self.frames[indexes[0]].stratum.stop.estimator, Evidence)
        return kind([self.frames[i] for i in indexes], [outcomes[i] for i in indexes])

    def boundary(self, outcomes: Outcomes) -> PassedLook | None:
        """The counts of wins with which its one comparison goes on past this look.

        Pooled win rates are corrected with it. None where no count would have ended sampling.
        """
        seen, schedule = self.evidence([outcomes]), self.schedule
        blocked = self.stops_on_winner and seen.counts.missing_share > schedule.stop.max_missing
        if blocked or not seen.rate:
            return None
        z = schedule.z(seen.n)
        return _passed_look(schedule, z, seen.counts.decisive, seen.rate.size.at(z))

    def next_look(self, outcomes: Sequence[Outcomes]) -> list[int] | None:
        """How many items each comparison must have at the next look; None once sampling ends.

        Called first with empty outcomes, then with exactly the counts that it asked for.
        """
        seen = self.evidence(outcomes)
        look = self.schedule.after(seen.n)
        if look is None or (seen.n and is_settled(self.schedule, seen)):
            return None
        return [min(look, frame.schedule.limit) for frame in self.frames]

    def conclude(self, outcomes: Sequence[Outcomes], finished: bool) -> list[Conclusion]:
        """A conclusion per comparison. Unless finished, outcomes may end between two looks.

        A comparison's interval holds at all of its looks, so also at one that others chose.
        """
        parts, note = zip(self.frames, outcomes, strict=True), self.if_cut_short(outcomes)
        return [conclude(frame, seen, finished, note) for frame, seen in parts]

    def if_cut_short(self, outcomes: Sequence[Outcomes]) -> Note | None:
        """The note for a comparison that ended before its own interval gave an answer."""
        return _STOPPED_WITH_POOL if self.frames[1:] else self.evidence(outcomes).stop_note


@lru_cache(maxsize=1024)
def _passed_look(schedule: Schedule, z: float, decisive: int, size: float) -> PassedLook:
    low, high = wilson_bounds(np.linspace(0, size, decisive + 1), size, z)
    return PassedLook(decisive, ~schedule.rule.answers(schedule.stop, low, high))


def rules_over(frames: Iterable[SamplingFrame]) -> list[StopRule]:
    """Rules that together cover each of these comparisons once."""

    def group(frame: SamplingFrame) -> Hashable:
        (task, language, *pair, judge), stop = frame.comparison, frame.stratum.stop
        # Languages share a rule only if they share their looks.
        scope = stop.look if stop.scope == "pooled" else language
        return task, judge, stop.rule, scope, frame.rule.samples_all_pairs or tuple(pair)

    return [some[0].rule(some) for some in grouped(frames, group).values()]


def warning_of(frames: Iterable[SamplingFrame]) -> str | None:
    """What the rules of these comparisons warn of."""
    by_rule = grouped(frames, lambda frame: frame.stratum.stop.rule).values()
    warnings = (some[0].rule.warning(some) for some in by_rule)
    return " ".join(filter(None, warnings)) or None


def conclude_from(
    rule: StopRule, available: Sequence[Outcomes]
) -> tuple[list[Outcomes], list[Conclusion]]:
    """What a rule sees and concludes where the outcomes are known already."""
    seen = [np.empty(0) for _ in rule.comparisons]
    while (counts := rule.next_look(seen)) is not None:
        seen = [outcomes[:count] for outcomes, count in zip(available, counts, strict=True)]
        if list(map(len, seen)) != counts:
            return seen, rule.conclude(seen, finished=False)
    return seen, rule.conclude(seen, finished=True)
