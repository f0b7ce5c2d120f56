"""Which of a judge's or a model's keys take effect."""

import re
from collections.abc import Iterable, Iterator, Sequence

from quorum.config.judge import DEFAULT_PROTOCOL, Endpoint, JudgeConfig
from quorum.config.model import ModelConfig, judge_model
from quorum.config.run import RunConfig
from quorum.config.shots import shots_in
from quorum.config.task import OF_A_DRAW, Task
from quorum.core.resources import shipped
from quorum.datasets.prompts import metadata_slots
from quorum.evaluators.registry import evaluator_for
from quorum.generation.endpoint import is_sent
from quorum.generation.requests import task_for
from quorum.io.tables import fold
from quorum.pipeline.effects.base import Effect, Setup, Typed, not_default

# The keys that an evaluator reads only if it lists them in `own_settings`.
_EVALUATOR_KEYS = ("target", "path", "column", "lower_is_better", "weights", "options")
# How an API is reached, which a script may set for more judges than one run names.
_ACCESS_KEYS = ("base_url", "api_key_env", "rpm", "tpm", "concurrency", "timeout", "price")
_PROVIDERS_BY_KEY = {
    "region": ("bedrock", "vertex"),
    "project": ("vertex",),
    "api_version": ("azure_openai",),
}
_LLM_KEYS = (*_ACCESS_KEYS, *_PROVIDERS_BY_KEY, "base_model", "effort", "max_tokens", "batch")
# What an endpoint's server decides: how the weights run, and where.
_ENGINE_KEYS = ("chat_template", "chat_template_kwargs", "dtype", "max_model_len", "options")
_REPLICA_KEYS = (
    *("gpus", "cpus", "resources", "max_replicas", "batch_size"),
    *("node_timeout", "load_timeout", "batch_timeout", "idle_timeout"),
)
_HOTTEST = 2
_OWN_KEYS = ("system", "prompt", "shots", "sampling")
_DEFINES_A_MODEL = re.compile(r"model\.(.+?)\.(?:path|engine|endpoint)(?:\..*)?")


def of_judges(setup: Setup) -> Iterator[Effect]:
    for name, judge in setup.job.judges.items():
        if judge.languages:
            why = f"the run has none of them. Name one that it has, or leave {name} out."
            yield Effect(f"judge.{name}.languages", name in setup.stratum.judges, why)
    for name, judge in setup.stratum.judges.items():
        evaluator, prefix = evaluator_for(judge), f"judge.{name}"
        keys = not_default(judge, _EVALUATOR_KEYS)
        if evaluator.traits.needs_provider:
            reader = f"protocol={judge.protocol}"
            yield from _of_endpoint(prefix, judge)
        else:
            reader = f"provider={judge.provider}"
            keys += not_default(judge, (*_LLM_KEYS, "temperature", "guidance", "examples"))
            # The run's own `protocol` reaches every judge, and is meant for the LLMs.
            given = setup.job.judges.get(name, judge).protocol
            keys += ["protocol"] * (given not in (setup.job.protocol, DEFAULT_PROTOCOL))
        for key in keys:
            why = f"{reader} does not read it. Leave it out."
            yield Effect(f"{prefix}.{key}", key in evaluator.own_settings, why)
        if judge.engine_model:
            yield from _of_judging_model(setup, judge)


def _of_endpoint(prefix: str, endpoint: Endpoint) -> Iterator[Effect]:
    # Another package's provider may read any of them.
    if endpoint.provider in shipped("judge"):
        for key in not_default(endpoint, _PROVIDERS_BY_KEY):
            readers = _PROVIDERS_BY_KEY[key]
            why = f"only provider={' or '.join(readers)} reads it. Use that, or leave it out."
            yield Effect(f"{prefix}.{key}", endpoint.provider in readers, why)


def _of_judging_model(setup: Setup, judge: JudgeConfig) -> Iterator[Effect]:
    for key in ("prompts", "max_tokens", "reasoning_tokens", *_OWN_KEYS):
        if (setting := f"model.{judge_model(judge).name}.{key}") in setup.typed:
            yield Effect(setting, False, "it is for candidates, and this model only judges.")


def of_models(setup: Setup) -> Iterator[Effect]:
    for model in setup.candidates:
        prefix, task = f"model.{model.base_name}", task_for(model, setup.job.task)
        for key, is_effective, why in (*_of_candidate(setup, model), *_of_own(setup, model, task)):
            yield Effect(f"{prefix}.{key}", is_effective, why)
        if model.endpoint:
            yield from _of_endpoint(f"{prefix}.endpoint", model.endpoint)
            # A stop string that is not sent still cuts the reply.
            for key in sorted({*task.sampling.further, *model.sampling} - {"stop", "max_tokens"}):
                why = (
                    "its API takes no such setting. Leave it out, or set it for other models only."
                )
                yield Effect(
                    f"For {model.base_name}, sampling.{key}", is_sent(key, model.endpoint), why
                )
        if "{source}" not in task.prompt + (task.system or ""):
            key = (
                f"prompts.{task.kind}"
                if model.prompt is None and task.kind in model.prompts
                else "prompt"
            )
            why = f"{prefix}.{key} lacks {{source}}. Add it."
            yield Effect(f"For {model.name}, the items' source", False, why)


