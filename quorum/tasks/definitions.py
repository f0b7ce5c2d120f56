"""Tasks and rubrics, by a shipped name or from a user's file."""

import os
from pathlib import Path
from typing import Any

from quorum.config.base import validated
from quorum.config.task import Rubric, Task
from quorum.errors import QuorumError, unknown
from quorum.resources import CONF, shipped
from quorum.tasks.documents import read_document


def load_task(name_or_path: str | Path) -> Task:
    """A task is named after its file unless it has a `name`."""
    path = _locate("task", str(name_or_path), Path())
    settings = {"name": path.stem} | _read_mapping(path)
    if isinstance(rubric := settings.get("rubric"), str):
        settings["rubric"] = load_rubric(rubric, path.parent)
    return validated(Task, settings, str(path))


def load_rubric(name_or_path: str | Path, folder: Path = Path()) -> Rubric:
    """A relative path starts from `folder`."""
    path = _locate("rubric", str(name_or_path), folder)
    return validated(Rubric, _read_mapping(path), str(path))


def _locate(group: str, value: str, folder: Path) -> Path:
    if value.lower() in shipped(group):
        return CONF / group / f"{value.lower()}.yaml"
    path = folder / os.path.expanduser(value)
    if path.suffix or "/" in value:
        return path
    raise unknown(group, value, shipped(group))


def _read_mapping(path: Path) -> dict[str, Any]:
    document = read_document(path)
    if not isinstance(document, dict):
        raise QuorumError(f"{path} must hold settings, one `key: value` a line.")
    return document
