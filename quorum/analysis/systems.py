"""The system table of a paper: every measure side by side, with significance clusters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

from quorum.analysis.measures import Column, difference
from quorum.analysis.metrics import estimates
from quorum.analysis.outputs import check_columns
from quorum.analysis.report import Report
from quorum.analysis.rows import LeaderboardRow, ScoreRow
from quorum.analysis.scores import people_columns, score_columns
from quorum.analysis.summary import by_precedence, heading, main_columns
from quorum.config.judge import PEOPLE
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import listed
from quorum.records.metrics import CorpusScore
from quorum.stats.significance import rank_range, significance_clusters
from quorum.tables.declarations import CorpusMetric
from quorum.tables.run import RunTables, StratumTables

_T_TEST = "a paired t-test over documents or source texts"


class Cell(NamedTuple):
    value: float
    low: float | None
    high: float | None
    # The items behind it. A rating rests on comparisons of several lengths.
    n: int | None


@dataclass(frozen=True)
class Standings:
    """One column: a corpus metric, the checks, a judge's mean scores, or its ratings."""

    # The metric's or the judge's.
    name: str
    label: str
    cells: dict[str, Cell]
    # (a, b): a is better than b at the 5% level, by `test`.
    wins: set[tuple[str, str]]
    test: str
    signature: str
    digits: int = 2
    # A share, which people are shown in percent.
    is_rate: bool = False
    lower_is_better: bool = False
    # What it measures, in the words that `--by` takes, such as "mqm", "elo" or "chrF++".
    dimensions: tuple[str, ...] = ()
    # The report's rows, for a judge's column.
    rows: Sequence[ScoreRow] | Sequence[LeaderboardRow] = ()
    # Of Elo: the same fit as odds, with the anchor at 100, for the programs that read the CSV.
    as_odds: "Standings | None" = None

    @property
    def best_first(self) -> list[str]:
        by_value = {model: cell.value for model, cell in self.cells.items()}
        return sorted(by_value, key=by_value.__getitem__, reverse=not self.lower_is_better)

    @property
    def clusters(self) -> dict[str, int]:
        order = self.best_first
        return dict(zip(order, significance_clusters(order, self.wins), strict=True))

    def ranks(self, model: str) -> tuple[int, int] | tuple[None, None]:
        return rank_range(model, [*self.cells], self.wins) if model in self.cells else (None, None)


@dataclass(frozen=True)
class SystemTable:
    task: str
    language: str
    # As people read it: "English to Brazilian Portuguese".
    direction: str
    # Best first. Those that the leading measure lacks come last.
    models: list[str]
    measures: list[Standings]
    # The measure that orders and clusters the models.
    leading: Standings


def system_tables(run: RunTables, report: Report, by: str | None = None) -> list[SystemTable]:
    """One for each stratum that has a measure. `by` names the metric or judge that leads."""
    tables = []
    for stratum in run.strata:
        config = stratum.config
        metrics = list(_corpus_measures(stratum.corpus, run.corpus_metrics, config.seed))
        judged = list(_judged_measures(stratum, report, {metric.name for metric in metrics}))
        # A translation's checks find rare faults, and say little of its quality.
        checked = [] if config.definition.traits.translates else list(_check_measure(stratum))
        if not (measures := [*judged, *checked, *metrics]):
            continue
        usual = [*judged, *checked, *(m for m in metrics if m.name == "chrf"), *metrics][0]
        leading = _named(by, measures, config.language) if by else usual
        models = list(dict.fromkeys([*leading.best_first, *config.models]))
        variety = stratum.items[0].variety if stratum.items else None
        in_full = config.definition.traits.translates
        label = direction_label(config.language, variety, in_full=in_full)
        tables.append(SystemTable(config.task, config.language, label, models, measures, leading))
    if not tables:
        raise QuorumError(f"The run {report.run_id} has no scores yet. Give it a judge or metrics.")
    return tables


def _named(by: str, measures: Sequence[Standings], language: str) -> Standings:
    """A judge's name goes before what it measures, such as "mqm"."""
    named = [m for m in measures if m.name.lower() == by.lower()]
    named += [m for m in measures if by.lower() in map(str.lower, m.dimensions)]
    if not named:
        names = listed([measure.name for measure in measures], most=len(measures))
        raise QuorumError(f"--by {by} is no measure in {language}, which has {names}.")
    return named[0]