def _of_own(setup: Setup, model: ModelConfig, task: Task) -> Iterator[Effect]:
    """The model's own prompts, shots and sampling. `task` has them applied."""
    for key in not_default(model, _OWN_KEYS):
        if key != "sampling" and model.has_language_tokens and task.traits.translates:
            yield Effect(
                key, False, "a model with language tokens would translate it. Leave it out."
            )
        elif key == "shots":
            yield from _of_shots(setup, model, task)
        else:
            yield Effect(key, True, "")
    for key in sorted(model.sampling.keys() & OF_A_DRAW):
        why = "decoding is greedy. Set sampling.temperature above 0, or leave it out."
        yield Effect(f"sampling.{key}", task.sampling.temperature > 0, why)
    if model.max_tokens and model.sampling.get("max_tokens", 0) > model.max_tokens:
        yield Effect("sampling.max_tokens", False, "the model's max_tokens is lower. Raise it too.")
    if model.engine == "vllm" and task.sampling.temperature > _HOTTEST:
        yield Effect(f"sampling.temperature above {_HOTTEST}", False, "vLLM refuses it. Lower it.")
    if model.adapter and model.endpoint:
        why = "only provider=local serves adapters. Name the tuned model in endpoint.model."
        yield Effect("adapter", model.endpoint.provider == "local", why)


def _of_shots(setup: Setup, model: ModelConfig, task: Task) -> Iterator[Effect]:
    language, name = setup.stratum.language, model.base_name
    shots, sources = shots_in(model.shots, language), {item.source for item in setup.items}
    yield Effect(
        "shots", bool(shots), "none is in a language of the run. Add some, or leave it out."
    )
    if not shots:
        setup.notes.append(f"{name} has no shots in {language}, and is asked without any there.")
    elif "{source}" not in task.prompt:
        yield Effect("shots' source", False, "the prompt lacks {source}. Add it.")
    if any(shot.source in sources for shot in shots):
        setup.notes.append(f"The shots of {name} give away the answer to an item in {language}.")
    for column in metadata_slots([task.prompt]):
        if not all(fold(column) in map(fold, shot.metadata) for shot in shots):
            yield Effect(
                f"shots' {{metadata.{column}}}", False, "a shot lacks that column. Add it."
            )


def _of_candidate(setup: Setup, model: ModelConfig) -> Iterator[Effect]:
    task = setup.job.task
    typed = {key for key, _ in model if f"model.{model.base_name}.{key}" in setup.typed}
    if model.endpoint:
        for key in not_default(model, (*_ENGINE_KEYS, *sorted(typed & {*_REPLICA_KEYS}))):
            yield Effect(key, False, "an endpoint's server decides that. Set it there.")
    if model.engine == "transformers" and (model.gpus or 0) > 1:
        yield Effect("gpus", False, "transformers uses one GPU. Set gpus=1, or engine=vllm.")
    if "max_tokens" in typed:
        # Raised along with the task's, it no longer stands in the way.
        is_raised = "task.sampling.max_tokens" in setup.typed
        lowers = (model.max_tokens or 0) <= task.sampling.max_tokens
        why = "it can only lower the task's. Raise task.sampling.max_tokens too."
        yield Effect("max_tokens", lowers or is_raised, why)
    # The model may judge too, where this has no effect.
    if "reasoning_tokens" in typed:
        yield Effect("reasoning_tokens", True, "")
    if "prompts" in typed:
        why = f"it has none for a task of the kind {task.kind}. Set prompts.{task.kind}."
        yield Effect("prompts", task.kind in model.prompts, why)
    if "language_tokens" in typed and model.has_language_tokens:
        why = "they are sent in translation tasks only. Leave it out."
        yield Effect("language_tokens", task.traits.translates, why)


def of_unused_members(
    jobs: Sequence[RunConfig], setups: Sequence[Setup], typed: Typed
) -> Iterator[Effect]:
    """Typed settings of a judge or model that takes no part. Merely to define one is allowed."""
    judges = {name: judge for job in jobs for name, judge in job.judges.items()}
    systems = {name for setup in setups for name in setup.stratum.models}
    models = {model.base_name for setup in setups for model in setup.candidates}
    models |= {judge_model(judge).name for judge in judges.values() if judge.engine_model}
    defined = {found[1] for key in typed.keys if (found := _DEFINES_A_MODEL.fullmatch(key))}
    names_judges = any(job.judge_names is not None for job in jobs)
    for setting in sorted(typed.keys):
        section, _, rest = setting.partition(".")
        is_swept = any(setup.sweeps(setting) for setup in setups)
        if section == "judge" and rest and not _is_about(rest, judges):
            name, _, key = rest.partition(".")
            defines = not key or key.partition(".")[0] in _ACCESS_KEYS
            defines = defines or f"judge.{name}.provider" in typed
            why = f"{name} is not among the run's judges. Add it, as in judges=[{name}]."
            yield Effect(setting, defines and names_judges and not is_swept, why)
        elif section == "model" and rest and not _is_about(rest, models):
            if _is_about(rest, systems):
                yield Effect(
                    setting, False, "that system's outputs come from a file. Leave it out."
                )
            else:
                why = "that model is not among the run's. Add it to `models`, or leave it out."
                yield Effect(setting, _is_about(rest, defined) and not is_swept, why)


def _is_about(key: str, names: Iterable[str]) -> bool:
    """Names may hold dots."""
    return any(f"{key}.".startswith(f"{name}.") for name in names)
