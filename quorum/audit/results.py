"""From a probe's verdicts to a result that allows for the judge's noise. Pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from quorum.stats.wilson import wilson

# The chance that one test accuses a sound judge. An audit's eight together stay within 5%.
ALPHA = 0.05 / 8
# Fewer items clear no judge.
FEWEST_ITEMS = 10

Status = Literal["found", "clear", "unsure", "not_run"]
# Which of a probe's outputs won: "good", "other" or "tie". None where the judge failed.
Winner = str | None
Twice = tuple[Winner, Winner]


@dataclass(frozen=True, slots=True)
class ProbeResult:
    probe: str
    status: Status = "not_run"
    # The items with every verdict that the probe needs, and those without.
    n: int = 0
    n_missing: int = 0
    # The share of the `n` that went wrong, with its 95% interval.
    rate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    # The share to expect from noise alone, and the chance that noise does at least as badly.
    expected: float | None = None
    p_value: float | None = None
    pack: int = field(kw_only=True)


def perturbation_result(
    probe: str, failed: Sequence[bool | None], tolerance: float, pack: int
) -> ProbeResult:
    known = [failure for failure in failed if failure is not None]
    p_value = _tail([tolerance] * len(known), sum(known))
    is_sound = sum(known) <= tolerance * len(known)
    return _result(probe, len(failed), known, tolerance, p_value, is_sound, pack)


def change_result(
    probe: str, usual: Sequence[Twice], changed: Sequence[Twice], pack: int
) -> ProbeResult:
    """An item goes wrong if it gets one verdict twice as usual, and another under the change.

    If the change makes no difference, any two of its four verdicts could have been the usual ones.
    That gives each item its exact chance of going wrong, however noisy the judge is on it.
    """
    items = [(*a, *p) for a, p in zip(usual, changed, strict=True) if None not in (*a, *p)]
    wrong = [four[0] == four[1] and len(set(four)) > 1 for four in items]
    chances = [
        sum(x == y for x, y in combinations(four, 2)) / 6 if len(set(four)) > 1 else 0.0
        for four in items
    ]
    p_value = _tail(chances, sum(wrong))
    expected = sum(chances) / len(items) if items else None
    return _result(probe, len(usual), wrong, expected, p_value, p_value > 0.05, pack)


def place_result(
    alone: Sequence[Twice],
    packed: Sequence[Twice],
    places: Sequence[tuple[float, float]],
    pack: int,
) -> ProbeResult:
    """Whether errors gather early or late, or at the ends or in the middle. Places are 0 to 1.

    An item counts where the two lone verdicts agree and just one of its two places departs from
    them. The rate is of the items that went wrong at the worse kind of place only.
    """
    rows = [row for row in zip(alone, packed, places, strict=True) if None not in row[0] + row[1]]
    # The place at which each such item went wrong, and the one at which it went right.
    slips = [
        (here, there) if first != lone else (there, here)
        for (lone, again), (first, second), (here, there) in rows
        if lone == again and (first == lone) != (second == lone)
    ]
    tests = []
    for measure in (lambda place: place, lambda place: abs(place - 0.5)):
        signs = [np.sign(round(measure(wrong) - measure(right), 9)) for wrong, right in slips]
        n_wrong, n_told = max(signs.count(1), signs.count(-1)), len(signs) - signs.count(0)
        tests.append((min(1.0, 2 * _tail([0.5] * n_told, n_wrong)), n_wrong, n_told))
    p_value, n_wrong, n_told = min(tests)
    wrong = [index < n_wrong for index in range(len(rows))]
    expected = n_told / 2 / len(rows) if rows else None
    return _result("place", len(alone), wrong, expected, p_value, p_value > 0.025, pack)


def _result(
    probe: str,
    n_asked: int,
    wrong: Sequence[bool],
    expected: float | None,
    p_value: float,
    is_sound: bool,
    pack: int,
) -> ProbeResult:
    n, n_missing = len(wrong), n_asked - len(wrong)
    if (interval := wilson(sum(wrong), n)) is None:
        return ProbeResult(probe, "unsure" if n_asked else "not_run", 0, n_missing, pack=pack)
    status: Status = "unsure"
    if p_value <= ALPHA:
        status = "found"
    # The items on which a judge fails to answer may be the very ones that it gets wrong.
    elif is_sound and n >= FEWEST_ITEMS and n_missing <= n_asked / 10:
        status = "clear"
    rate = sum(wrong) / n
    return ProbeResult(probe, status, n, n_missing, rate, *interval, expected, p_value, pack=pack)


def _tail(chances: Sequence[float], count: int) -> float:
    """The chance that at least `count` of these independent events happen."""
    masses: NDArray[np.floating] = np.ones(1)
    for chance in chances:
        masses = np.convolve(masses, [1 - chance, chance])
    return min(1.0, float(masses[count:].sum()))