def _corpus_measures(
    scores: Sequence[CorpusScore], kinds: Mapping[str, CorpusMetric], seed: int
) -> Iterator[Standings]:
    """On the items that all models have, so that a column's figures can be compared."""
    for metric, own in grouped(scores, lambda score: score.metric).items():
        shortest, kind = min(own, key=lambda score: len(score.clusters)), kinds[metric]
        n = len(shortest.clusters)
        found = {model: estimate for (model, _), estimate in estimates(own, kinds, n, seed).items()}
        gaps = {(a, b): (found[a] - found[b]).interval() for a, b in combinations(found, 2)}
        wins = _wins(gaps)
        cells = {}
        for model, estimate in found.items():
            low, high = estimate.interval(0, kind.most)
            cells[model] = Cell(estimate.value, low, high, n)
        yield Standings(
            name=metric,
            label=kind.label,
            cells=cells,
            wins={(b, a) for a, b in wins} if kind.lower_is_better else wins,
            test="a paired bootstrap over documents or source texts",
            signature=shortest.signature,
            lower_is_better=kind.lower_is_better,
            dimensions=(kind.label,),
        )


def _judged_measures(
    stratum: StratumTables, report: Report, corpus: set[str]
) -> Iterator[Standings]:
    """In the order in which the judges' word counts. Corpus chrF and the checks have their own."""
    config = stratum.config
    columns = grouped([*score_columns(stratum), *people_columns(stratum)], lambda c: c.provider)
    where = config.task, config.language
    scores = grouped(
        [*report.scores, *report.people_scores], lambda r: (r.task, r.language, r.provider)
    )
    ratings = grouped(
        [*report.leaderboard, *report.people_leaderboard],
        lambda row: (row.task, row.language, row.provider),
    )
    for name in [*by_precedence(report, *where), PEOPLE]:
        judge = config.judges.get(name)
        if judge and judge.provider in corpus:
            continue
        scored = [row for row in scores.get((*where, name), []) if row.mean is not None]
        rated = [row for row in ratings.get((*where, name), []) if row.rating is not None]
        # A pairwise judge's word is its verdicts. Its rubric scores stand in where it gave none.
        if rated and not (scored and not report.traits(name).chooses_winner):
            yield _ratings(name, rated)
        elif scored:
            main = main_columns(columns[name])
            yield _means([row for row in scored if row.dimension == main[0].measure.name], main)


def _check_measure(stratum: StratumTables) -> Iterator[Standings]:
    """Each output's mean check score."""
    columns, cells = list(check_columns(stratum, as_one=True)), {}
    for column in columns:
        if mean := column.mean:
            cells[column.model] = Cell(mean.value, mean.ci_low, mean.ci_high, mean.n_items)
    if cells:
        labels = {column.measure.name for column in check_columns(stratum)}
        signature = f"checks:{'+'.join(sorted(labels))}"
        wins = _paired_wins(columns)
        yield Standings("checks", "Mean check score", cells, wins, _T_TEST, signature, is_rate=True)


def _paired_wins(columns: Sequence[Column]) -> set[tuple[str, str]]:
    gaps = {(a.model, b.model): difference([(a, b)]) for a, b in combinations(columns, 2)}
    return _wins({pair: gap.interval for pair, gap in gaps.items() if gap and gap.interval})


def _means(rows: list[ScoreRow], columns: Sequence[Column]) -> Standings:
    judge, label = rows[0].provider, rows[0].label
    return Standings(
        name=judge,
        label=heading(label, judge),
        cells={r.model: Cell(r.mean or 0, r.ci_low, r.ci_high, r.n) for r in rows},
        wins=_paired_wins(columns),
        test=_T_TEST,
        signature=rows[0].signature,
        digits=rows[0].digits,
        is_rate=rows[0].is_rate,
        dimensions=(label,),
        rows=rows,
    )


def _ratings(judge: str, rows: list[LeaderboardRow]) -> Standings:
    odds = Standings(
        name=judge,
        label=heading("Rating", judge),
        cells={r.model: Cell(r.rating or 0, r.ci_low, r.ci_high, None) for r in rows},
        wins={(row.model, beaten) for row in rows for beaten in row.beats},
        test="each pair's own interval, or their ratings where they never met",
        signature=rows[0].signature or "",
        dimensions=("elo", "rating"),
        rows=rows,
    )
    cells = {r.model: Cell(r.elo or 0, r.elo_ci_low, r.elo_ci_high, None) for r in rows}
    return replace(odds, label=heading("Elo", judge), cells=cells, digits=0, as_odds=odds)


def _wins(
    gaps: Mapping[tuple[str, str], tuple[float | None, float | None]],
) -> set[tuple[str, str]]:
    """From the interval of each pair's difference: the pairs whose first has the higher score."""
    higher = {pair for pair, (low, _) in gaps.items() if low is not None and low > 0}
    return higher | {(b, a) for (a, b), (_, high) in gaps.items() if high is not None and high < 0}
