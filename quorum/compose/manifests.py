"""Merge what the user wrote: the manifest, its task entries, presets, and then the overrides."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from quorum.compose.files import ConfigFiles
from quorum.compose.layers import PICKED_BY, SECTIONS, SYNONYMS, Layer, key_name, merged
from quorum.compose.overrides import Override
from quorum.compose.references import Interpolation, references, resolved
from quorum.config.base import as_list
from quorum.config.stop import StopConfig
from quorum.core.errors import QuorumError, unknown

QUICK_START = "quickstart"


def user_settings(overrides: Sequence[Override], files: ConfigFiles) -> list[Layer]:
    """One job's settings for each of its tasks, with references resolved and without defaults."""
    typed = reduce(merged, (_long_form(_nested(o.key, o.value), files) for o in overrides), Layer())
    if {"path", "source"} & typed.get("dataset", {}).keys():
        typed["dataset"].setdefault("name", "file")
    replaced = typed.keys() - {"experiment"}
    manifest = _group_file("experiment", typed.get("experiment"), files, replaced)
    typed = _over_its_files(typed, files, skip={"experiment"})
    if "anchor" in typed and "models" not in typed and manifest.get("models"):
        # With another anchor, or none, the manifest's own is still one of its models.
        manifest["models"] = [*as_list(manifest["models"]), *as_list(manifest.get("anchor"))]
    entries = [_over_its_files(entry, files, replaced) for entry in manifest.pop("tasks", [])]
    if chosen := typed.pop("tasks", None):
        entries = [
            merged(entry, _over_its_files(pick, files))
            for pick in chosen
            for entry in [e for e in entries if e["task"]["file"] == pick["task"]["file"]] or [{}]
        ]
    return [
        _with_references(reduce(_overlaid, (manifest, entry, typed)), files)
        for entry in entries or [{}]
    ]


def _overlaid(base: Layer, over: Layer) -> Layer:
    """`merged`, but picking another data set, rule or task drops what was set for the old one."""
    for group, key in PICKED_BY.items():
        old, new = (layer.get(group, {}).get(key) for layer in (base, over))
        if old is not None and new is not None and str(old) != str(new):
            base = {name: value for name, value in base.items() if name != group}
    return merged(base, over)


def _nested(key: str, value: Any) -> Layer:
    parts = key.split(".") if key else []
    # A name such as llama-3.3-70b holds dots, and no key starts with a digit.
    while len(parts) > 3 and parts[0] in SECTIONS and parts[2][:1].isdigit():
        parts[1:3] = [".".join(parts[1:3])]
    return reduce(lambda inner, part: {part: inner}, reversed(parts), value)


def _long_form(settings: Mapping[str, Any], files: ConfigFiles) -> Layer:
    """Check the top-level keys, and write out their short forms."""
    layer: Layer = {}
    for given, value in settings.items():
        if (key := key_name(given)) not in files.keys:
            raise unknown("key", given, files.keys)
        is_mapping = isinstance(value, Mapping)
        if key == "task" and (not is_mapping or "task" in value):
            key, value = "tasks", [_task_entry(entry, files) for entry in as_list(value)]
        elif key == "dataset" and isinstance(value, list):
            value = {"path": value}
        elif key in PICKED_BY and not is_mapping:
            value = {PICKED_BY[key]: value} if value is not None and str(value) else {}
        elif key in SECTIONS and not is_mapping:
            fix = f"{key}.LANGUAGE=2" if key == "weights" else f"{key}s=[NAME], or {key}.NAME.KEY=X"
            raise QuorumError(f"`{key}` holds settings by name. Did you mean {fix}?")
        if key in layer:
            raise QuorumError(f"`{key_name(key)}` is set twice, once as `{given}`. Keep one.")
        layer[key] = value
    return layer


def _task_entry(entry: Any, files: ConfigFiles) -> Layer:
    own = {key_name(k): v for k, v in entry.items()} if isinstance(entry, dict) else {"task": entry}
    task = own.pop("task", None)
    task = task if isinstance(task, dict) else {"file": task}
    task = {"file": task.get("name"), **task}
    if not isinstance(task["file"], str):
        raise QuorumError("Each entry of `tasks` must be a name, or have one under `task`.")
    return _long_form(own | {"task": task}, files)


def _over_its_files(
    layer: Layer, files: ConfigFiles, skip: Collection[str] = (), parents: tuple[object, ...] = ()
) -> Layer:
    """Put a layer over the files that it picks, such as its experiment and its preset."""
    groups = (group for group in files.global_groups if group in layer and group not in skip)
    picked = [_group_file(group, layer[group], files, skip, parents) for group in groups]
    return reduce(_overlaid, [*picked, layer])


def _group_file(
    group: str,
    name: Any,
    files: ConfigFiles,
    skip: Collection[str],
    parents: tuple[object, ...] = (),
) -> Layer:
    """The settings of `experiment=NAME` or the like. `parents` are the files that led to it."""
    name = resolved({group: name})[group]
    # The quick start only fills gaps, once it is known whether a file brings its own systems.
    if name is None or (group, name) == ("experiment", QUICK_START):
        return {}
    if not isinstance(name, str):
        raise QuorumError(f"`{group}` takes one name or path. Sweep several with --multirun.")
    config = f"{group}/{name}" if name in files.groups[group] else Path(name).expanduser()
    if isinstance(config, Path) and not (config.suffix or "/" in name):
        raise unknown(group, name, files.groups[group])
    if (identity := config.resolve() if isinstance(config, Path) else config) in parents:
        raise QuorumError(f"It extends itself. Check its `{group}`.")
    parts = files.read(config)
    try:
        layers = [_long_form(_nested(package, settings), files) for package, settings in parts]
        return _over_its_files(reduce(_overlaid, layers), files, skip, (*parents, identity))
    except QuorumError as error:
        raise QuorumError(f"{config}: {error}") from None


def _with_references(given: Layer, files: ConfigFiles) -> Layer:
    """Resolve references, which may also name a default or a key in a group's file."""
    if not (named := references(given)):
        return given
    task = given.get("task", {}).get("file") or files.defaults["task"]
    rule = given.get("stop", {}).get("rule") or files.defaults["stop"]
    known = files.defaults | {
        synonym: Interpolation(f"${{{key}}}") for synonym, key in SYNONYMS.items()
    }
    known["task"] = {"file": task, "name": Path(str(task)).stem}
    known["stop"] = StopConfig().model_dump(mode="json") | files.option("stop", str(rule))
    known["dataset"] = files.option("dataset", str(given.get("dataset", {}).get("name")))
    for group in ("judge", "model"):
        used = (n for n in files.groups[group] if any(r.startswith(f"{group}.{n}") for r in named))
        known |= {group: options} if (options := {n: files.option(group, n) for n in used}) else {}
    return resolved(given, merged(known, given))
