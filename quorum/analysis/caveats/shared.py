"""What the rules for caveats have in common."""

from collections.abc import Callable, Iterable, Iterator

from quorum.analysis.caveats.weights import place_of
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat
from quorum.core.languages import direction_labels
from quorum.core.wording import listed

MOST_PAIRS_NAMED = 3
# A taste for one slot is named only when its whole interval lies this far from a half.
_POSITION_MARGIN = 0.05

Rule = Callable[[Report], Iterable[Caveat]]
PairRule = Callable[[Report, ComparisonResult], Iterable[Caveat]]


def alert(code: str, text: str, row: ComparisonResult, **about: object) -> Caveat:
    return Caveat(code=code, topic="alert", text=text, task=row.task, models=row.pair, **about)


def language_names(languages: Iterable[str]) -> str:
    return listed(direction_labels(languages), most=6)


def favours_a_slot(low: float | None, high: float | None) -> bool:
    """From the interval of the first slot's share of the wins."""
    return max((low or 0) - 0.5, 0.5 - (high or 1)) > _POSITION_MARGIN


def for_deciding_pairs(rule: PairRule, most: int = MOST_PAIRS_NAMED) -> Rule:
    """A rule about one pair, applied to each pair on which a choice turns."""
    return lambda report: first_few(
        (c for row in report.deciding_pairs() for c in rule(report, row)), most
    )


def first_few(caveats: Iterable[Caveat], most: int = MOST_PAIRS_NAMED) -> Iterator[Caveat]:
    """The heaviest few of a kind. The last one says how many are left out."""
    found = sorted(caveats, key=place_of)
    for shown, caveat in enumerate(found[:most], start=1):
        more = f" And {len(found) - most} more like this." if shown == most < len(found) else ""
        yield caveat.model_copy(update={"text": caveat.text + more})
