"""`dataset=file` and `dataset=sample`: find the files, and read each by its layout."""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType

from quorum.config.dataset import DatasetConfig
from quorum.core.errors import QuorumError
from quorum.datasets import doubts, text_files
from quorum.datasets.entries import Entry
from quorum.datasets.layouts import bilingual, inspect_ai, mt_bench, wmt, wmt_release
from quorum.datasets.loader import Loader
from quorum.datasets.naming import direction_in_path, direction_of_text_files, language_of_extension
from quorum.datasets.tables import add_table
from quorum.io.files import file_kind, file_name
from quorum.io.tables import KINDS

MAX_FILES = 2_000
# The first that matches a path reads it.
PATH_LAYOUTS = (wmt, wmt_release, inspect_ai, mt_bench)
# Arena-Hard keeps its judges' verdicts beside the answers; AlpacaEval keeps these.
_NOT_DATA = ("model_judgment", "annotations.json", "leaderboard.csv", "__MACOSX", ".*", "~$*")
# lm-eval's and lighteval's scores, and Inspect's lists of its logs.
_RESULTS = "results_20??-??-??T*.json"
_SUMMARIES = (_RESULTS, "logs.json", "listing.json", "eval-set.json")
# lighteval nests its files deeper than other tables are looked for.
_PLACES = ("*", "*/*", "*/*/*", "*/*/*/details_*.parquet", "*/*/*/*/details_*.parquet")


def read_sample(loader: Loader) -> None:
    config = loader.config
    if config.path or config.source or config.id:
        fix = "dataset=hub" if config.id else "dataset=file"
        raise QuorumError(f"dataset=sample reads no data of yours. Add {fix}.")
    samples = {path.stem: path for path in Path(__file__).with_name("samples").iterdir()}
    path = samples.get(loader.task.name if loader.is_graded else "", samples[loader.kind])
    # The user's `dataset.columns` and `dataset.systems` do not describe this file.
    loader.config = DatasetConfig(name=config.name)
    add_table(loader, loader.read_table(str(path)))
    loader.config = config
    loader.notes = ["The sample and any references in it are model-written. It is not a benchmark."]


def read_files(loader: Loader) -> None:
    config = loader.config
    if config.source or config.outputs:
        _read_text_files(loader)
        return
    if config.path is None:
        raise QuorumError("dataset=file needs a file. Add dataset.path=FILE.")
    tables: list[str] = []
    for path in _expand([config.path] if isinstance(config.path, str) else config.path):
        if layout := _path_layout(path):
            layout.read(path, loader)
        elif config.reference:
            raise QuorumError(
                "dataset.reference goes with dataset.source or a WMT folder. "
                "Name a table's column with dataset.columns.reference=NAME."
            )
        else:
            tables += _tables_in(path, loader) if os.path.isdir(path) else [path]
    tables = list(dict.fromkeys(tables))
    bilingual.read_together([path for path in tables if bilingual.matches(path)], loader)
    _read_tables([path for path in tables if not bilingual.matches(path)], loader)


def _path_layout(path: str) -> ModuleType | None:
    return next((layout for layout in PATH_LAYOUTS if layout.matches(path)), None)


def _read_tables(paths: list[str], loader: Loader) -> None:
    named = {path: direction_in_path(path) for path in paths}
    names_differ = len({*named.values()} - {None}) > 1
    read: dict[str, list[Entry]] = {}
    headings: dict[str, str | None] = {}
    questions: dict[tuple[str, str], Entry] = {}
    for path in paths:
        if layout := _path_layout(path):
            layout.read(path, loader)
            continue
        start = len(loader.entries)
        direction = loader.with_guess(named[path], is_final=names_differ)
        try:
            headings[path] = add_table(loader, loader.read_table(path), direction)
        except QuorumError as error:
            if fnmatch(file_name(path), _RESULTS):
                raise QuorumError(
                    f"{path} holds a harness's scores, and no outputs. Name the output folder, "
                    "written with lm-eval's --log_samples or lighteval's --save-details."
                ) from None
            if file_kind(path) in KINDS:
                raise
            hint = "For text files of one segment a line, use dataset.source= and dataset.outputs=."
            raise QuorumError(f"{error} {hint}") from None
        loader.entries[start:] = read[path] = _without_repeats(loader.entries[start:], questions)
    if loader.config.systems != () and (rivals := doubts.rival_references(read)):
        loader.refuse(
            QuorumError(
                f"{rivals[0]} and {rivals[1]} give the same sources different references. If "
                "these are systems' outputs, name their column: "
                f"dataset.columns.output={headings[rivals[1]] or 'NAME'}. If not, add "
                "dataset.systems=[]."
            )
        )
    # Numbers given to items without ids could be taken for another file's ids.
    if len({entry.item_id is None for entry in loader.entries}) > 1:
        for entry in loader.entries:
            entry.item_id = None
        loader.notes.append("Some files have no ids, so items were matched by their source text.")


