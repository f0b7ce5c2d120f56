"""The `datasets` library's translation feature: `{"translation": {"en": ..., "de": ...}}`."""

from dataclasses import replace

from quorum.core.languages import ENGLISH, parse_language
from quorum.datasets import cells
from quorum.datasets.columns import SOURCES
from quorum.datasets.loader import Loader
from quorum.io.tables import Row, Table, fold


def matches(table: Table) -> bool:
    is_named = fold(table.headings.get("target", "")) == "translation"
    texts = cells.structure(table.rows[0]["target"]) if is_named else None
    return isinstance(texts, dict) and len(texts) > 1 and all(map(parse_language, map(str, texts)))


def reshape(table: Table, loader: Loader) -> Table:
    """A column for each language, unless the user or another column says what the source is."""
    has_source = bool({*SOURCES} & {*table.columns})

    def flat(row: Row) -> dict[str, object]:
        if not isinstance(texts := cells.structure(row["target"]), dict):
            raise row.error("translation must hold a text for each language, as in the first row.")
        own: dict[str, object] = {k: cell for k, cell in row.cells.items() if k != "target"}
        for code, text in () if has_source else texts.items():
            own["english" if parse_language(str(code)) == ENGLISH else str(code)] = text
        return own

    read = table.rewritten(table.rows, flat)
    paths = {code: f"translation.{code}" for code in read.columns if code not in table.columns}
    return replace(read, headings={**read.headings, **paths})
