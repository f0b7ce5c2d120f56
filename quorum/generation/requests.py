"""Generation requests, and the keys under which their outputs are stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from quorum.config.model import ModelConfig
from quorum.config.shots import shots_in
from quorum.config.task import Sampling, Task
from quorum.core.keys import digest
from quorum.datasets.prompts import history, shot_turns, system_prompt, user_turns
from quorum.generation.engines.base import Completion, Prompt
from quorum.records.outputs import EngineUse, Generation, Item, NoOutput

_T5_PROMPT = "translate English to {language}: {source}"


@dataclass(frozen=True, slots=True)
class GenerationRequest:
    key: str
    item: Item
    system: str | None
    turns: tuple[str, ...]
    sampling: Sampling
    # None under greedy decoding.
    seed: int | None
    # Source and target language, where tokens rather than the prompt name them.
    direction: tuple[str, str] | None = None
    # The messages before the first turn, by role.
    history: tuple[tuple[str, str], ...] = ()
    adapter: str | None = None
    # How many of the first exchanges of `history` are shots.
    n_shots: int = 0


@dataclass(frozen=True, slots=True)
class ModelWork:
    """A model, and the requests that it has yet to answer."""

    model: ModelConfig
    # Ordered by language, with no key twice.
    requests: Sequence[GenerationRequest]


def by_length(requests: Sequence[GenerationRequest]) -> list[GenerationRequest]:
    """Sorts each language's requests by length, so that a batch needs little padding."""
    ordered: list[GenerationRequest] = []
    for number, (_, group) in enumerate(groupby(requests, lambda r: r.item.direction)):
        # Down and up in turn, so that a batch across two languages is of like length too.
        ordered += sorted(group, key=lambda r: sum(map(len, r.turns)), reverse=number % 2 == 0)
    return ordered


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    """One call of a judge to its engine."""

    key: str
    prompt: Prompt


@dataclass(frozen=True, slots=True)
class JudgeReply:
    key: str
    completion: Completion

    @property
    def output_tokens(self) -> int | None:
        return self.completion.output_tokens


@dataclass(frozen=True, slots=True)
class ModelFailure:
    """A model could not finish its work. It is sent after all results that the model did give."""

    # The model's name, which several in a sweep may share, and its fingerprint.
    model: str
    fingerprint: str
    # One line that names the model, the cause and the fix.
    reason: str


GenerationEvent = Generation | NoOutput | EngineUse | ModelFailure


def task_for(model: ModelConfig, task: Task) -> Task:
    """The task with the prompts and the sampling that this model is given."""
    if model.has_language_tokens and task.traits.translates:
        # Such a model would translate any instruction or context along with the source.
        task = task.model_copy(update={"prompt": "{source}", "system": None, "give_context": False})
    if task.kind in model.prompts:
        prompt = model.prompts[task.kind]
        gives = task.give_context and "{context}" in prompt
        task = task.model_copy(update={"prompt": prompt, "system": None, "give_context": gives})
    own: dict[str, Any] = {"system": model.system, "prompt": model.prompt}
    if model.sampling:
        own["sampling"] = Sampling(**dict(task.sampling) | model.sampling)
    own = {key: value for key, value in own.items() if value is not None}
    return task.model_copy(update=own) if own else task


def request_for(
    model: ModelConfig, task: Task, item: Item, sample: int, seed: int
) -> GenerationRequest:
    """The request for one sample of an item. Under greedy decoding, all have the same key."""
    has_tokens, task = model.has_language_tokens and task.traits.translates, task_for(model, task)
    direction = (item.source_language, item.language) if has_tokens else None
    if model.prompts.get(task.kind) == _T5_PROMPT and "locale" not in item.metadata:
        # T5 knows its prefix only without a region.
        plain = item.language.title()
        item = replace(item, variety=plain) if item.variety.startswith(f"{plain} (") else item
    system, turns = system_prompt(task, item), tuple(user_turns(task, item))
    shots = shots_in(model.shots, item.direction)
    before = (*shot_turns(task, item, shots), *history(task, item))
    sampling = task.sampling
    most = (
        min(sampling.max_tokens, model.max_tokens or sampling.max_tokens) + model.reasoning_tokens
    )
    if most != sampling.max_tokens:
        sampling = sampling.model_copy(update={"max_tokens": most})
    if sampling.temperature == 0:
        request_seed, draw = None, None
    else:
        request_seed = seed_from(seed, sample, item.item_id, turns)
        draw = (float(sampling.temperature), float(sampling.top_p), request_seed)
    # A dialogue's stored text is its transcript, which quotes the script.
    asked = system, turns, item.turns, sampling.max_tokens, draw, *(direction or ()), *before
    # Absent at their defaults, so that outputs stored without them keep their keys.
    key = digest(model.fingerprint, *asked, *filter(None, [sampling.further, len(shots)]))
    return GenerationRequest(
        key,
        item,
        system,
        turns,
        sampling,
        request_seed,
        direction,
        before,
        model.adapter,
        len(shots),
    )


def seed_from(*parts: object) -> int:
    """31 bits, which every engine and API accepts."""
    return int(digest(*parts), 16) % 2**31