def _without_repeats(entries: list[Entry], questions: dict[tuple[str, str], Entry]) -> list[Entry]:
    """Drops the questions that an earlier file has too, and adds this file's to `questions`."""
    own = {(e.direction, e.item_id): e for e in entries if e.item_id and e.system is None}
    repeated = {
        id(entry)
        for key, entry in own.items()
        if key in questions and replace(questions[key], where=entry.where) == entry
    }
    questions |= own
    return [entry for entry in entries if id(entry) not in repeated]


def _read_text_files(loader: Loader) -> None:
    config = loader.config
    if config.path or not config.source:
        raise QuorumError(
            "Give either dataset.path for tables, or dataset.source with dataset.outputs "
            "for text files."
        )
    if isinstance(config.outputs, dict):
        outputs = config.outputs
    else:
        paths = [file for path in _expand(config.outputs) for file in _files_at(path)]
        outputs = text_files.named_by_file(paths)
        if config.outputs and not outputs:
            problem = f"dataset.outputs: {config.outputs[0]} holds no file. Name the files."
            loader.refuse(QuorumError(problem))
    references = [config.reference] if config.reference else []
    guess = direction_of_text_files(config.source, [*references, *outputs.values()])
    direction = loader.with_guess(guess, is_final=False)
    text_files.read_aligned(loader, direction, config.source, references, outputs)


def _expand(patterns: Iterable[str]) -> list[str]:
    paths = []
    for pattern in patterns:
        if "://" in pattern:
            paths.append(pattern)
            continue
        path = os.path.expanduser(pattern)
        # A path that matches nothing is kept, and reported as missing when it is read.
        paths += [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]
    return paths


def _files_at(path: str) -> list[str]:
    return list(map(str, text_files.visible_files(Path(path)))) if os.path.isdir(path) else [path]


def _may_hold_outputs(path: Path) -> bool:
    is_text = file_kind(path) in (".txt", ".out", ".hyp") or language_of_extension(str(path))
    return bool(is_text) and path.stem.lower() not in ("readme", "license", "requirements")


def _tables_in(folder: str, loader: Loader) -> list[str]:
    """The tables in a folder and two levels below, its own first: questions before answers."""
    tables = []
    for pattern in _PLACES:
        for path in sorted(Path(folder).glob(pattern)):
            parts = path.relative_to(folder).parts
            skipped = any(fnmatch(part, name) for part in parts for name in _NOT_DATA + _SUMMARIES)
            if skipped or not path.is_file():
                continue
            if file_kind(path) in KINDS or bilingual.matches(str(path)) or _path_layout(str(path)):
                tables.append(str(path))
            elif _may_hold_outputs(path):
                loader.unread.append(
                    f"{path} is no table, and may hold outputs. Name text files with "
                    "dataset.source= and dataset.outputs=, or the table alone with dataset.path="
                )
        if len(tables) > MAX_FILES:
            raise QuorumError(f"{folder} holds more than {MAX_FILES:,} tables. Name those to read.")
    if not tables:
        raise QuorumError(
            f"{folder} holds no table and is not laid out like WMT's releases. "
            "For text files, use dataset.source= and dataset.outputs=."
        )
    return tables
