"""Compose the models and judges that a job names: a file, with the user's settings over it."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any

from quorum.compose.files import ConfigFiles
from quorum.compose.layers import Layer, key_name, merged
from quorum.compose.manifests import user_settings
from quorum.compose.overrides import parse
from quorum.compose.references import beside
from quorum.config.base import validated
from quorum.config.judge import PANEL, PEOPLE, JudgeConfig
from quorum.config.model import ModelConfig
from quorum.config.shots import read_shots
from quorum.core.errors import QuorumError, suggestion, unknown
from quorum.core.registry import Registry
from quorum.core.resources import known_name
from quorum.io.files import file_kind, read_settings

log = logging.getLogger(__name__)

# Other packages' evaluators and providers are judges by their own names, and need no file.
_PLUG_INS = [
    Registry[object]("judge", f"quorum.{kind}", {}) for kind in ("evaluators", "providers")
]
_PATH_KEYS = ("path", "adapter", "shots")
# The fields that Quorum fills in, and what a user may have meant to set.
_RECORDED = {
    "origin": "revision",
    "scope": "revision",
    "lessons": "examples",
    "engine_model": "model.NAME.KEY",
}
_API_SETTINGS = ("base_url", "api_key_env", "effort", "region", "project", "base_model")


def _own(section: str, name: str, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    own = settings.get(name, {})
    if not isinstance(own, Mapping):
        raise QuorumError(f"{section}.{name} holds settings. Write {section}.{name}.KEY=VALUE.")
    return own


def judges_named(
    names: Iterable[str], settings: Layer, files: ConfigFiles
) -> dict[str, JudgeConfig]:
    """A judge that is set up but not named is validated too, so that a typo is not passed over."""
    section = settings.get("judge", {})
    names = [n if n in section else known_name(n, files.groups["judge"]) for n in names]
    every = {name: _judge(name, settings, files) for name in (*names, *section)}
    return {name: every[name] for name in names}


def _judge(name: str, settings: Layer, files: ConfigFiles) -> JudgeConfig:
    """The user's settings go over the judge's file, and that over its provider's."""
    section = settings.get("judge", {})
    own, file = _own("judge", name, section), files.option("judge", name)
    if used_for := {PANEL: "all judges together", PEOPLE: "people's votes"}.get(name):
        raise QuorumError(f"Reports use {name!r} for {used_for}. Choose another name.")
    if "provider" not in own and not file and not any(name in names for names in _PLUG_INS):
        choices = chain(files.groups["judge"], section.keys() - {name}, *_PLUG_INS)
        raise QuorumError(
            f"Unknown judge {name!r}. {suggestion(name, choices)} "
            f"A judge of your own needs judge.{name}.provider."
        )
    # The registries lie above this layer, so the pipeline checks that the provider exists.
    provider = str(own.get("provider", file.get("provider", name)))
    layers = (
        {"provider": provider, "model": provider, **_shared(settings, files)},
        files.option("judge", provider),
        file if file.get("provider", name) == provider else {},
        {"name": name, **own},
    )
    where = f"judge.{name}"
    judge = validated(JudgeConfig, _without_records(reduce(merged, layers), where), where)
    return _with_model(judge, settings, files) if provider == "engine" else judge


def _without_records(settings: Layer, where: str) -> Layer:
    for key, instead in _RECORDED.items():
        if settings.get(key):
            raise QuorumError(f"{where}: `{key}` is Quorum's own record. Set `{instead}` instead.")
    return settings


def _with_model(judge: JudgeConfig, settings: Layer, files: ConfigFiles) -> JudgeConfig:
    """A judge on an engine names its model as `models` would."""
    where = f"judge.{judge.name}"
    if key := next((key for key in _API_SETTINGS if getattr(judge, key)), None):
        raise QuorumError(f"{where}.{key} has no meaning under provider=engine. Leave it out.")
    model = next(iter(models_named([judge.model], settings.get("model", {}), files).values()), None)
    if model is None:
        raise QuorumError(
            f"{where}.model: unknown model {judge.model!r}. "
            f"{suggestion(judge.model, files.groups['model'])} "
            "A hub id, a checkpoint folder or a model's YAML file works too."
        )
    if model.endpoint:
        raise QuorumError(
            f"{judge.model} is served already. Set {where}.provider={model.endpoint.provider}, "
            "with the endpoint's model and base_url."
        )
    model = model.model_copy(update={"revision": judge.revision or model.revision})
    known = {"engine_model": model.model_dump(mode="json"), "family": judge.family or model.family}
    return judge.model_copy(update=known)


def _shared(settings: Layer, files: ConfigFiles) -> Layer:
    """The top-level keys that judges have too, such as `pack`. They are every judge's defaults."""
    # The top-level `weights` are the languages', and a judge's are MQM's.
    shared = (files.defaults.keys() & JudgeConfig.model_fields.keys()) - {"weights"}
    return {key: settings[key] for key in shared}


def load_judge(name: str, overrides: Sequence[str] = ()) -> JudgeConfig:
    """Compose one judge by itself, with overrides such as `judge.NAME.model=...`."""
    (job, *_), config_dirs = parse(overrides, {})
    files = ConfigFiles(config_dirs)
    settings = merged(files.defaults, user_settings(job, files)[0])
    [(name, judge)] = judges_named([name], settings, files).items()
    used = {*_shared(settings, files), *files.global_groups, "judge"}
    for key, _, _ in job:
        top, _, rest = key.partition(".")
        if top == "model" and judge.engine_model:
            continue
        if key_name(top) not in used or (rest and not f"{rest}.".startswith(f"{name}.")):
            log.warning("%s has no effect: only the settings of the judge %s apply.", key, name)
    return judge


def _is_model_file(typed: str) -> bool:
    return file_kind(typed) in (".yaml", ".yml")


def model_name(typed: str) -> str:
    """The model's name in reports: its file's name, or else what the user typed."""
    return Path(typed).stem if _is_model_file(typed) else typed


def models_named(
    names: Iterable[str], settings: Mapping[str, Any], files: ConfigFiles
) -> dict[str, ModelConfig]:
    """`settings` is the `model` section. Names that are no model are left out."""
    found: dict[str, ModelConfig] = {}
    for typed in dict.fromkeys(names):
        name = model_name(typed)
        base = _model_file(typed, name in settings, files)
        if base is None:
            continue
        if name in found:
            raise QuorumError(f"Two models are called {name!r}. Rename the file of one.")
        everything = merged(base, _own("model", name, settings)) | {"name": name}
        if isinstance(everything.get("shots"), str):
            everything["shots"] = read_shots(everything["shots"])
        where = typed if _is_model_file(typed) else f"model.{name}"
        found[name] = validated(ModelConfig, _without_records(everything, where), where)
    return found


def refuse_stray_settings(
    settings: Mapping[str, Any], names: Iterable[str], files: ConfigFiles
) -> None:
    """Settings for a model that is not in the job must at least be for a model."""
    for name in settings.keys() - set(names):
        if name not in files.groups["model"] and not {"path", "endpoint"} & {
            *_own("model", name, settings)
        }:
            raise unknown("model", name, [*files.groups["model"], *names])
        models_named([name], settings, files)


def _model_file(typed: str, has_settings: bool, files: ConfigFiles) -> Mapping[str, Any] | None:
    if typed in files.groups["model"]:
        return files.option("model", typed)
    if _is_model_file(typed):
        document = read_settings(typed)
        paths = document.keys() & _PATH_KEYS
        return document | {key: beside(Path(typed).parent, document[key]) for key in paths}
    if "/" in typed or os.path.isdir(typed):
        return {"path": typed}
    return {} if has_settings else None
