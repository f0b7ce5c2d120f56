"""The item browser's data: a small index to filter on, and the texts in chunks.

Both are gzipped JSON in base64, in which no text can close an HTML element. items.js reads them,
and unpacks a chunk only when it shows or searches one of its cards.
"""

import base64
import gzip
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from quorum.analysis.build import Analysis
from quorum.analysis.calibration.tiers import Tier
from quorum.analysis.results import judged_rows
from quorum.reporting.page.cards import card_index
from quorum.reporting.page.chunks import chunk_of, reasons_in
from quorum.stats.arrays import Floats
from quorum.stopping.comparisons import Comparison
from quorum.tables.results import SCHEMA, judgments_of
from quorum.tables.run import StratumTables

# Characters of texts and reasons in the page. Items past them are left to items.parquet.
MOST_CHARACTERS = 32_000_000
# What a verdict counts for besides its reasons, which bounds the number of cards too.
_VERDICT_CHARACTERS = 60
# A text of several lines is likely to be parsed as Markdown, and then held twice.
_LINES_WEIGHT = 3
_CHUNK_ITEMS = 1000


@dataclass(frozen=True)
class Embedded:
    index: str
    chunks: list[str]
    # Per language: the most items that the page holds, and that the run has.
    n_shown: int
    n_items: int


def embed(analysis: Analysis) -> Embedded:
    strata, assessment = analysis.run.strata, analysis.assessment
    counted = {
        Comparison(row.task, row.language, *row.pair, row.provider): sample.positions
        for row in analysis.results
        for sample in analysis.samples_of(row)
    }
    n_items = max((len(stratum.items) for stratum in strata), default=0)
    sizes = np.zeros(n_items)
    for stratum in strata:
        sizes[: len(stratum.items)] += _characters_by_position(stratum)
    n_shown = int(np.sum(np.cumsum(sizes) <= MOST_CHARACTERS))
    index, chunks = [], list[str]()
    for stratum in strata:
        n = min(n_shown, len(stratum.items))
        rows = pa.concat_tables(judged_rows(stratum, assessment, range(n)))
        own = card_index(stratum, rows, assessment, counted, n)
        index.append(own | {"firstChunk": len(chunks)})
        for start in range(0, n, _CHUNK_ITEMS):
            items = range(start, min(start + _CHUNK_ITEMS, n))
            if n > _CHUNK_ITEMS:
                rows = pa.concat_tables(judged_rows(stratum, assessment, items))
            chunks.append(_pack(chunk_of(stratum, rows.combine_chunks(), items)))
    whole = {"tiers": list(Tier), "chunkItems": _CHUNK_ITEMS, "strata": index}
    return Embedded(_pack(whole), chunks, n_shown, n_items)


def _pack(value: object) -> str:
    return base64.b64encode(gzip.compress(to_json(value), compresslevel=1, mtime=0)).decode()


def _characters_by_position(stratum: StratumTables) -> Floats:
    texts = [
        [item.source, *item.references, *item.history, item.context or "", *item.metadata.values()]
        for item in stratum.items
    ]
    for outputs in stratum.outputs.values():
        for (position, _), output in outputs.items():
            texts[position].append(output.text)
    tables = [*(one.results for one in stratum.comparisons), *stratum.scores.values()]
    rows = pa.concat_tables([SCHEMA.empty_table(), *tables])
    judgments = judgments_of(rows)
    reasons = pc.utf8_length(reasons_in(judgments)).fill_null(0).to_numpy()
    by_row = np.bincount(judgments["row"].to_numpy(), reasons, len(rows))
    by_row = by_row + rows["verdict"].is_valid().to_numpy() * _VERDICT_CHARACTERS
    by_position = np.bincount(rows["position"].to_numpy(), by_row, len(texts))
    return np.array(list(map(_characters, texts))) + by_position


def _characters(texts: Iterable[str]) -> int:
    return sum(len(text) * (_LINES_WEIGHT if "\n" in text else 1) for text in texts)
