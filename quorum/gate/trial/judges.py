"""The judges of a trial, from the command's settings and back to a run's."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from quorum.compose import as_overrides, load_judge
from quorum.config.judge import JudgeConfig
from quorum.config.plan import Plan
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.languages import spellings
from quorum.evaluators.registry import evaluator_for, resolved
from quorum.gate.trial.trial import Trial, TriedJudge
from quorum.identity import identified_judge, new_scope

_NO_SETTINGS = {"name", "origin", "scope", "checksum", "engine_model", "lessons", "languages"}
_NAMES = {"judges", "provider", "model", "protocol", "languages", "base_url", "effort", "reasons"}
_TOP_KEYS = {"judge", "protocol", "reasons", "pack", "experiment", "--config-dir"}


def judges_to_try(plan: Plan, names: Sequence[str], overrides: Sequence[str]) -> list[JudgeConfig]:
    """A judge of the run starts from its settings there, unless it is given another provider."""
    keys = {given: given.lstrip("+~").partition("=")[0] for given in overrides}
    for key in keys.values():
        if key not in _TOP_KEYS and not any(_is_of(name, key) for name in names):
            raise QuorumError(f"--set {key} is for no judge of the trial. Name one with --judge.")
    known = {name: judge for stratum in plan.strata for name, judge in stratum.judges.items()}
    judges = []
    for name in dict.fromkeys(names):
        own = [x for x, key in keys.items() if _is_of(name, key) or not key.startswith("judge.")]
        typed = {keys[given].removeprefix(f"judge.{name}.") for given in own}
        kept = _settings_of(known[name]) if name in known and "provider" not in typed else {}
        kept = {key: value for key, value in kept.items() if key not in typed}
        before = as_overrides({"judge": {name: kept}}) if kept else []
        judges.append(_checked(load_judge(name, [*before, *own])))
    return judges


def _is_of(name: str, key: str) -> bool:
    return f"{key}.".startswith(f"judge.{name}.")


def _checked(judge: JudgeConfig) -> JudgeConfig:
    if judge.engine_model:
        raise QuorumError(
            f"A trial starts no engine. Serve {judge.model}, and try it with provider=local."
        )
    if judge != judge.plain and not evaluator_for(judge).traits.needs_provider:
        raise QuorumError(f"{judge.name} is no LLM, so it reads no guidance or examples.")
    return identified_judge(resolved(judge), new_scope())


def _settings_of(judge: JudgeConfig) -> dict[str, Any]:
    """Those that its provider and model do not imply."""
    named = {"provider": judge.provider, "model": judge.model}
    bare = load_judge(judge.name, as_overrides({"judge": {judge.name: named}})).model_dump()
    given = judge.model_dump(exclude=_NO_SETTINGS).items()
    return named | {key: value for key, value in given if value != bare[key]}


def settings_to_use(trials: Sequence[Trial]) -> Iterator[str]:
    """To be printed as they are, since a line break in `guidance` is part of the judge."""
    for task, own in grouped(trials, lambda trial: trial.stratum.task).items():
        chosen = [
            e for t in own for e in t.entries if t.choice and e.entrant is t.choice.recommended
        ]
        # One name cannot stand for a judge with and without guidance, so that takes two runs.
        variants = {(entry.judge.name, bool(entry.without)) for entry in chosen}
        clashes = len(variants) > len({name for name, _ in variants})
        runs = grouped(chosen, lambda entry: bool(entry.without))
        for run in runs.values() if clashes else filter(None, [chosen]):
            yield f"\nSettings for a new run of {task}:\n{shlex.join(_overrides(run, own))}"


def _overrides(chosen: Sequence[TriedJudge], trials: Sequence[Trial]) -> Iterator[str]:
    """For `quorum run`. A judge that was not chosen everywhere gets its languages."""
    settings = {}
    for name, own in grouped(chosen, lambda entry: entry.judge.name).items():
        settings[name] = _settings_of(own[0].judge)
        if len(own) < len(trials):
            settings[name]["languages"] = [_exactly(e.stratum.language, trials) for e in own]
    return map(_unquoted, as_overrides({"judges": list(settings), "judge": settings}))


def _exactly(language: str, trials: Sequence[Trial]) -> str:
    """A target language alone would also mean the other directions into it."""
    is_target = sum(spellings(trial.stratum.language)[1] == language for trial in trials) > 1
    return spellings(language)[0] if is_target else language


def _unquoted(override: str) -> str:
    """Names and addresses read the same without their quotes."""
    is_names = override.partition("=")[0].rpartition(".")[2] in _NAMES
    return (
        re.sub(r"'(?!(?:null|true|false)')([a-z][\w./:-]*)'", r"\1", override)
        if is_names
        else override
    )
