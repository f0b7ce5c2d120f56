"""Load tasks and rubrics, by the name of a config file or from a path."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from quorum.config.base import validated
from quorum.config.task import Rubric, Task
from quorum.core.errors import unknown
from quorum.core.resources import CONF, config_groups, known_name
from quorum.io.files import read_settings


def load_task(
    name_or_path: str | Path | None,
    overrides: Mapping[str, Any] | None = None,
    config_dirs: Sequence[Path] = (CONF,),
) -> Task:
    """Load a task's file, if any, and apply the `task.*` overrides. Its name is the file's."""
    settings: dict[str, Any] = {}
    if path := name_or_path and _locate("task", str(name_or_path), Path(), config_dirs):
        settings = {"name": path.stem} | read_settings(path)
        if isinstance(rubric := settings.get("rubric"), str):
            settings["rubric"] = load_rubric(rubric, path.parent, config_dirs)
        settings = dict(validated(Task, settings, str(path)))
        settings["checks"] = [check.beside(path.parent) for check in settings["checks"]]
    for key, value in (overrides or {}).items():
        if key == "rubric":
            value = _changed_rubric(settings.get(key), value, config_dirs)
        elif key == "sampling" and isinstance(value, Mapping):
            value = {**dict(settings.get(key, {})), **value}
        settings[key] = value
    return validated(Task, settings, "task")


def load_rubric(
    name_or_path: str | Path, folder: Path = Path(), config_dirs: Sequence[Path] = (CONF,)
) -> Rubric:
    """Load a rubric. A relative path starts from `folder`."""
    path = _locate("rubric", str(name_or_path), folder, config_dirs)
    return validated(Rubric, read_settings(path), str(path))


def _changed_rubric(rubric: Rubric | None, given: Any, config_dirs: Sequence[Path]) -> Any:
    """A name, path or bare dimensions replace a rubric, and its own keys edit it."""
    if not isinstance(given, str | dict):
        return given
    own = {"file": given} if isinstance(given, str) else dict(given)
    if "file" in own:
        rubric = load_rubric(own.pop("file"), Path(), config_dirs)
    if rubric is None or not own.keys() <= Rubric.model_fields.keys():
        return own
    kept, other = ("criteria", "dimensions") if rubric.is_graded else ("dimensions", "criteria")
    if other in own:
        # Its instructions were written for what it no longer has.
        return own
    stored = rubric.model_dump()
    if isinstance(added := own.get(kept), dict):
        own[kept] = {
            name: old | new if isinstance(new, dict) and isinstance(old, dict) else new
            for name, new in (stored[kept] | added).items()
            for old in [stored[kept].get(name)]
            if new is not None
        }
    return stored | own


def _locate(group: str, value: str, folder: Path, config_dirs: Sequence[Path]) -> Path:
    known = config_groups(config_dirs, group)[group]
    if (name := known_name(value, known)) in known:
        return known[name]
    path = folder / os.path.expanduser(value)
    if path.suffix or "/" in value:
        return path
    raise unknown(group, value, known)
