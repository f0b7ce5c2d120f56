"""Which of a task's prompts, sampling settings and rubrics take effect."""

from collections.abc import Iterator
from functools import cache
from operator import attrgetter

from quorum.config.judge import DEFAULT_PROTOCOL
from quorum.config.kinds import KindName
from quorum.config.model import ModelConfig
from quorum.config.task import OF_A_DRAW, Task
from quorum.config.task_files import load_task
from quorum.core.wording import listed
from quorum.datasets.prompts import checks_for, column_names, metadata_slots, rubric_for
from quorum.datasets.slots import fix_for, texts_of, unfilled_slots
from quorum.generation.requests import task_for
from quorum.io.tables import fold
from quorum.pipeline.effects.base import Effect, Setup, not_default

_FROM_A_FILE = (
    "the outputs come from a file. Leave it out, or generate them with dataset.systems=[]."
)


@cache
def _shipped(kind: KindName) -> Task:
    return load_task(kind)


def _is_own(task: Task, key: str) -> bool:
    """Whether the user wrote it: it is neither the default nor as in the shipped task."""
    value = attrgetter(key)
    return value(task) not in (value(_shipped(task.kind)), value(Task(name=task.name)))


def _is_asked(setup: Setup, key: str) -> bool:
    """Whether it was set for this run, rather than in a task's file, which serves many."""
    task = setup.job.task
    return f"task.{key}" in setup.typed or (task.name == task.kind and _is_own(task, key))


def _reaching(setup: Setup, key: str, passed_over: list[ModelConfig], why: str, fix: str) -> Effect:
    """A setting is effective if it reaches any model. A note names those that it does not."""
    names = listed(model.name for model in passed_over)
    is_effective = len(passed_over) < len(setup.candidates)
    if passed_over and is_effective:
        setup.notes.append(f"task.{key} does not reach {names}: {why}.")
    return Effect(f"task.{key}", is_effective, f"for {names}, {why}. {fix}")


def of_prompts(setup: Setup) -> Iterator[Effect]:
    task, models = setup.job.task, setup.candidates
    for key in ("prompt", "system", "give_context"):
        if not models:
            # Its slots still say what judges are shown.
            has_slots = key != "give_context" and bool(metadata_slots([getattr(task, key)]))
            if _is_asked(setup, key) and getattr(task, key):
                yield Effect(
                    f"task.{key}", has_slots and not setup.sweeps(f"task.{key}"), _FROM_A_FILE
                )
        elif _is_own(task, key):
            replaced = [m for m in models if getattr(task_for(m, task), key) != getattr(task, key)]
            if f"task.{key}" not in setup.typed:
                # A model's own is meant to go over that of a task's file.
                replaced = [m for m in replaced if getattr(m, key, None) is None]
            why = "the model's own prompts or language tokens replace the task's"
            fix = f"Set model.NAME.prompts.{task.kind} instead, or leave it out."
            yield _reaching(setup, key, replaced, why, fix)
    if not models and task.show is None:
        present = set(map(fold, column_names(setup.items)))
        for column in metadata_slots([task.system, task.prompt]):
            why = "the data has no such column to show to judges. Add it, or set task.show=[]."
            yield Effect(f"{{metadata.{column}}} in the prompt", fold(column) in present, why)
    if _is_asked(setup, "show_reference") and task.show_reference:
        has_any = any(item.reference for item in setup.items)
        yield Effect("task.show_reference", has_any, "the data has no references. Add them.")


