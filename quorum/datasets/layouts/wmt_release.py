"""The folder of a WMT release since 2025: a test set, and `systems/NAME.jsonl`."""

import gzip
import zlib
from pathlib import Path

from quorum.core.errors import QuorumError
from quorum.core.wording import listed
from quorum.datasets.loader import Loader
from quorum.datasets.tables import add_table
from quorum.datasets.text_files import visible_files
from quorum.io.files import file_kind, file_stem
from quorum.io.tables import KINDS

# Enough for the keys of a file's first document.
_TOP = 1 << 20


def matches(path: str) -> bool:
    return any(_has_keys(file, "doc_id", "hypothesis") for file in _systems(_data(path)))


def read(path: str, loader: Loader) -> None:
    folder = _data(path)
    # The files of human ratings repeat the sources, beside the translations that were rated.
    test_sets = [
        file
        for file in _tables(folder)
        if _has_keys(file, "src_text") and not _has_keys(file, "tgt_text")
    ]
    if not test_sets and not loader.entries:
        raise QuorumError(
            f"{folder} has systems' outputs but no sources. "
            "Put the test set, such as wmt25-genmt.jsonl, beside the folder `systems`."
        )
    asked = loader.config.systems
    for file in (*test_sets, *_systems(folder)):
        if file in test_sets or not asked or file_stem(file) in asked:
            add_table(loader, loader.read_table(str(file)))
    if others := [f.name for f in visible_files(folder / "systems") if file_kind(f) not in KINDS]:
        loader.notes.append(f"In systems/, only tables were read, and not {listed(others)}.")


def _data(path: str) -> Path:
    return Path(path, "data") if Path(path, "data", "systems").is_dir() else Path(path)


def _systems(folder: Path) -> list[Path]:
    return _tables(folder / "systems")


def _tables(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if file_kind(file) in KINDS]


def _has_keys(path: Path, *keys: str) -> bool:
    """Whether the keys are near the top of the file. Those of human ratings are very large."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            top = file.read(_TOP)
    except (OSError, EOFError, zlib.error):
        return False
    return all(f'"{key}"'.encode() in top for key in keys)
