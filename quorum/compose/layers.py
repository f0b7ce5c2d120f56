"""A layer is the settings from one source, such as a file. Later layers go over earlier ones."""

from collections.abc import Callable, Mapping
from typing import Any

Layer = dict[str, Any]

SYNONYMS = {"languages": "language", "tasks": "task", "anchors": "anchor"}
# `dataset=flores` picks a file of the group, and is short for `dataset.name=flores`.
PICKED_BY = {"dataset": "name", "stop": "rule", "task": "file"}
# These hold settings by name, as in `judge.openai.rpm`.
SECTIONS = ("judge", "model", "weights")


def key_name(given: str) -> str:
    """The usual spelling of a top-level key."""
    return SYNONYMS.get(given.lower(), given.lower())


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Layer:
    """Mappings merge at every depth; any other value replaces what was there."""
    result = dict(base)
    for key, value in over.items():
        old = result.get(key)
        # `task.rubric=mine.yaml task.rubric.instructions=...` changes that file's rubric.
        old = {"file": old} if key == "rubric" and isinstance(old, str) else old
        both = isinstance(value, Mapping) and isinstance(old, Mapping)
        result[key] = merged(old or {}, value) if both else value
    return result


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply `change` to every string in nested settings."""
    if isinstance(value, Mapping):
        return {key: map_text(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [map_text(member, change) for member in value]
    return change(value) if isinstance(value, str) else value
