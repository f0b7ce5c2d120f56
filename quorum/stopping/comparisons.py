"""The plain values that stop rules take and give: comparisons, outcomes and conclusions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quorum.stats.wilson import Interval

# A value per source item, in the run's order: 1 a win, 0 a loss, 0.5 a tie, NaN missing.
Outcomes = NDArray[np.float64]
Status = Literal["resolved", "inconclusive_at_cap", "incomplete"]
# What `stop=gate` showed of the model. A test is open if the data ran out first.
MarginFinding = Literal[
    "no_worse", "worse_than_margin", "more_serious_errors", "margin_open", "harm_open"
]
FAILED: tuple[MarginFinding, ...] = ("worse_than_margin", "more_serious_errors")
# For a table's cell.
FINDING_WORDS: dict[MarginFinding | None, str] = {
    "no_worse": "within the margin",
    "worse_than_margin": "worse than the margin",
    "more_serious_errors": "more serious errors",
    "margin_open": "margin undecided",
    "harm_open": "serious errors undecided",
}
Shortage = Literal["items", "documents"]
NoteCode = Literal[
    "too_much_missing",
    "missing_could_reverse",
    "clustered",
    "small_language",
    "legacy_stop",
    "overstated",
    "cap_raised",
    "stopped_with_pool",
    "corrected_for_stops",
    "order_settled",
    "order_open",
    "panel_cut_short",
    "panel_unanimous",
    "judge_share",
    "ruled_out",
]


class Comparison(NamedTuple):
    task: str
    language: str
    model: str
    anchor: str
    judge: str

    @property
    def pair(self) -> tuple[str, str]:
        return self.model, self.anchor


class Note(NamedTuple):
    """Why no winner is named, or what else the reader must know. Logic reads only the code."""

    code: NoteCode
    text: str


@dataclass(frozen=True)
class SeriousErrors:
    """The items on which only one of two models has a serious error."""

    # `stop.harm`.
    allowed: float
    n: int
    # Only the model has one, and only the anchor.
    n_added: int
    n_mended: int
    n_missing: int
    # Bounds on the rise, as a share of all items. The upper one takes missing items as added.
    rise_low: float
    rise_high: float
    short_of: Shortage | None

    @property
    def surely_rise(self) -> bool:
        return self.rise_low > 0

    @property
    def brief(self) -> str:
        return f"+{self.n_added} -{self.n_mended} of {self.n}"

    @property
    def counts(self) -> str:
        return f"{self.n_added} added and {self.n_mended} mended in {self.n} items"


@dataclass(frozen=True)
class GateFigures:
    """What `stop=gate` tested. A tie is half a win, and the bounds hold at every look."""

    win_rate: float | None
    ci_low: float
    ci_high: float
    # What the margin's test lacks, if it is open.
    short_of: Shortage | None
    serious: SeriousErrors | None


@dataclass(frozen=True)
class Conclusion:
    """What a comparison shows at the point where its sampling ended."""

    status: Status
    # The interval of the win rate that is valid under the stop rule; None with no decisive item.
    ci_low: float | None
    ci_high: float | None
    winner: str | None
    # The critical value behind that interval.
    z: float
    # Shown to lie within the margin of 0.5.
    equivalent: bool = False
    # The rule stopped on seeing a winner, so the rate overstates the gap.
    stopped_early: bool = False
    # So much is missing that the interval names no winner and shows no equivalence.
    too_much_missing: bool = False
    # The interval whoever won the missing items; None where nothing is missing.
    worst_case: Interval | None = None
    notes: tuple[Note, ...] = ()
    margin_finding: MarginFinding | None = None
    gate: GateFigures | None = None

    @property
    def note(self) -> str | None:
        return " ".join(note.text for note in self.notes) or None

    def has(self, *codes: NoteCode) -> bool:
        return any(note.code in codes for note in self.notes)

    @property
    def finished(self) -> bool:
        return self.status != "incomplete"
