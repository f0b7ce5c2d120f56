"""Computing a run's corpus metrics, once for each model's outputs."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from quorum.config.plan import Stratum
from quorum.core.keys import digest
from quorum.evaluators.corpus import Scorer
from quorum.pipeline.execute import Interruption
from quorum.pipeline.prepare import Prepared
from quorum.pipeline.progress import Display
from quorum.records.metrics import CorpusScore
from quorum.records.outputs import Item
from quorum.stats.arrays import Floats
from quorum.stats.clusters import Clusters


@dataclass(frozen=True)
class _Corpus:
    """A stratum's items that have a reference, in the run's order."""

    stratum: Stratum
    language: str
    references: list[list[str]]
    clusters: list[int]
    # By model, item and sample. A model may have outputs for the first items only.
    outputs: dict[str, list[list[str]]]


def store_metrics(prepared: Prepared, display: Display, interruption: Interruption) -> None:
    """Stores the scores that the run lacks, or whose items, outputs or signature have changed."""
    names = [*CorpusScore.identity, "items_key", "outputs_key", "signature"]
    stored = set(prepared.store.rows(CorpusScore, names))
    for stratum in prepared.workload.strata.values():
        if stratum.metrics and not interruption.signal:
            corpus = _corpus(prepared, stratum)
            prepared.store.write(list(_scores(corpus, stored, display, interruption)))


def _corpus(prepared: Prepared, stratum: Stratum) -> _Corpus:
    where = stratum.task, stratum.language
    dataset, every = prepared.workload.datasets[where], prepared.workload.all_items[where]
    entries = [entry for entry in prepared.outputs.entries if entry.id[:2] == where]
    # An item on which a server failed is left out for all models, so that theirs stay paired.
    gaps = {position for entry in entries for position, _ in entry.gaps()}
    items = {at: item for at, item in enumerate(every) if _references(item) and at not in gaps}
    outputs = {}
    for entry in entries:
        if entry.model in stratum.reference_models:
            continue
        if dataset.outputs:
            # A file's outputs cost nothing, so they count past the reach of the stop rule.
            texts = [[dataset.generation(entry.model, item).text] for item in items.values()]
        else:
            made, samples = entry.made(), range(stratum.samples)
            texts = [[made[p, s].text for s in samples] for p in items if (p, 0) in made]
        if texts:
            outputs[entry.model] = texts
    numbers: dict[Hashable, int] = {}
    keys = Clusters.of(
        (i.item_id, i.source.strip() or i.key, i.doc_id) for i in items.values()
    ).keys
    clusters = [numbers.setdefault(key, len(numbers)) for key in keys]
    references = list(map(_references, items.values()))
    return _Corpus(stratum, every[0].language, references, clusters, outputs)


def _references(item: Item) -> list[str]:
    return [reference for reference in item.references if reference.strip()]


def _scores(
    corpus: _Corpus, stored: set[tuple[str, ...]], display: Display, interruption: Interruption
) -> Iterator[CorpusScore]:
    stratum, items_key = corpus.stratum, digest(corpus.references, corpus.clusters)
    where = stratum.task, stratum.language
    keys = {model: digest(texts) for model, texts in corpus.outputs.items()}
    for metric in stratum.metrics:
        scorer = Scorer(metric, corpus.language)
        signatures = {
            model: scorer.signature(corpus.references[: len(texts)])
            for model, texts in corpus.outputs.items()
        }
        counted: dict[str, list[Floats]] = {
            model: []
            for model, key in keys.items()
            if (*where, model, metric, items_key, key, signatures[model]) not in stored
        }
        # Item by item, so that the n-grams of only one item's references are held at a time.
        for index, references in enumerate(corpus.references):
            if interruption.signal:
                return
            if not (models := [m for m in counted if index < len(corpus.outputs[m])]):
                break
            if not index:
                display.status(f"corpus metrics in {stratum.language}")
            texts = [text for model in models for text in corpus.outputs[model][index]]
            rows = scorer.statistics(references, texts).reshape(len(models), stratum.samples, -1)
            for model, row in zip(models, rows.sum(axis=1), strict=True):
                counted[model].append(row)
        for model, own in counted.items():
            yield CorpusScore(
                task=stratum.task,
                language=stratum.language,
                model=model,
                metric=metric,
                items_key=items_key,
                outputs_key=keys[model],
                score=scorer.score(np.sum(own, axis=0)),
                signature=signatures[model],
                clusters=corpus.clusters[: len(own)],
                statistics=np.ravel(own).tolist(),
            )
