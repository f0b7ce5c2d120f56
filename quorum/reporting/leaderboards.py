"""The `leaderboard` rows: per judge and for the panel, over all languages and in each."""

from collections.abc import Iterator, Sequence

from quorum.calibration.assess import Assessment
from quorum.calibration.tiers import Evidence
from quorum.reporting.contests import Contest
from quorum.reporting.grouping import grouped
from quorum.reporting.leaderboard_table import rows_of
from quorum.reporting.rows import ALL, ComparisonRow, LeaderboardRow
from quorum.reporting.signature import signature
from quorum.sampling.rules import findings


def leaderboard_rows(
    contests: Sequence[Contest], overall: Sequence[ComparisonRow], assessment: Assessment
) -> Iterator[LeaderboardRow]:
    pooled = grouped(overall, lambda row: (row.task, row.provider))
    for where, parts in grouped(contests, lambda c: (c.key.task, c.key.judge)).items():
        agree = all(row.evidence.judges_agree for row in pooled[where])
        yield from _rows(parts, ALL, assessment.pooled_evidence((c.key for c in parts), agree))
        for language, some in grouped(parts, lambda c: c.key.language).items():
            yield from _rows(some, language, assessment.pooled_evidence(c.key for c in some))


def _rows(parts: Sequence[Contest], language: str, evidence: Evidence) -> list[LeaderboardRow]:
    return rows_of(
        findings.leaderboard([part.sample for part in parts]),
        task=parts[0].key.task,
        language=language,
        provider=parts[0].key.judge,
        tier=evidence.tier,
        evidence=evidence,
        signature=signature([part.settings for part in parts]),
    )
