"""Turn the arguments of `quorum run` into one validated RunConfig per job and task."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import yaml

from quorum.compose.files import ConfigFiles
from quorum.compose.layers import Layer, map_text, merged
from quorum.compose.manifests import QUICK_START, user_settings
from quorum.compose.members import judges_named, model_name, models_named, refuse_stray_settings
from quorum.compose.overrides import AXES, Override, parse, swept
from quorum.compose.rivals import with_rivals
from quorum.config.base import as_list, validated
from quorum.config.dataset import DATASETS, DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.run import RunConfig, StratumStop
from quorum.config.stop import RECORDED
from quorum.config.task import Task
from quorum.config.task_files import load_task
from quorum.core.errors import QuorumError, unknown
from quorum.core.languages import EUROPEAN, find_direction, locale_in
from quorum.core.resources import known_name
from quorum.io.files import read_document
from quorum.stopping.registry import RULES, rule_of, stop_settings

_WHOLE_RUN = ("store", "run_id", "budget_usd", "executor", "tracker", "tracker_texts")
_DEFAULT_JUDGE = "chrf"


def compose(arguments: Sequence[str], settings: Mapping[str, Any] | None = None) -> list[RunConfig]:
    """`arguments` are as on the command line. The Python values in `settings` go over them."""
    sweep, config_dirs = parse(arguments, settings or {})
    files = ConfigFiles(config_dirs)
    tasks: dict[str, Task] = {}

    def composed(overrides: Sequence[Override]) -> list[RunConfig]:
        found = []
        for given in user_settings(overrides, files):
            if (key := repr(own := given.get("task", {}))) not in tasks:
                tasks[key] = _task(own, files)
            found.append(_job(given, tasks[key], swept(overrides), files))
        return found

    jobs = list(with_rivals(sweep, composed))
    files.refuse_unread_defaults()
    for key in _WHOLE_RUN:
        if len({getattr(job, key) for job in jobs}) > 1:
            raise QuorumError(f"A sweep is one run, with one {key}. Give {key} a single value.")
    known = {*files.groups["task"], *(task.name for task in tasks.values())}
    for name in {name for job in jobs for entry in job.stratum_stops for name in entry.tasks}:
        # One that is only nearly a known task is a typo. Others may be for another run.
        if (bare := name.partition("[")[0]) not in known and get_close_matches(bare, known, 1, 0.8):
            raise unknown("task in stop.strata:", bare, known)
    return jobs


def as_yaml(job: RunConfig) -> str:
    """Write all of a job's settings as a manifest that gives the same job."""
    dump = job.model_dump(mode="json", by_alias=True, exclude={"stop": {*RECORDED}})
    dump["task"]["file"] = dump["vary"] = None
    dump["stop"]["strata"] = [
        {"task": entry["tasks"], "language": entry["languages"], **entry["settings"]}
        for entry in dump.pop("stratum_stops")
    ]
    dump["model"], dump["models"] = dump["models"], dump.pop("model_names")
    dump["judge"], dump["judges"] = dump["judges"], dump.pop("judge_names")
    for judge in dump["judge"].values():
        del judge["lessons"]
        if model := judge.pop("engine_model"):
            dump["model"][model["name"]] = model
    # Left out, `anchor` is the quick start's.
    if dump.pop("default_anchors") == (anchors := dump.pop("anchors")) or anchors:
        dump["anchor"] = anchors
    title = f"# {variant}\n" if (variant := dump.pop("variant")) else ""
    escaped = map_text(dump, lambda text: text.replace("${", "\\${"))
    return title + yaml.safe_dump(escaped, sort_keys=False, allow_unicode=True, width=100)


def _job(given: Layer, task: Task, sweeps: Mapping[str, str], files: ConfigFiles) -> RunConfig:
    """`given` is what the user set, and `sweeps` this job's value of each swept key."""
    settings = merged(files.defaults, given)
    plain = {key: settings[key] for key in RunConfig.model_fields if key in settings}
    is_named = settings["judges"] is not None
    names = _names("judges", settings["judges"]) if is_named else [_DEFAULT_JUDGE]
    judges = judges_named(names, settings, files)
    vary = _names("vary", settings["vary"])
    composed: Layer = {
        "variant": ",".join(f"{k}={text}" for k, text in sweeps.items() if k not in {*AXES, *vary}),
        "vary": vary,
        "task": task,
        "dataset": _dataset(given.get("dataset", {}), task, files),
        "language": _languages(settings["language"]),
        "slices": None if settings["slices"] is None else _names("slices", settings["slices"]),
        "weights": {str(find_direction(name)): w for name, w in settings["weights"].items()},
        "judges": judges,
        "judge_names": list(judges) if is_named else None,
        **_stops(given.get("stop", {}), files),
        **_models(settings, "anchor" in given, judges, files),
    }
    if rule_of(composed["stop"]).finds_best and "stages" not in given:
        # Scores of every model would cost more than finding the best one does.
        composed["stages"] = ["generate", "pairwise"]
    return validated(RunConfig, plain | composed, "")


