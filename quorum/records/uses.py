"""Which facts a run used, so that its report cannot change because of another run.

A use names a fact by its key and its `created_at`, since two runs can write one key.
"""

from dataclasses import dataclass

from quorum.records.base import Record


@dataclass(slots=True, kw_only=True)
class Use(Record):
    per_run = True
    latest_wins = True

    task: str
    language: str
    # The item's place in the run's seeded order.
    position: int


@dataclass(slots=True, kw_only=True)
class ItemUse(Use):
    table = "item_uses"
    identity = ("task", "language", "position")

    item_key: str


@dataclass(slots=True, kw_only=True)
class OutputUse(Use):
    table = "output_uses"
    identity = ("task", "language", "position", "model", "sample")

    model: str
    sample: int
    generation_key: str
    generation_created_at: int


@dataclass(slots=True, kw_only=True)
class JudgmentUse(Use):
    table = "judgment_uses"
    identity = ("task", "language", "position", "judge", "model_a", "model_b", "sample")

    judge: str
    model_a: str
    # None for pointwise scores.
    model_b: str | None
    sample: int
    # 0 for the order that was asked first, 1 for its swap.
    swap_run: int = 0
    # Either a judgment, or why it is missing.
    judgment_key: str | None = None
    judgment_created_at: int | None = None
    error: str | None = None
