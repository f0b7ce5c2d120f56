"""`vary=KEY`: a sweep's jobs that differ only in that key become one, with a model per value."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from quorum.compose.overrides import Override, swept
from quorum.config.model import ModelConfig
from quorum.config.run import RunConfig
from quorum.config.sweeps import can_vary
from quorum.core.errors import QuorumError, suggestion, unknown
from quorum.core.grouping import grouped

_LONGEST_VALUE = 32

# From one job's overrides to its settings, for each of its tasks.
Composer = Callable[[Sequence[Override]], list[RunConfig]]


def with_rivals(sweep: Sequence[Sequence[Override]], composed: Composer) -> Iterator[RunConfig]:
    """The sweep's jobs, with those merged that `vary` makes rivals."""
    first = composed(sweep[0])
    keys = list(dict.fromkeys(key for job in first for key in job.vary))
    if not keys:
        yield from first
        yield from (job for overrides in sweep[1:] for job in composed(overrides))
        return
    _check(keys, swept(sweep[0]))

    def rest(overrides: Sequence[Override]) -> list[Override]:
        return [override for override in overrides if override.key not in keys]

    for group in grouped(sweep, lambda overrides: repr(rest(overrides))).values():
        by_values = {tuple(swept(overrides)[key] for key in keys): overrides for overrides in group}
        columns = [_shortened([values[at] for values in by_values]) for at in range(len(keys))]
        labels = map(",".join, zip(*columns, strict=True))
        jobs = dict(zip(labels, map(composed, by_values.values()), strict=True))
        # A model may not be whole without one of its keys, so those keep their first value.
        unvaried = [o for o in group[0] if o.key not in keys or o.key.startswith("model.")]
        for at, base in enumerate(composed(unvaried)):
            plain = partial(_model_in, composed, rest(group[0]), at)
            yield _merged(base, {label: tasks[at] for label, tasks in jobs.items()}, keys, plain)


def _model_in(
    composed: Composer, overrides: Sequence[Override], at: int, name: str
) -> ModelConfig | None:
    return composed(overrides)[at].models.get(name)


def _check(keys: Sequence[str], sweeps: Mapping[str, str]) -> None:
    for key in keys:
        if key == "seed":
            raise QuorumError("Seeds are repeats, and are pooled as such. Leave out vary=seed.")
        if key not in sweeps:
            raise QuorumError(
                f"vary={key} needs a sweep over that key, as in --multirun {key}=ONE,TWO. "
                f"{suggestion(key, sweeps)}".strip()
            )
        if not can_vary(key):
            raise QuorumError(
                f"vary={key} is no setting of a model. Vary task.system, task.prompt, "
                "task.sampling.KEY or model.NAME.KEY. To compare models, list them: models=[A,B]."
            )


def _shortened(typed: Sequence[str]) -> list[str]:
    """Values as they stand in names: short, and still told apart."""
    values = {
        text: " ".join(re.sub(r"""^(['"])(.*)\1$""", r"\2", text, flags=re.S).split())
        for text in typed
    }
    start = os.path.commonprefix(list(values.values()))  # noqa: RUF071
    shared = re.sub(r"[^\s/]*$", "", start)
    heads = {text: _cut("none" if value in ("", "[]") else value) for text, value in values.items()}
    tails = {text: _cut(f"...{value.removeprefix(shared)}") for text, value in values.items()}
    numbered = {text: f"{head} #{n}" for n, (text, head) in enumerate(heads.items(), 1)}
    names = next(way for way in (heads, tails, numbered) if len({*way.values()}) == len(way))
    return [names[text] for text in typed]


def _cut(value: str) -> str:
    """At the end of a word, if there is one."""
    if len(value) <= _LONGEST_VALUE:
        return value
    start = value[: _LONGEST_VALUE - 2]
    return f"{start.rpartition(' ')[0] or start[:-1]}..."


def _merged(
    base: RunConfig,
    jobs: Mapping[str, RunConfig],
    keys: Sequence[str],
    plain: Callable[[str], ModelConfig | None],
) -> RunConfig:
    """An anchor is the baseline, so it is varied only where a key names it and it alone."""
    if any(job.judges != base.judges for job in jobs.values()):
        raise QuorumError(f"vary={keys[0]} would change a judge's model. Give that its own name.")
    anchors = base.default_anchors if base.model_names is None else base.anchors
    challengers = base.model_names or [name for name in base.models if name not in anchors]
    models: dict[str, ModelConfig] = {}
    rivals: dict[str, list[str]] = {}
    for name in base.models:
        own = [key for key in keys if _reaches(key, base, name, name in challengers)]
        if not own:
            models[name] = base.models[name]
            continue
        if own != keys:
            raise QuorumError(f"Not every key of `vary` applies to {name}. Vary one at a time.")
        variants = [_variant(job, name, label, keys) for label, job in jobs.items()]
        models |= {variant.name: variant for variant in variants}
        rivals[name] = [variant.name for variant in variants]
        if name in anchors and name in challengers and (baseline := plain(name)):
            models[name] = baseline
    if not rivals:
        raise QuorumError(
            f"vary={keys[0]} reaches no model. Name one in `models` that generates its outputs, "
            "and has no such setting of its own."
        )
    anchors = tuple(
        a for name in anchors for a in ([name] if name in models else rivals.get(name, [name]))
    )
    for name in {*anchors} - models.keys():
        raise unknown("anchor", name, models)
    names = tuple(rival for name in challengers for rival in rivals.get(name, [name]))
    lists = {"model_names": names, "anchors": anchors, "default_anchors": anchors}
    return base.model_copy(update={"models": models, **lists})


def _reaches(key: str, job: RunConfig, name: str, is_challenger: bool) -> bool:
    if key.startswith("model."):
        return key.startswith(f"model.{name}.")
    model, (setting, _, part) = job.models[name], key.removeprefix("task.").partition(".")
    if setting == "sampling":
        return is_challenger and part not in model.sampling
    return is_challenger and getattr(model, setting) is None and job.task.kind not in model.prompts


def _variant(job: RunConfig, name: str, label: str, keys: Sequence[str]) -> ModelConfig:
    """The job's model, with what is varied of the task as its own."""
    model, task = job.models[name], job.task
    own: dict[str, Any] = {"name": f"{name}[{label}]", "variant": label}
    own |= {key: getattr(task, key) or "" for key in ("system", "prompt") if f"task.{key}" in keys}
    sampling = task.sampling.model_dump(mode="json").items()
    varied = {k: v for k, v in sampling if {"task.sampling", f"task.sampling.{k}"} & {*keys}}
    return model.model_copy(update=own | {"sampling": varied | model.sampling})
