"""`precision`, `decide` and `all` for one comparison on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from quorum.sampling.comparisons import Comparison, Conclusion, Outcomes
from quorum.sampling.rules.conclusions import conclusion, is_settled
from quorum.sampling.rules.schedule import Schedule
from quorum.stats.wilson import tally


@dataclass(frozen=True)
class SingleSampler:
    comparison: Comparison
    schedule: Schedule

    @property
    def comparisons(self) -> Sequence[Comparison]:
        return (self.comparison,)

    def next_look(self, outcomes: Sequence[Outcomes]) -> list[int] | None:
        n = len(outcomes[0])
        look = self.schedule.after(n)
        return None if look is None or (n and self.is_settled(outcomes[0])) else [look]

    def is_settled(self, outcomes: Outcomes) -> bool:
        counts = tally(outcomes)
        interval = counts.interval(self.schedule.z(len(outcomes)))
        return is_settled(self.schedule.stop, interval, counts)

    def conclude(
        self, outcomes: Sequence[Outcomes], finished: bool, note: str | None = None
    ) -> list[Conclusion]:
        n, counts = len(outcomes[0]), tally(outcomes[0])
        z = self.schedule.z(n) if finished or not n else self.schedule.unplanned_z(n)
        return [
            conclusion(
                self.comparison,
                self.schedule,
                n=n,
                counts=counts,
                interval=counts.interval(z),
                z=z,
                finished=finished,
                note=note,
            )
        ]
