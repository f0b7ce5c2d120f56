"""Reading what a release recorded, and holding today's results against it."""

import json
import re
import shutil
import tarfile
from fnmatch import fnmatchcase
from operator import itemgetter

import pytest

import quorum
from tests.compatibility.corrections import CORRECTIONS
from tests.compatibility.recording import ARCHIVE

# A later version may reword its sentences.
PROSE = {"note", "notes", "warnings", "caveats", "equal_length_warning", "remedy"}
_REWORDED = ("*/answer/text", "*/answer/basis", "*/task_answers/*/text", "*/task_answers/*/basis")
# The gate names the version that ran it.
_UNPINNED = (*_REWORDED, "*/gate.json/version")
_SUBJECT = itemgetter("kind", "task", "language", "model", "provider", "about")


def unpacked(folder, parent):
    """A copy of the folder, with its archive unpacked."""
    copy = shutil.copytree(folder, parent / "recorded")
    with tarfile.open(folder / ARCHIVE) as archive:
        archive.extractall(copy, filter="data")
    return copy


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def assert_holds(now, then, where):
    """Fields may be added, but none may change or go, unless it is listed as corrected.

    A failure names every field that differs, as a key for `CORRECTIONS`, with its first instance.
    """
    __tracebackhide__ = True
    changed = {}
    for path, new, old in _differences(now, then, where):
        if not any(fnmatchcase(path, pattern) for pattern in (*CORRECTIONS, *_UNPINNED)):
            instance = f"{path} was {old!r:.200}, and is {new!r:.200}"
            changed.setdefault(re.sub(r"/\d+(?=[/:]|$)", "/*", path), instance)
    if changed:
        lines = (f'"{key}"  # {instance}' for key, instance in sorted(changed.items()))
        pytest.fail("\n".join(["These differ from what the release recorded:", *lines]))


def assert_resumed(now, then, run_id):
    """A resumed run has the figures that it had, and names the version that resumed it."""
    __tracebackhide__ = True
    figures = {name: rows for name, rows in then.items() if name not in ("problems", "resume")}
    assert_holds(now, figures | {"version": quorum.__version__}, f"{run_id}/report")


def _differences(now, then, where):
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() - PROSE:
            yield from _differences(now.get(key, "<absent>"), then[key], f"{where}/{key}")
    elif where.endswith("gate.json/conditions"):
        # The gate may say more of what its verdict rests on, but never less.
        if [condition for condition in now if condition in then] != then:
            yield where, now, then
    elif fnmatchcase(where, "*gate.json/doubts/*"):
        # What is in doubt stays. The advice, in brackets after it, may be reworded.
        if now.partition(" (")[0] != then.partition(" (")[0]:
            yield where, now, then
    elif where == "compare.json/figures":
        # More figures may be compared, but each recorded one must still be.
        by_subject = {_SUBJECT(row): row for row in now}
        for index, old in enumerate(then):
            yield from _differences(by_subject.get(_SUBJECT(old)), old, f"{where}/{index}")
    elif isinstance(then, list) and isinstance(now, list):
        if len(now) != len(then):
            yield where, f"{len(now)} rows", f"{len(then)} rows"
            return
        for index, (new, old) in enumerate(zip(now, then, strict=True)):
            dimension = f":{old['dimension']}" if where.endswith("report/scores") else ""
            yield from _differences(new, old, f"{where}/{index}{dimension}")
    elif now != (pytest.approx(then, rel=1e-3) if isinstance(then, float) else then):
        yield where, now, then
