"""The system table of a paper: one language's rankings side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

from quorum.analysis.rankings.corpus import by_corpus_metric
from quorum.analysis.rankings.means import by_checks
from quorum.analysis.rankings.ranking import Ranking, RankingScope
from quorum.analysis.report import Report
from quorum.analysis.summary import by_judge
from quorum.config.judge import PEOPLE
from quorum.core.errors import QuorumError
from quorum.core.languages import direction_label
from quorum.core.wording import listed
from quorum.tables.run import RunTables, StratumTables


@dataclass(frozen=True)
class SystemTable:
    task: str
    language: str
    # As people read it: "English to Brazilian Portuguese".
    direction: str
    # Best first. Those that the leading measure lacks come last.
    models: list[str]
    measures: list[Ranking]
    # The measure that orders and clusters the models.
    leading: Ranking


def system_tables(run: RunTables, report: Report, by: str | None = None) -> list[SystemTable]:
    """One for each stratum that has a measure. `by` names the metric or judge that leads."""
    tables = [table for s in run.strata if (table := _table(s, run, report, by))]
    if not tables:
        raise QuorumError(f"The run {report.run_id} has no scores yet. Give it a judge or metrics.")
    return tables


def _table(
    stratum: StratumTables, run: RunTables, report: Report, by: str | None
) -> SystemTable | None:
    config, (task, language) = stratum.config, stratum.key
    ratings = [row for row in report.ratings(task) if row.language == language]
    scope, translates = (
        RankingScope(task, [stratum], report, ratings),
        config.definition.traits.translates,
    )
    names = dict.fromkeys(score.metric for score in stratum.corpus)
    # A judge that is a corpus metric too, as chrF is, has the metric's column.
    repeated = {name for name, judge in config.judges.items() if judge.provider in names}
    judges = (
        name for name in [*report.by_precedence(task, language), PEOPLE] if name not in repeated
    )
    found = [ranking for name in judges for ranking in by_judge(scope, name)]
    found += [] if translates else by_checks(scope)
    metrics = [r for name in names for r in by_corpus_metric(scope, name, run.corpus_metrics[name])]
    if not (measures := [r for r in (*found, *metrics) if r.first.language == language]):
        return None
    chrf = (measure for measure in measures if measure.first.provider == "chrf")
    usual = measures[0] if found else next(chrf, measures[0])
    leading = _named(by, measures, language) if by else usual
    variety = stratum.items[0].variety if stratum.items else None
    label = direction_label(language, variety, in_full=translates)
    models = list(dict.fromkeys([*leading.cells, *config.models]))
    return SystemTable(task, language, label, models, measures, leading)


def _named(by: str, measures: Sequence[Ranking], language: str) -> Ranking:
    """A judge's name goes before what it measures, such as "mqm"."""
    named = [m for m in measures if m.first.provider.lower() == by.lower()]
    named += [m for m in measures if by.lower() in map(str.lower, m.dimensions)]
    if not named:
        names = listed([measure.first.provider for measure in measures], most=len(measures))
        raise QuorumError(f"--by {by} is no measure in {language}, which has {names}.")
    return named[0]
