"""Resolve `${...}` references with OmegaConf, once overrides are applied."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from quorum.compose.layers import PICKED_BY, map_text
from quorum.core.errors import QuorumError

_REFERENCE = re.compile(r"(\\*)\$\{(oc\.env:|[\w.\[\]-]+\})?")

# Unlike oc.env, this takes an empty variable for an unset one, which is how CI passes those.
OmegaConf.register_new_resolver(
    "env_or", lambda name, default: os.getenv(name) or default, replace=True
)


class Interpolation(str):
    """Text from a config file, in which every `${...}` must resolve."""

    # Set where the text is a path, which may start from the file's folder.
    folder: Path | None = None


def beside(folder: Path | None, path: Any) -> Any:
    """Start a path or pattern from `folder`, if that has such a file."""
    if isinstance(path, list):
        return [beside(folder, member) for member in path]
    if folder is None or not isinstance(path, str):
        return path
    exists = os.path.exists(folder / path) or glob.glob(path, root_dir=folder)
    return str(folder / path) if exists else path


def references(settings: Any) -> set[str]:
    """What follows each `${` in nested settings."""
    found: set[str] = set()
    map_text(settings, lambda text: found.update(text.split("${")[1:]))
    return found


def resolved(settings: dict[str, Any], context: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Fill in references from `context`, which holds `settings` and their defaults.

    In an override, only `${oc.env:...}` and existing keys resolve. Any other `${` is text.
    """
    if not (open_settings := {key: value for key, value in settings.items() if references(value)}):
        return settings
    # OmegaConf is slow for a sweep, so it gets only the keys that make or are named by a reference.
    named = " ".join(references(open_settings))
    root = {k: v for k, v in (context or settings).items() if k in open_settings or k in named}

    def escaped(text: str) -> str:
        def one(found: re.Match[str]) -> str:
            slashes, name = found[1], found[2] or ""
            if name[:-1] in PICKED_BY and not slashes:
                key = f"{name[:-1]}.{PICKED_BY[name[:-1]]}"
                name = f"{key}}}" if _exists(key, root) else name
            if isinstance(text, Interpolation) or name == "oc.env:" or _exists(name[:-1], root):
                return f"{slashes}${{{name}"
            return f"{slashes * 2}\\${{{name}"

        return _REFERENCE.sub(one, str(text))

    try:
        config = OmegaConf.create(map_text(root, escaped), flags={"allow_objects": True})
        return settings | _placed(open_settings, OmegaConf.to_container(config, resolve=True))
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise QuorumError(f"{error.full_key}: {cause}. Write \\${{ for a literal ${{.") from None


def _exists(key: str, node: Any) -> bool:
    for part in re.split(r"[.\[]", key.replace("]", "")):
        node = {str(i): member for i, member in enumerate(node)} if isinstance(node, list) else node
        if not isinstance(node, Mapping) or part not in node:
            return False
        node = node[part]
    return True


def _placed(written: Any, value: Any) -> Any:
    """The resolved `value` of what was `written`, with paths starting from their files' folders."""
    if isinstance(written, Mapping):
        return {key: _placed(member, value[key]) for key, member in written.items()}
    if isinstance(written, list):
        return list(map(_placed, written, value))
    return beside(written.folder, value) if isinstance(written, Interpolation) else value
