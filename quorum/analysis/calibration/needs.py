"""How many more labels each language needs before a judge is calibrated there."""

import math
from collections.abc import Iterable, Mapping

from quorum.analysis.calibration.record import CALIBRATED_ITEMS, CALIBRATED_KAPPA
from quorum.analysis.calibration.rows import JudgeRow
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import listed
from quorum.stats.agreement import Estimate

# Until labels show otherwise, people are taken to name a winner on this share of the pairs on which
# the judge does. The guess weighs as much as so many labels.
_PEOPLE_DECIDE, _WEIGHT_OF_GUESS = 0.8, 10
_LEAST_SHARE = 0.1
_MOST_SHRINKING = 3


def more_labels(
    kappa: Estimate | None, n_labels: int, allowance: float, judge_decides: float
) -> int:
    """An estimate. `judge_decides` is the share of its verdicts that name a winner."""
    n_items = kappa.n_items if kappa else 0
    guess = judge_decides * _PEOPLE_DECIDE
    share = (n_items + _WEIGHT_OF_GUESS * guess) / (n_labels + _WEIGHT_OF_GUESS)
    needed = max(CALIBRATED_ITEMS - n_items, 0) / max(share, _LEAST_SHARE)
    if kappa and 0 <= (lead := kappa.value - CALIBRATED_KAPPA) < allowance:
        # The allowance shrinks with the root of the labels.
        growth = (allowance / max(lead, allowance / _MOST_SHRINKING)) ** 2
        needed = max(needed, n_labels * (growth - 1))
    return math.ceil(needed)


def labels_needed(rows: Iterable[JudgeRow]) -> dict[tuple[str, str], int]:
    """By task and language, for the judge that is nearest. 0 too where labels are not what lacks.

    A metric counts only where there is no other judge.
    """
    needed = {}
    for where, judges in grouped(rows, lambda row: (row.task, row.language)).items():
        judges = [row for row in judges if row.traits.needs_calibration] or judges
        wanted = (row.labels_needed for row in judges if row.labels_needed is not None)
        needed[where] = min(wanted, default=0)
    return needed


def in_words(needed: Mapping[tuple[str, str], int]) -> str:
    """As in "12 in German and 40 in French"."""
    several = len({task for task, _ in needed}) > 1
    each = (
        f"{n} in {direction_label(language)}{f' ({task})' if several else ''}"
        for (task, language), n in needed.items()
        if n
    )
    return listed(each, len(needed))
