"""The statistics that reports use, on plain Python values."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from quorum.core.errors import QuorumError, unknown
from quorum.stats import agreement, ratings
from quorum.stats.wilson import Z_95, wilson

_SCORES = {"left": 1.0, "right": 0.0, "tie": 0.5}


class Estimate(NamedTuple):
    value: float
    ci_low: float
    ci_high: float


class Rating(NamedTuple):
    model: str
    rating: float
    ci_low: float
    ci_high: float
    rank_low: int
    rank_high: int
    # Set where the ratings need care, as when no chain of votes connects two models.
    note: str | None


def wilson_interval(wins: int, losses: int, *, z: float = Z_95) -> Estimate | None:
    """The win rate among decisive items, with its interval. None if there is no such item."""
    if wins < 0 or losses < 0 or z <= 0:
        raise QuorumError("Wins and losses cannot be negative, and z must be positive.")
    interval = wilson(wins, wins + losses, z)
    return None if interval is None else Estimate(wins / (wins + losses), *interval)


def cohen_kappa(first: Sequence[object], second: Sequence[object]) -> Estimate | None:
    """Two raters' agreement beyond chance, with a 95% interval. None without labels."""
    if len(first) != len(second):
        raise QuorumError(f"The raters gave {len(first)} and {len(second)} labels. Pair them up.")
    if any(label is None or label != label for label in (*first, *second)):
        raise QuorumError("A label is missing. Leave out the items that a rater did not label.")
    kappa = agreement.cohen_kappa(np.asarray(first), np.asarray(second))
    return None if kappa is None else Estimate(kappa.value, kappa.ci_low, kappa.ci_high)


def bradley_terry(
    votes: Iterable[Sequence[str]], *, anchors: Sequence[str] = (), seed: int = 0
) -> list[Rating]:
    """Ratings, best first, as `quorum rank --json` gives them.

    A vote is (left, right, winner), the winner being "left", "right" or "tie". Votes with the same
    fourth member, such as a prompt's id, are one piece of evidence. Nothing is random, so `seed`
    changes nothing.
    """
    votes = list(votes)
    if any(len(vote) not in (3, 4) for vote in votes):
        raise QuorumError("A vote is (left, right, winner), with a prompt's id as a fourth if any.")
    games = ratings.pairs_of(
        (left, right, str(item or index), _score(winner))
        for index, (left, right, winner, *item) in enumerate(votes)
    )
    models = {model for g in games for model in (g.model, g.other)}
    for anchor in set(anchors) - models:
        raise unknown("anchor", anchor, models)
    board = ratings.leaderboard(games, anchors)
    return [
        Rating(r.model, r.rating, r.ci_low, r.ci_high, r.rank_low, r.rank_high, board.note)
        for r in board.ratings
    ]


def _score(winner: str) -> float:
    if winner not in _SCORES:
        raise unknown("winner", winner, _SCORES)
    return _SCORES[winner]
