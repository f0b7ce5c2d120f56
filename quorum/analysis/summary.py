"""The `summary` rows: each task's main measure, with people's beside it, and who is best."""

from collections.abc import Iterator, Sequence

from quorum.analysis.findings import DraftRow
from quorum.analysis.rankings.corpus import by_corpus_metric
from quorum.analysis.rankings.means import by_checks, by_scores
from quorum.analysis.rankings.ranking import Ranking, RankingScope, heading
from quorum.analysis.rankings.ratings import by_ratings, ratings_over_seeds
from quorum.analysis.report import Figures
from quorum.analysis.rows import ALL, SummaryRow
from quorum.config.judge import PANEL, PEOPLE
from quorum.tables.run import RunTables


def summary_rows(
    run: RunTables, findings: Sequence[DraftRow], figures: Figures
) -> list[SummaryRow]:
    """The seeds of a sweep are pooled as one task. `findings` are by language."""
    rows = []
    for task, seeds in figures.repeats.items():
        strata = [stratum for stratum in run.strata if stratum.config.task in seeds]
        own = [one for one in findings if one.row.task in seeds]
        ratings = ratings_over_seeds(own) if seeds[1:] else figures.ratings(task)
        scope = RankingScope(task, strata, figures, ratings)
        for rankings in (main_rankings(scope, run), by_judge(scope, PEOPLE)):
            rows += [row for ranking in rankings for row in ranking.cells.values()]
            if rankings and rankings[0].as_odds:
                rows += _win_rates_in_slices(scope, rankings[0].first.provider)
    return rows


def main_rankings(scope: RankingScope, run: RunTables) -> list[Ranking]:
    """By the judge whose word counts. Without one, by code: the checks, or else a corpus metric."""
    config = scope.strata[0].config
    for name in scope.figures.by_precedence(config.task):
        if rankings := by_judge(scope, name):
            return rankings
    names = [score.metric for stratum in scope.strata for score in stratum.corpus]
    # A translation's checks find rare faults, and say little of its quality.
    if not (names and config.definition.traits.translates) and (rankings := by_checks(scope)):
        return rankings
    metric = "chrf" if "chrf" in names else next(iter(names), None)
    return by_corpus_metric(scope, metric, run.corpus_metrics[metric]) if metric else []


def by_judge(scope: RankingScope, name: str) -> list[Ranking]:
    """A pairwise judge's word is its verdicts. Its rubric scores stand in where it gave none."""
    if name != PANEL and scope.figures.traits(name).chooses_winner:
        return by_ratings(scope, name) or by_scores(scope, name)
    return by_scores(scope, name) or by_ratings(scope, name)


def _win_rates_in_slices(scope: RankingScope, name: str) -> Iterator[SummaryRow]:
    """No ratings are fitted in a slice, which has the win rate against a lone anchor."""
    where = scope.task, name
    rows = [
        r for r in scope.figures.overall_slices if (r.task, r.provider) == where and r.n_sampled
    ]
    same = {"task", "language", "column", "value", "model", "provider", "tier", "signature"}
    for row in rows if len({row.anchor_model for row in rows}) == 1 else ():
        yield SummaryRow(
            **row.model_dump(include=same),
            label=heading(f"win rate against {row.anchor_model}, ties as half", name),
            score=row.win_rate_with_ties,
            ci_low=row.with_ties_ci_low,
            ci_high=row.with_ties_ci_high,
            digits=2,
            is_rate=True,
            n=row.n_sampled,
            languages=row.languages_judged,
            judge_failed=scope.has_failed(name, ALL),
        )