def _names(key: str, value: Any) -> list[str]:
    names = as_list(value)
    if not all(isinstance(name, str | int | float) and name != "" for name in names):
        raise QuorumError(f"`{key}` takes a name or a list of names, as in {key}=[one,two].")
    return list(dict.fromkeys(map(str, names)))


def _languages(value: Any) -> list[str] | None:
    names = [name.lower() if name.lower() == "all" else name for name in _names("language", value)]
    if value is None or names == ["all"]:
        return None
    if not names:
        raise QuorumError("`language` is empty. Name one, as in language=german, or language=all.")
    default = [language.name for language in EUROPEAN]
    named = (default if name == "all" else [_language(name)] for name in names)
    return list(dict.fromkeys(name for some in named for name in some))


def _language(text: str) -> str:
    """A direction by its name, or as it was typed if that has a locale."""
    direction = find_direction(text)
    return text if locale_in(text, direction.target) else str(direction)


def _task(section: Layer, files: ConfigFiles) -> Task:
    own = dict(section)
    name = own["name"] if str(own.get("name")) in files.groups["task"] else files.defaults["task"]
    return load_task(own.pop("file", name), own, files.folders)


def _dataset(section: Layer, task: Task, files: ConfigFiles) -> DatasetConfig:
    own, known = dict(section), files.groups["dataset"]
    name = own.pop("name", _implied_dataset(own) or task.dataset)
    if not isinstance(name, str | int | float):
        raise QuorumError(f"`dataset` takes a name or a path, not a {type(name).__name__}.")
    name = known_name(str(name), known)
    if name not in known and name not in DATASETS:
        if not (os.path.exists(name) or os.path.splitext(name)[1]):
            raise unknown("data set", name, [*known, *DATASETS])
        name, own = "file", {"path": name} | own
    settings = merged(files.option("dataset", name), own)
    # A user's own file of the group may leave its kind implied.
    kind = name if name in DATASETS else _implied_dataset(settings)
    return validated(DatasetConfig, {"name": kind} | settings, "dataset")


def _implied_dataset(own: Layer) -> str | None:
    return "file" if own.get("path") or own.get("source") else "hub" if own.get("id") else None


def _models(
    settings: Layer, anchor_given: bool, judges: Mapping[str, JudgeConfig], files: ConfigFiles
) -> Layer:
    anchors = _names("anchor", settings["anchor"])
    named = settings["models"] is not None
    quick_start = files.option("experiment", QUICK_START)
    default_anchors = anchors if anchor_given else as_list(quick_start["anchor"])
    defaults = [*quick_start["models"], *as_list(quick_start["anchor"])]
    typed = _names("models", settings["models"]) if named else defaults
    section = settings.get("model", {})
    judging = [judge.model for judge in judges.values() if judge.engine_model]
    refuse_stray_settings(section, list(map(model_name, (*typed, *anchors, *judging))), files)
    return {
        "models": models_named([*typed, *anchors], section, files),
        "model_names": [model_name(name) for name in typed] if named else None,
        "anchors": [model_name(name) for name in anchors],
        "default_anchors": [model_name(name) for name in default_anchors],
    }


def _stops(section: Layer, files: ConfigFiles) -> Layer:
    """The stop rule, and the settings per stratum that a manifest or `quorum tune` lists."""
    own = _with_rule(section | {"rule": section.get("rule") or files.defaults["stop"]}, files)
    where, strata = "stop.strata", own.pop("strata", None) or []
    stop = stop_settings(own)
    if isinstance(strata, str):
        where, document = strata, read_document(strata)
        strata = (
            document.get("strata", document) if isinstance(document, dict) else document
        ) or []
    if not isinstance(strata, list) or not all(isinstance(entry, Mapping) for entry in strata):
        raise QuorumError(f"{where} must list strata, such as `- {{language: german, cap: 300}}`.")
    stratum_stops = []
    for entry in map(dict, strata):
        tasks, names = (tuple(map(str, as_list(entry.pop(k, None)))) for k in ("task", "language"))
        settings = _with_rule(entry, files)
        stop_settings(stop.model_dump() | settings, where)
        languages = () if "all" in names else tuple(str(find_direction(name)) for name in names)
        stratum_stops.append(StratumStop(tasks=tasks, languages=languages, settings=settings))
    return {"stop": stop, "stratum_stops": stratum_stops}


def _with_rule(own: Layer, files: ConfigFiles) -> Layer:
    """Naming a rule brings that rule's defaults."""
    if recorded := own.keys() & RECORDED:
        raise QuorumError(f"stop.{min(recorded)} is Quorum's own record. Leave it out.")
    if "rule" not in own:
        return own
    known = files.groups["stop"]
    name = known_name(str(own["rule"]), known)
    if name not in known and (name := known_name(name, RULES)) not in RULES:
        raise unknown("stop rule", name, {*known, *RULES})
    file = files.option("stop", name)
    rule = str(file.get("rule", files.defaults["stop"] if name in known else name))
    return files.option("stop", rule) | file | own | {"rule": rule}
