"""Which of a store's labels decide a judge's calibration: all, unless the newest say otherwise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any, Generic, Self, TypeVar

from quorum.analysis.calibration.record import JudgeCalibration
from quorum.analysis.calibration.tiers import calibrates
from quorum.core.grouping import grouped
from quorum.core.wording import timestamp
from quorum.records.labels import Label
from quorum.stats.agreement import Estimate

Case = TypeVar("Case")


@dataclass(frozen=True)
class BaseCalibration(ABC, Generic[Case]):
    """A judge measured against people on some labelled cases: pairs, or graded outputs."""

    cases: Sequence[Case]
    # Older labels had calibrated the judge, and these contradict them.
    revokes: bool = False

    @abstractmethod
    def last_label(self, case: Case) -> Label: ...

    @property
    @abstractmethod
    def kappa(self) -> Estimate | None: ...

    @property
    @abstractmethod
    def fails(self) -> bool: ...

    @property
    def passes(self) -> bool:
        return calibrates(self.kappa)

    def decided(self) -> Self:
        """On all cases, unless those of the fewest latest runs that decide say otherwise."""
        runs = sorted(
            grouped(self.cases, lambda case: self.last_label(case).run_id).values(),
            key=lambda cases: -max(self.last_label(case).created_at for case in cases),
        )
        for count, cases in enumerate(accumulate(runs[:-1]), start=1):
            newest = replace(self, cases=cases)
            if newest.passes:
                return self if self.passes else newest
            if newest.fails:
                older = replace(self, cases=[*chain(*runs[count:])]).decided()
                revokes = older.passes or older.revokes
                return replace(newest, revokes=revokes) if revokes or self.passes else self
        return self

    def _record(self, allowance: float, **fields: Any) -> JudgeCalibration:
        labels, kappa = [*map(self.last_label, self.cases)], self.kappa
        return JudgeCalibration(
            measured_at=timestamp(max(label.created_at for label in labels)),
            run_ids=sorted({label.run_id for label in labels}),
            n_labels=len(self.cases),
            kappa=kappa.value if kappa else None,
            n_kappa_items=kappa.n_items if kappa else 0,
            allowance=allowance,
            calibrated=calibrates(kappa, allowance),
            contradicted=self.fails,
            revoked=self.revokes,
            **fields,
        )
