"""lighteval's `details/MODEL/DATE/details_*.parquet`, which `--save-details` writes."""

import re
from pathlib import Path

from quorum.datasets import cells
from quorum.datasets.loader import Loader
from quorum.io.tables import Row, Table

_DATE = re.compile(r"\d{4}-\d\d-\d\dT")


def matches(table: Table) -> bool:
    return {"doc", "model_response"} <= {column.lower() for column in table.columns}


def reshape(table: Table, loader: Loader) -> Table:
    system = _model(Path(table.path).resolve())
    if "source" not in loader.mapped:
        loader.notes.append(
            "lighteval's doc.query, with any instruction in it, was read as the source. "
            "dataset.columns.source=doc.specific.NAME chooses another field."
        )
    return table.rewritten(table.rows, lambda row: _sample(row, system), keep=loader.mapped)


def _model(path: Path) -> str:
    """The name in the file's folders, or the file's own if it was moved out of them."""
    *folders, date, _ = path.parts
    if not _DATE.match(date):
        return path.stem
    return "/".join(folders[-2:] if folders[-3:-2] == ["details"] else folders[-1:])


def _sample(row: Row, system: str) -> dict[str, object]:
    doc, response = cells.inside(row, "doc"), cells.inside(row, "model_response")
    if not isinstance(doc, dict) or not isinstance(response, dict):
        raise row.error("doc and model_response must be objects, as lighteval writes them.")
    if not (texts := response.get("text_post_processed") or response.get("text")):
        raise row.error("the task scored given choices and generated no text. Use another task.")
    gold = doc.get("gold_index")
    golds = gold if isinstance(gold, list) else [gold]
    return {
        "item_id": doc.get("id") or row.line - 1,
        "system": system,
        "source": doc.get("query"),
        "output": str(texts[0]).strip(),
        "references": [
            str(text).strip()
            for index, choice in enumerate(doc.get("choices") or ())
            for text in (choice if isinstance(choice, list) else [choice])
            if index in golds and text
        ],
    }
