"""The result of comparing two models, as every report, `compare` and the gate read it."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field

from quorum.analysis.calibration.tiers import Tiered
from quorum.stopping.comparisons import GateFigures, MarginFinding, NoteCode, Status

# From the side of `model`.
Outcome = Literal[
    "better",
    "worse",
    "equivalent",
    "undecided",
    "only_ties",
    "too_much_missing",
    "unjudged",
    "judges_disagree",
]


# The fields of each rate and of its interval.
_RATES = (
    ("win_rate", "ci_low", "ci_high"),
    ("win_rate", "wilson_ci_low", "wilson_ci_high"),
    ("win_rate", "worst_case_ci_low", "worst_case_ci_high"),
    ("win_rate_with_ties", "with_ties_ci_low", "with_ties_ci_high"),
    ("equal_length_win_rate", "equal_length_ci_low", "equal_length_ci_high"),
    ("equal_style_win_rate", "equal_style_ci_low", "equal_style_ci_high"),
    ("human_win_rate", "human_ci_low", "human_ci_high"),
)


class Look(NamedTuple):
    """The win rate and its interval after the first `n` items."""

    n: int
    rate: float
    low: float
    high: float


class ComparisonResult(Tiered):
    """A pair under one judge, in one language or pooled over all. A row of report.json.

    Counts are of source items, and rates are those of `model` against `anchor_model`.
    """

    task: str
    language: str
    model: str
    anchor_model: str
    provider: str
    judge_model: str
    # The judges whose verdicts it rests on: one, the panel's members, or none for people's votes.
    judges: tuple[str, ...]
    # Under `panel=rotate`: it covers only this judge's share of the items.
    is_share: bool = False
    # Under `orders=one`: how many verdicts went to the output shown first, and second.
    slot_wins: tuple[int, int] | None = None
    # The directions that it pools, and those of them with at least one verdict.
    languages: tuple[str, ...]
    languages_judged: tuple[str, ...]
    n_languages: int
    n_languages_judged: int
    # The items that it was sampled from, and the most that its rule could take in one language.
    n_items: int
    item_limit: int
    n_sampled: int
    n_wins: int
    n_losses: int
    ties: int
    n_missing: int
    # The documents or source texts behind the wins and losses, and how many independent wins and
    # losses those are worth.
    n_clusters: int = 0
    effective_n: float = 0
    tie_rate: float | None
    win_rate: float | None
    wilson_ci_low: float | None
    wilson_ci_high: float | None
    ci_low: float | None
    ci_high: float | None
    # The critical value behind that interval.
    z: float
    # In one language: how the interval narrowed, at up to 16 of the stop rule's looks.
    looks: tuple[Look, ...] = ()
    status: Status
    outcome: Outcome
    winner: str | None
    signature: str
    # The parts of the signature.
    settings: dict[str, str] = Field(default_factory=dict)
    equivalent: bool
    stopped_early: bool
    # Only under `stop=gate`, and in one language.
    margin_finding: MarginFinding | None = None
    gate: GateFigures | None = None
    # No winner is named: more is missing than `stop.max_missing` allows, or enough to undo one.
    too_much_missing: bool
    # The interval whoever won the missing items. Null where none is missing.
    worst_case_ci_low: float | None = None
    worst_case_ci_high: float | None = None
    note: str | None
    # A code for each of the things that `note` says, and its text by that code.
    note_codes: tuple[NoteCode, ...] = ()
    notes: dict[NoteCode, str]
    # Whether `winner` stands after the correction for many comparisons. Null without a winner.
    winner_survives_correction: bool | None = None
    # Without a winner: about how many more items per language would name one at this win rate.
    more_items_needed: int | None = None
    # Counts of judged pairs, which outnumber items where an item has several samples.
    tie_reasons: dict[str, int]
    missing_reasons: dict[str, int]
    model_versions: tuple[str, ...]
    win_rate_with_ties: float | None = None
    with_ties_ci_low: float | None = None
    with_ties_ci_high: float | None = None
    equal_length_win_rate: float | None = None
    equal_length_ci_low: float | None = None
    equal_length_ci_high: float | None = None
    equal_length_warning: str | None = None
    # At equal length and Markdown. The effect of style is fitted on these models' games too.
    equal_style_win_rate: float | None = None
    equal_style_ci_low: float | None = None
    equal_style_ci_high: float | None = None
    equal_style_depends_on: tuple[str, ...] = ()
    human_win_rate: float | None = None
    human_ci_low: float | None = None
    human_ci_high: float | None = None
    n_human_labels: int | None = None
    more_labels_needed: int | None = None
    human_half_width: float | None = None
    # Whether people voted on a random sample, or on nearly all items, in each of its languages.
    human_representative: bool = False
    # Whom those votes name: by the corrected rate where there is one, else by the votes alone.
    human_winner: str | None = None

    @property
    def pair(self) -> tuple[str, str]:
        return self.model, self.anchor_model

    @property
    def finished(self) -> bool:
        return self.status != "incomplete"

    @property
    def was_asked(self) -> bool:
        """Whether any item has a verdict, or is known to lack one."""
        return bool(self.n_sampled or self.n_missing)

    def seen_from(self, model: str) -> Self:
        """The same result with `model`, which is one of the two, on the side that rates are of."""
        if model == self.model:
            return self
        changes: dict[str, Any] = {
            "model": self.anchor_model,
            "anchor_model": self.model,
            "margin_finding": None,
            "gate": None,
            "looks": tuple(Look(k.n, 1 - k.rate, 1 - k.high, 1 - k.low) for k in self.looks),
            "n_wins": self.n_losses,
            "n_losses": self.n_wins,
            "outcome": {"better": "worse", "worse": "better"}.get(self.outcome, self.outcome),
        }
        for rate, low, high in _RATES:
            for name, source in ((rate, rate), (low, high), (high, low)):
                value = getattr(self, source)
                changes[name] = None if value is None else 1 - value
        return self.model_copy(update=changes)


class SliceResult(ComparisonResult):
    """A result on the items whose metadata has this value in this column."""

    column: str
    value: str
    # The win rate on the comparison's other items.
    rest_win_rate: float | None
    # Whether the two rates differ, after the correction for looking at many slices.
    differs: bool
