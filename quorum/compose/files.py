"""Find and read config files: those in conf/ and `--config-dir`, and manifests."""

import re
from collections.abc import Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

from quorum.compose.defaults_list import ConfigFile, with_includes
from quorum.compose.layers import PICKED_BY, SECTIONS, Layer, key_name, merged
from quorum.compose.overrides import warn_of_hydra_setting
from quorum.compose.references import Interpolation, beside, resolved
from quorum.config.base import as_list
from quorum.core.errors import QuorumError
from quorum.core.resources import CONF, config_groups
from quorum.io.files import read_settings, read_text

# A file of one of these groups describes one thing. Any other group's holds top-level keys.
_PARTS = {*PICKED_BY, *SECTIONS, "rubric"}
_PATH_KEYS = {
    *("path", "source", "reference", "outputs", "dataset", "strata", "adapter", "shots"),
    *("experiment", "task", "file", "rubric", "models", "anchor"),
}
_GROUP_OF = {"models": "model", "anchor": "model", "file": "task"}
_DEFAULTS = CONF / "config.yaml"
_MANIFEST = "_manifest_"
_GLOBAL = "_global_"
_PACKAGE_HEADER = re.compile(r"(?:\s*#.*\n)*?\s*#\s*@package +(\S+)")


class ConfigFiles:
    """The files on the search path. Each is read once, since a sweep's jobs share them."""

    def __init__(self, config_dirs: Sequence[str] = ()) -> None:
        self.folders = (*(Path(folder).expanduser() for folder in config_dirs), CONF)
        for folder in self.folders:
            if not folder.is_dir():
                raise QuorumError(f"The config folder {folder} does not exist. Check the path.")
        self.groups = config_groups(self.folders)
        # Such as `experiment`: the groups whose files hold top-level keys.
        self.global_groups = sorted(self.groups.keys() - _PARTS, key=lambda g: g != "experiment")
        self.keys = {*read_settings(_DEFAULTS), *PICKED_BY, *SECTIONS, *self.global_groups}
        self.keys.discard("defaults")
        self._opened: set[Path] = set()
        self.read, self._flat = cache(self._read), cache(self._merged)
        self.defaults = self._flat(_DEFAULTS)

    def option(self, group: str, name: str) -> Layer:
        """The settings in a group's file, or none if it has no such file."""
        return self._flat(f"{group}/{name}") if name in self.groups[group] else {}

    def refuse_unread_defaults(self) -> None:
        """Hydra's users expect a folder's config.yaml to be read, as with a `budget_usd` in it."""
        for path in (folder / _DEFAULTS.name for folder in self.folders[:-1]):
            if path.is_file() and path.resolve() not in self._opened:
                usual = read_settings(_DEFAULTS)
                own = read_settings(path).items()
                if any(key_name(key) in self.keys and usual.get(key) != v for key, v in own):
                    raise QuorumError(
                        f"{path} has no effect. Name it as experiment={path}, or remove it."
                    )

    def _merged(self, config: str | Path) -> Layer:
        """A judge's file, say, includes files that describe the same judge, in any package."""
        return resolved(reduce(merged, (layer for _, layer in self.read(config)), Layer()))

    def _read(self, config: str | Path) -> list[tuple[str, Layer]]:
        """A file, or "group/name", and all that it includes: (package, settings)."""
        name = _MANIFEST if isinstance(config, Path) else config
        folders = (config.parent, *self.folders) if isinstance(config, Path) else self.folders

        @cache
        def find(wanted: str) -> ConfigFile | None:
            if wanted == _MANIFEST:
                return self._load(wanted, Path(config))
            paths = (f / f"{wanted}{end}" for f in folders for end in (".yaml", ".yml", ""))
            path = next(filter(Path.is_file, paths), None)
            if path is None or wanted.startswith("hydra/"):
                return None
            # Naming conf/config.yaml adds nothing, as it is always underneath.
            return ConfigFile(None, [], []) if path == _DEFAULTS else self._load(wanted, path)

        # Starting Hydra takes longer than all the rest, and most files include nothing.
        file = find(name)
        if file and file.defaults == ["_self_"] and file.package in (None, _GLOBAL):
            return [("", layer) for layer in file.layers]
        return with_includes(name, find, str(config))

    def _load(self, name: str, path: Path) -> ConfigFile:
        settings = read_settings(path)
        self._opened.add(path.resolve())
        if settings.pop("hydra", None):
            warn_of_hydra_setting(f"{path}: hydra")
        picks, defaults = self._split_defaults(as_list(settings.pop("defaults", None)), path)
        header = _PACKAGE_HEADER.match(read_text(path))
        implied = None if name.partition("/")[0] in _PARTS else _GLOBAL
        folder = None if path.is_relative_to(CONF) else path.parent
        layers = [self._located(folder, layer) for layer in (picks, settings)]
        return ConfigFile(header[1] if header else implied, defaults, layers)

    def _split_defaults(self, entries: Sequence[Any], path: Path) -> tuple[Layer, list[Any]]:
        """`- override /stop: decide` is the setting `stop: decide`. Hydra gets the rest."""
        picks, others = {}, []
        for entry in entries:
            for key, value in entry.items() if isinstance(entry, dict) else [(entry, ...)]:
                group = str(key).removeprefix("override ").lstrip("/")
                if group.startswith("hydra/"):
                    warn_of_hydra_setting(f"{path}: {group}")
                elif value is ...:
                    others.append(key)
                elif key_name(group) in self.keys:
                    picks[group] = value
                else:
                    others.append({key: value})
        return picks, others if "_self_" in others else [*others, "_self_"]

    def _located(self, folder: Path | None, value: Any, key: str = "") -> Any:
        """Start paths from the file's folder, and mark the references to resolve later."""
        if isinstance(value, dict):
            # Under these keys, `source` is a column's name or a text.
            folder = None if key in ("columns", "shots") else folder
            return {
                name: self._located(folder, member, key if key == "outputs" else key_name(name))
                for name, member in value.items()
            }
        if isinstance(value, list):
            return [self._located(folder, member, key) for member in value]
        is_name = value in self.groups.get(_GROUP_OF.get(key, key), ())
        folder = folder if key in _PATH_KEYS and not is_name else None
        if isinstance(value, str) and "${" in value:
            value = Interpolation(value)
            value.folder = folder
            return value
        return beside(folder, value)