def of_sampling(setup: Setup) -> Iterator[Effect]:
    sampling, models = setup.job.task.sampling, setup.candidates
    asked = [key for key, _ in sampling if _is_asked(setup, f"sampling.{key}")]
    if not models:
        yield from (Effect(f"task.sampling.{key}", False, _FROM_A_FILE) for key in asked)
        return
    for key in asked:
        if f"task.sampling.{key}" in setup.typed and all(key in m.sampling for m in models):
            yield Effect(f"task.sampling.{key}", False, "every model has its own. Leave it out.")
            return
    if "max_tokens" in asked:
        capped = [m for m in models if m.max_tokens and m.max_tokens < sampling.max_tokens]
        why, fix = "the model's own max_tokens is lower", "Raise model.NAME.max_tokens too."
        yield _reaching(setup, "sampling.max_tokens", capped, why, fix)
    unsent = [m for m in models if m.endpoint and not m.endpoint.model_id.takes_sampling]
    why = "the API takes no such setting"
    # Above 0, a temperature at least allows several samples.
    if "temperature" in asked and (setup.stratum.samples == 1 or len(unsent) < len(models)):
        yield _reaching(setup, "sampling.temperature", unsent, why, "Leave it out.")
    if not any(task_for(model, setup.job.task).sampling.temperature for model in models):
        for key in not_default(sampling, OF_A_DRAW):
            # A task's file may sample, and the run ask for greedy decoding.
            if key in asked or not ("temperature" in asked or sampling.temperature):
                why = "decoding is greedy. Set task.sampling.temperature above 0, or leave it out."
                yield Effect(f"task.sampling.{key}", False, why)
    elif "top_p" in asked:
        yield _reaching(setup, "sampling.top_p", unsent, why, "Leave it out.")


def of_rubric(setup: Setup) -> Iterator[Effect]:
    """Without an LLM judge, a rubric is for the people who label."""
    task, llms = setup.job.task, setup.llms
    is_shown = not llms or any(llm.traits.needs_rubric or llm.shows_rubric for llm in llms)
    protocols = listed(dict.fromkeys(llm.config.protocol for llm in llms))
    why = f"protocol={protocols} shows the judge no rubric. Use protocol=score or pairwise, or"
    if _is_own(task, "rubric"):
        yield Effect("task.rubric", is_shown, f"{why} set task.rubric={task.kind}.")
    if any(item.rubric for item in setup.items):
        yield Effect("The column `rubric`", is_shown, f"{why} remove the column.")
    if _is_asked(setup, "rubric") and task.rubric:
        why = "every item has its own in the column `rubric`. Leave out one or the other."
        yield Effect("The task's rubric", not all(item.rubric for item in setup.items), why)


def of_criteria(setup: Setup) -> Iterator[Effect]:
    """Only protocol=grade asks criteria, and it needs some to ask."""
    task, items = setup.job.task, setup.items
    rubrics = [rubric for item in items if (rubric := rubric_for(task, item)) and rubric.is_graded]
    if not rubrics:
        if setup.llms and any(item.criteria for item in items):
            setup.notes.append(
                "No judge is asked the items' criteria. For that, set task=checklist."
            )
        return
    for llm in setup.llms:
        why = f"protocol={llm.config.protocol} asks none. Use protocol=grade."
        yield Effect("A rubric with criteria", llm.traits.answers_criteria, why)
    if setup.llms:
        why = "criteria are asked of one output at a time. Leave it out, or use dimensions."
        is_typed = "protocol" in setup.typed and setup.job.protocol == DEFAULT_PROTOCOL
        yield Effect("protocol=pairwise", not is_typed, why)
        why = "no item has a criterion. Add a column `criteria`, or set task.rubric.criteria."
        yield Effect(f"The rubric of {task.name}", any(r.criteria for r in rubrics), why)
        why = "it grades against a reference, and no item has one. Add a column `reference`."
        has_any = not task.show_reference or any(item.reference for item in items)
        yield Effect(f"The judging of {task.name}", has_any, why)


def of_slots(setup: Setup) -> Iterator[Effect]:
    """Refuses a {slot} that nothing fills in, unless the items hold the same text."""
    task, items = setup.job.task, setup.items
    unlike = {(item.rubric, item.checks): item for item in items}.values()
    columns, rubrics = column_names(items), {rubric_for(task, item) for item in unlike}
    places = {
        "a rubric": {text for rubric in rubrics if rubric for text in texts_of(rubric)},
        "a check": {
            t for item in unlike for check in checks_for(task, item) for t in texts_of(check)
        },
    }
    found = [
        (place, slot)
        for place, texts in places.items()
        for slot in unfilled_slots(sorted(texts), columns)
    ]
    for own in (task_for(model, task) for model in setup.candidates):
        found += [
            ("a prompt", slot) for slot in unfilled_slots([own.system, own.prompt], columns, own)
        ]
    for place, slot in dict.fromkeys(found):
        is_text = any(slot in item.source or slot in (item.reference or "") for item in items)
        yield Effect(f"{slot} in {place}", is_text, fix_for(place))
