"""Inspect's logs: `.eval`, a ZIP archive with a JSON file for each sample, or one JSON file."""

import io
import os
import re
import sys
import zlib
from typing import Any

from quorum.core.errors import QuorumError
from quorum.datasets import cells
from quorum.datasets.loader import Loader
from quorum.datasets.naming import direction_in_path
from quorum.datasets.tables import add_rows
from quorum.io.files import MAX_BYTES, file_kind, json_values, read_bytes, read_document, too_large
from quorum.io.tables import fold

_JSON_LOG = re.compile(rb'\W*"version": ?\d+,\s*"status": ?"\w+",\s*"eval":')
# The keys of a sample's metadata that would be taken for its own texts or names.
_NOT_METADATA = {"id", "source", "reference", "ref", "refs", "turns", "checks", "rubric", "choices"}


def matches(path: str) -> bool:
    if file_kind(path) == ".json" and os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            return bool(_JSON_LOG.match(file.read(200)))
    return file_kind(path) == ".eval"


def read(path: str, loader: Loader) -> None:
    log = _archive(path) if file_kind(path) == ".eval" else read_document(path)
    try:
        model, samples = log["eval"]["model"], log.get("samples") or []
        first = [sample for sample in samples if sample.get("epoch", 1) == 1]
        rows = [_row(sample, model, loader) for sample in first if not sample.get("error")]
    except (KeyError, TypeError, AttributeError):
        raise QuorumError(f"{path} is not a whole Inspect log. Copy it again.") from None
    if not rows:
        raise QuorumError(
            f"{path} holds no finished sample. Name a whole log, written with --log-samples."
        )
    if len(first) < len(samples):
        loader.notes.append(f"Only the first epoch of {model} was read.")
    if len(rows) < len(first) or log.get("status") != "success":
        loader.skip_incomplete = True
        loader.notes.append(f"Samples of {model} that failed or did not finish are left out.")
    if loader.traits.translates and "source" not in loader.mapped:
        loader.notes.append(
            "Inspect's input, with any instruction in it, was read as the source. "
            "dataset.columns.source=metadata.NAME chooses another field."
        )
    add_rows(loader, rows, path, direction_in_path(path))


def _archive(path: str) -> dict[str, Any]:
    """The log as its JSON form has it."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise too_large(path)

            def member(name: str) -> Any:
                text = archive.read(name).decode("utf-8-sig")
                [(_, value)] = json_values(text, f"{path}, {name}")
                return value

            # A sample that was retried is in the archive twice, and its last copy holds.
            names = dict.fromkeys(archive.namelist())
            header = member("header.json" if "header.json" in names else "_journal/start.json")
            samples = [member(name) for name in names if re.fullmatch(r"samples/.+\.json", name)]
            # Samples are written as they finish, so their order differs from run to run.
            samples.sort(key=lambda sample: str(sample["id"]).zfill(20))
            return {**header, "samples": samples}
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, KeyError, TypeError, ValueError):
        raise QuorumError(f"{path} is not a whole Inspect log. Copy it again.") from None


def _row(sample: dict[str, Any], model: str, loader: Loader) -> dict[str, object]:
    metadata, target = sample.get("metadata") or {}, sample.get("target") or []
    row = {key: value for key, value in metadata.items() if fold(key) not in _NOT_METADATA}
    row |= {"item_id": sample["id"], "system": model}
    row["references"] = target if isinstance(target, list) else [target]
    if any(path.startswith("metadata.") for path in loader.mapped.values()):
        row["metadata"] = metadata
    if loader.traits.has_turns:
        return row | {"messages": sample["messages"]}
    source = "source" if isinstance(sample["input"], str) else "turns"
    return row | {source: sample["input"], "output": cells.answer_in(sample["output"]) or ""}
