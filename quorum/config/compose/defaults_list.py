"""Compose a file and those in its `defaults` list, with `hydra.compose`.

Hydra would read `no` as false and `007` as 7. So it gets each value quoted, as a number that stands
for it.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from quorum.config.compose.layers import PICKED_BY, SYNONYMS, Layer, key_name, merged
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped

GLOBAL = "_global_"
_ROOT = "_quorum_"
# Hydra's merge would keep a stop rule's or data set's settings after another is picked, and does
# not know that `languages` is `language`. Under these keys it lists each file's settings instead.
_UNMERGED = (*PICKED_BY, *SYNONYMS.values())
_HYDRAS_RESOLVERS = ("hydra", "now", "python_version")
_HYDRA_IN_USE = threading.Lock()


class ConfigFile(NamedTuple):
    # The key that its settings go under, if Hydra is not to infer it.
    package: str | None
    defaults: list[Any]
    layers: list[Layer]


Find = Callable[[str], ConfigFile | None]


def with_includes(name: str, find: Find, where: str) -> list[Layer]:
    """The settings of the named file and of all that it includes."""
    values: list[Any] = []
    try:
        with _HYDRA_IN_USE, _initialized(name, find, values):
            config = hydra.compose(_ROOT)
    except RecursionError:
        raise QuorumError(f"{where} includes itself. Check its `defaults`.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        cause = str(error).strip().splitlines()[0].replace(f"In '{name}': ", "").rstrip(".")
        raise QuorumError(f"{where}: {cause}. Check its `defaults`.") from None
    settings = _map_values(OmegaConf.to_container(config), values.__getitem__)
    layers = [settings]
    for group in (group for group in _UNMERGED if isinstance(settings.get(group), dict)):
        for key, value in settings.pop(group).items():
            layers += value if key.startswith("#") else [{group: {key: value}}]
    return layers


def _settings_of(file: ConfigFile, name: str) -> Layer:
    """As Hydra gets them: what it must not merge is a list of layers, under "#" and the name."""
    if (package := file.package or name.partition("/")[0]) in _UNMERGED:
        return {f"#{name}": [{package: layer} for layer in file.layers]}
    if package != GLOBAL:
        return reduce(merged, file.layers, Layer())
    settings: Layer = {}
    for layer in file.layers:
        for group, keys in grouped(layer, key_name).items():
            own = {key: layer[key] for key in keys}
            if group in _UNMERGED:
                settings.setdefault(group, {f"#{name}": []})[f"#{name}"].append(own)
            else:
                settings = merged(settings, own)
    return settings


def _map_values(node: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(node, dict):
        return {key: _map_values(member, change) for key, member in node.items()}
    return change(node)


@contextmanager
def _initialized(name: str, find: Find, values: list[Any]) -> Iterator[None]:
    """Hydra's state is global, and a notebook may be using it. Borrow it, and put it back."""
    shared, version, store = GlobalHydra.instance(), VersionBase.instance(), ConfigStore.instance()
    before = shared.hydra, version.version_base, store.repo
    added = [each for each in _HYDRAS_RESOLVERS if not OmegaConf.has_resolver(each)]
    try:
        shared.clear()
        Plugins.instance().register(_Source)
        _Source.find, _Source.values = find, values
        store.repo = {"hydra": store.repo["hydra"]}
        store.store(_ROOT, {"defaults": [name, "_self_"], "hydra": {"searchpath": ["quorum://"]}})
        hydra.initialize(None, job_name=JobRuntime().get("name"), version_base="1.3")
        yield
    finally:
        shared.hydra, version.version_base, store.repo = before
        for resolver in added:
            OmegaConf.clear_resolver(resolver)


class _Source(ConfigSource):
    """The plug-in through which Hydra reads `quorum://`."""

    find: ClassVar[Find]
    # What each number stands for.
    values: ClassVar[list[Any]]

    @staticmethod
    def scheme() -> str:
        return "quorum"

    def load_config(self, config_path: str) -> ConfigResult:
        file = _Source.find(config_path)
        assert file, "Hydra asks is_config first."
        settings = _map_values(_settings_of(file, config_path), self._quote)
        config = OmegaConf.create({"defaults": file.defaults, **settings})
        return ConfigResult("quorum", config_path, config, {"package": file.package})

    def _quote(self, value: Any) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def is_config(self, config_path: str) -> bool:
        return _Source.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return False

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: object) -> list[str]:
        return []
