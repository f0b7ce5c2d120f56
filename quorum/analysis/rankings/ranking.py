"""A ranking, and the part of a run that it is made from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

from quorum.analysis.report import Figures
from quorum.analysis.rows import LeaderboardRow, SummaryRow
from quorum.config.judge import PEOPLE
from quorum.stats.significance import rank_range, significance_clusters
from quorum.tables.run import StratumTables

_ACRONYMS = ("mqm", "esa", "comet")

# Whether the first model is better than the second.
Beats = Callable[[str, str], bool]


@dataclass(frozen=True)
class RankingScope:
    """The strata that are ranked together: a task's, those of all its seeds, or a single one."""

    task: str
    strata: Sequence[StratumTables]
    figures: Figures
    # In these strata, by each judge and by people.
    ratings: Sequence[LeaderboardRow]

    def own(self, rows: Iterable[Any]) -> list[Any]:
        tasks = {stratum.config.task for stratum in self.strata}
        return [row for row in rows if row.task in tasks]

    def has_failed(self, provider: str, language: str) -> bool:
        return bool(self.figures.failed_judges(self.task, provider, language))


@dataclass(frozen=True)
class Ranking:
    """The models on one measure: over all languages, in one, or in a slice."""

    # Of its column in a table.
    heading: str
    # By model, the best first.
    cells: dict[str, SummaryRow]
    # At the 5% level, by `test`.
    beats: Beats
    test: str
    # What it measures, in the words that `--by` takes, such as "mqm", "elo" or "chrF++".
    dimensions: tuple[str, ...] = ()
    # Of Elo: the same fit as odds, with the anchor at 100, for the programs that read the CSV.
    as_odds: "Ranking | None" = None

    @property
    def first(self) -> SummaryRow:
        return next(iter(self.cells.values()))

    @cached_property
    def wins(self) -> set[tuple[str, str]]:
        return {pair for pair in permutations(self.cells, 2) if self.beats(*pair)}

    @cached_property
    def clusters(self) -> dict[str, int]:
        return dict(zip(self.cells, significance_clusters([*self.cells], self.wins), strict=True))

    def ranks(self, model: str) -> tuple[int, int] | tuple[None, None]:
        return rank_range(model, [*self.cells], self.wins) if model in self.cells else (None, None)


def best_first(rows: Sequence[SummaryRow], beats: Beats) -> dict[str, SummaryRow]:
    """The first is the best if it beats each other one, and lacks none of its languages."""
    first, *others = sorted(rows, key=lambda row: row.score, reverse=not rows[0].lower_is_better)
    leads = all(
        {*r.languages} <= {*first.languages} and beats(first.model, r.model) for r in others
    )
    return marked([first, *others], first.model if leads else None)


def marked(rows: Sequence[SummaryRow], best: str | None) -> dict[str, SummaryRow]:
    """By model. A lone model is not the best, and a judge that has failed names none."""
    if not rows[1:] or any(row.judge_failed for row in rows):
        best = None
    return {row.model: row.model_copy(update={"best": row.model == best}) for row in rows}


def heading(label: str, provider: str) -> str:
    """Of a column, such as "MQM (openai)" or "Elo (people)"."""
    label = label.upper() if label in _ACRONYMS else label
    if label.endswith(")") and provider == PEOPLE:
        return f"{label[:-1]}, people)"
    is_named = provider.lower() in label.lower().split()
    return label if is_named else f"{label} ({provider.strip('()')})"
