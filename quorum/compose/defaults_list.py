"""Ask Hydra which files a `defaults` list names, in which order, and under which keys.

Hydra sees the lists and never the settings, because it would read `no` as false and `007` as 7.
Nor does it merge them: `hydra.compose` would keep a stop rule's settings after another rule is
picked, and does not know that `languages` is `language`. manifests.py merges them in Hydra's order.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from quorum.compose.layers import Layer
from quorum.core.errors import QuorumError

_ROOT = "_quorum_"
_HYDRAS_RESOLVERS = ("hydra", "now", "python_version")
_HYDRA_IN_USE = threading.Lock()


class ConfigFile(NamedTuple):
    # The key that its settings go under, if Hydra is not to infer it.
    package: str | None
    defaults: list[Any]
    layers: list[Layer]


Find = Callable[[str], ConfigFile | None]


def with_includes(name: str, find: Find, where: str) -> list[tuple[str, Layer]]:
    """The settings of a file and of all that it includes, in order, each with its package."""
    try:
        with _HYDRA_IN_USE, _config_loader(name, find) as loader:
            entries = loader.compute_defaults_list(_ROOT, [], RunMode.RUN).defaults
    except RecursionError:
        raise QuorumError(f"{where} includes itself. Check its `defaults`.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        cause = str(error).strip().splitlines()[0].replace(f"In '{name}': ", "").rstrip(".")
        raise QuorumError(f"{where}: {cause}. Check its `defaults`.") from None
    files = ((entry.package, find(entry.config_path)) for entry in entries)
    return [(package, layer) for package, file in files if file for layer in file.layers]


@contextmanager
def _config_loader(name: str, find: Find) -> Iterator[ConfigLoader]:
    """Hydra's state is global, and a notebook may be using it. Borrow it, and put it back."""
    shared, version, store = GlobalHydra.instance(), VersionBase.instance(), ConfigStore.instance()
    before = shared.hydra, version.version_base, store.repo
    added = [each for each in _HYDRAS_RESOLVERS if not OmegaConf.has_resolver(each)]
    try:
        shared.clear()
        Plugins.instance().register(_Source)
        _Source.find = find
        store.repo = {"hydra": store.repo["hydra"]}
        store.store(_ROOT, {"defaults": [name, "_self_"], "hydra": {"searchpath": ["quorum://"]}})
        hydra.initialize(None, job_name=JobRuntime().get("name"), version_base="1.3")
        yield shared.config_loader()
    finally:
        shared.hydra, version.version_base, store.repo = before
        for resolver in added:
            OmegaConf.clear_resolver(resolver)


class _Source(ConfigSource):
    """The plug-in through which Hydra reads `quorum://`."""

    find: ClassVar[Find]

    @staticmethod
    def scheme() -> str:
        return "quorum"

    def load_config(self, config_path: str) -> ConfigResult:
        file = _Source.find(config_path)
        assert file, "Hydra asks is_config first."
        config = OmegaConf.create({"defaults": file.defaults})
        return ConfigResult("quorum", config_path, config, {"package": file.package})

    def is_config(self, config_path: str) -> bool:
        return _Source.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return False

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: object) -> list[str]:
        return []
