"""Rankings by a corpus metric, on the items that all models have. Languages are averaged."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from quorum.analysis.metrics import estimates
from quorum.analysis.rankings.ranking import Ranking, RankingScope, best_first
from quorum.analysis.rows import ALL, SummaryRow
from quorum.core.grouping import grouped
from quorum.records.metrics import CorpusScore
from quorum.stats.corpus import BootstrapScore, pooled
from quorum.tables.declarations import CorpusMetric

_TEST = "a paired bootstrap over documents or source texts"


class _Part(NamedTuple):
    """One model in one stratum."""

    stored: CorpusScore
    estimate: BootstrapScore
    n: int
    weight: float


def by_corpus_metric(scope: RankingScope, name: str, metric: CorpusMetric) -> list[Ranking]:
    parts = []
    for stratum in scope.strata:
        if scores := [score for score in stratum.corpus if score.metric == name]:
            n = min(len(score.clusters) for score in scores)
            found = estimates(scores, {name: metric}, n, stratum.config.seed)
            parts += [_Part(s, found[s.model, name], n, stratum.config.weight) for s in scores]
    places = {ALL: parts, **grouped(parts, lambda part: part.stored.language)}
    return [_ranking(scope.task, at, own, metric) for at, own in places.items() if own]


def _ranking(task: str, language: str, parts: Sequence[_Part], metric: CorpusMetric) -> Ranking:
    rows, means = {}, {}
    for model, own in grouped(parts, lambda part: part.stored.model).items():
        means[model] = _mean(own)
        low, high = means[model].interval(0, metric.most)
        rows[model] = SummaryRow(
            task=task,
            language=language,
            model=model,
            provider=own[0].stored.metric,
            label=f"corpus {metric.label}",
            score=means[model].value,
            ci_low=low,
            ci_high=high,
            digits=2,
            lower_is_better=metric.lower_is_better,
            n=sum(part.n for part in own),
            languages=[*dict.fromkeys(part.stored.language for part in own)],
            signature=own[0].stored.signature,
        )

    def beats(a: str, b: str) -> bool:
        low, _ = (means[b] - means[a] if metric.lower_is_better else means[a] - means[b]).interval()
        return rows[a].languages == rows[b].languages and low is not None and low > 0

    return Ranking(metric.label, best_first([*rows.values()], beats), beats, _TEST, (metric.label,))


def _mean(parts: Sequence[_Part]) -> BootstrapScore:
    """Seeds repeat the same items, so their mean keeps the error of one."""
    languages = [
        (replace(seeds[0].estimate, value=fmean(s.estimate.value for s in seeds)), seeds[0].weight)
        for seeds in grouped(parts, lambda part: part.stored.language).values()
    ]
    return pooled(languages) if languages[1:] else languages[0][0]
