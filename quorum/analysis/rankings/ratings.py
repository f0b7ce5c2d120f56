"""Rankings by Elo, from a judge's verdicts or people's votes."""

from collections.abc import Sequence
from dataclasses import replace

from quorum.analysis import pooling
from quorum.analysis.calibration.tiers import weakest_of
from quorum.analysis.findings import DraftRow
from quorum.analysis.leaderboards import rows_of
from quorum.analysis.rankings.ranking import Ranking, RankingScope, heading, marked
from quorum.analysis.rows import ALL, LeaderboardRow, SummaryRow
from quorum.analysis.signature import signature
from quorum.config.sweeps import without_seed
from quorum.core.grouping import grouped

_TEST = "each pair's own interval, or their ratings where they never met"
_AS_RATED = {"language", "model", "provider", "ci_low", "ci_high", "tier", "signature", "note"}


def by_ratings(scope: RankingScope, name: str) -> list[Ranking]:
    rated = (row for row in scope.ratings if row.provider == name and row.rating)
    return [_ranking(scope, board) for board in grouped(rated, lambda row: row.language).values()]


def ratings_over_seeds(findings: Sequence[DraftRow]) -> list[LeaderboardRow]:
    """From the results of a task's seeds by language: over all languages, and in each."""
    rows = []
    for provider, own in grouped(findings, lambda one: one.row.provider).items():
        for language, some in {ALL: own, **grouped(own, lambda one: one.row.language)}.items():
            evidence = weakest_of([one.row.evidence for one in some])
            rows += rows_of(
                pooling.leaderboard([sample for one in some for sample in one.found.samples]),
                task=without_seed(some[0].row.task),
                language=language,
                provider=provider,
                tier=evidence.tier,
                evidence=evidence,
                signature=signature([settings for one in some for settings in one.settings]),
            )
    return rows


def _ranking(scope: RankingScope, board: Sequence[LeaderboardRow]) -> Ranking:
    name, language = board[0].provider, board[0].language
    met = [
        row
        for row in scope.own(scope.figures.by_language())
        if row.provider == name and row.n_sampled and language in (ALL, row.language)
    ]
    odds, elo = {}, []
    for row in board:
        odds[row.model] = SummaryRow(
            task=scope.task,
            **row.model_dump(include=_AS_RATED),
            label=heading("Elo", name),
            score=row.rating,
            digits=0,
            languages=[*dict.fromkeys(r.language for r in met if row.model in r.pair)],
            judge_failed=scope.has_failed(name, language),
        )
        # A lone anchor has no interval.
        low, high = (None, None) if row.ci_low == row.ci_high else (row.elo_ci_low, row.elo_ci_high)
        elo.append(
            odds[row.model].model_copy(update={"score": row.elo, "ci_low": low, "ci_high": high})
        )
    beaten = {row.model: row.beats for row in board}
    as_odds = Ranking(
        heading("Rating", name), odds, lambda a, b: b in beaten[a], _TEST, ("elo", "rating")
    )
    leaders = [row.model for row in board if row.may_be_best]
    cells = marked(elo, leaders[0] if len(leaders) == 1 else None)
    return replace(as_odds, heading=heading("Elo", name), cells=cells, as_odds=as_odds)
