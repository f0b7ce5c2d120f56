"""What a candidate is asked, and how its reply becomes the answer that is judged."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from quorum.config.checks import Check
from quorum.config.model import ModelConfig
from quorum.config.shots import Shot
from quorum.config.task import Rubric, Task
from quorum.core.errors import QuorumError, suggestion
from quorum.datasets.rubrics import with_own_criteria
from quorum.io.tables import fold
from quorum.records.outputs import Item

# "English to {language}" is a slot too: that is T5's prefix, and part of stored models' keys.
_SLOT = re.compile(
    r"\{(source|language|source_language|context)\}|\{metadata\.([^{}\n]+)\}"
    r"|English(?= (?:in)?to \{language\})"
)
_CONTEXT = "For reference only, this comes before the user's text:\n\n{context}"


def system_prompt(task: Task, item: Item) -> str | None:
    """The task's, filled in. Context that is to be given and has no slot goes at its end."""
    parts = [task.system]
    if task.give_context and item.context and "{context}" not in task.prompt + (task.system or ""):
        parts.append(_CONTEXT)
    return _fill("\n\n".join(filter(None, parts)), task, item, item.source) or None


def history(task: Task, item: Item) -> list[tuple[str, str]]:
    """The messages before the first turn, by role. The user's are prompted like any turn."""
    return [
        ("assistant", text) if at % 2 else ("user", _fill(task.prompt, task, item, text))
        for at, text in enumerate(item.history)
    ]


def shot_turns(task: Task, item: Item, shots: Iterable[Shot]) -> list[tuple[str, str]]:
    """Few-shot examples as messages. Each fills the prompt with its own source and metadata."""
    turns = []
    for shot in shots:
        own = replace(item, item_id="", doc_id=None, context=None, metadata=shot.metadata)
        turns += [("user", _fill(task.prompt, task, own, shot.source)), ("assistant", shot.output)]
    return turns


def templates_of(task: Task, models: Iterable[ModelConfig]) -> list[str | None]:
    """The task's prompts, and the models' own."""
    own = ((model.system, model.prompt, model.prompts.get(task.kind)) for model in models)
    return [task.system, task.prompt, *chain(*own)]


def user_turns(task: Task, item: Item) -> list[str]:
    """The user's messages in order: one, or a dialogue's script."""
    return [_fill(task.prompt, task, item, turn) for turn in item.turns or [item.source]]


def _fill(template: str, task: Task, item: Item, source: str) -> str:
    """In one pass, so that braces in the user's text are never taken for slots."""
    values = {
        "source": source,
        "language": item.variety,
        "source_language": item.source_language.title(),
        "context": (item.context or "") if task.give_context else "{context}",
    }

    def value(slot: re.Match[str]) -> str:
        if slot[2]:
            cells = (cell for name, cell in _columns(item).items() if fold(name) == fold(slot[2]))
            return next(cells, "")
        return values[slot[1] or "source_language"]

    return _SLOT.sub(value, template)


def _columns(item: Item) -> dict[str, str]:
    own = {"item_id": item.item_id, "doc_id": item.doc_id}
    return item.metadata | {name: cell for name, cell in own.items() if cell}


def metadata_slots(templates: Iterable[str | None]) -> list[str]:
    """The columns that the templates name."""
    return [slot[2] for text in templates for slot in _SLOT.finditer(text or "") if slot[2]]


def is_filled(slot: str, task: Task) -> bool:
    """Whether the task's prompts have a value for a slot such as `{source}`."""
    return bool(_SLOT.fullmatch(slot)) and (task.give_context or slot != "{context}")


def column_names(items: Iterable[Item]) -> set[str]:
    return {name for item in items for name in _columns(item)}


def shown_columns(
    task: Task, models: Iterable[ModelConfig], items: Iterable[Item]
) -> tuple[str, ...]:
    """Those of `task.show`, or else those that any prompt uses, as the data spells them."""
    prompts = templates_of(task, models)
    names = {fold(name) for name in (metadata_slots(prompts) if task.show is None else task.show)}
    return tuple(sorted(n for n in column_names(items) if fold(n) in names)) if names else ()


def with_materials(item: Item, columns: Sequence[str]) -> Item:
    """The item with these of its columns marked to be shown to judges and labellers."""
    cells = _columns(item)
    return replace(item, materials={name: cells[name] for name in columns if name in cells})


def check_shown_columns(task: Task, items: Iterable[Item]) -> None:
    present = column_names(items) if task.show else set()
    for name in task.show or ():
        if fold(name) not in map(fold, present):
            raise QuorumError(
                f"task.show names {name!r}, which is no metadata column of the data. "
                f"{suggestion(name, present) or 'Add that column.'}"
            )


def check_metadata_slots(templates: Iterable[str | None], items: Iterable[Item]) -> None:
    """Refuses a slot for a column that is blank or absent in every item."""
    slots = metadata_slots(templates)
    present = column_names(items) if slots else set()
    for slot in slots:
        if fold(slot) not in map(fold, present):
            raise QuorumError(
                f"The prompt has {{metadata.{slot}}}, but the data has no such column. "
                f"{suggestion(slot, present)}"
            )


def rubric_for(task: Task, item: Item) -> Rubric | None:
    """The item's own rubric or else the task's, with the item's criteria. None: checked only."""
    rubric = _parse_rubric(item.rubric) if item.rubric else task.rubric
    if not (rubric and rubric.is_graded and (cell := item.criteria)):
        return rubric
    try:
        return with_own_criteria(rubric, cell)
    except QuorumError as error:
        raise QuorumError(f"Item {item.item_id} in {item.variety}: {error}") from None


def checks_for(task: Task, item: Item) -> tuple[Check, ...]:
    """The task's checks, followed by the item's own."""
    return task.checks + _parse_checks(item.checks) if item.checks else task.checks


@lru_cache(maxsize=16_384)
def _parse_rubric(text: str) -> Rubric:
    return Rubric.model_validate_json(text)


@lru_cache(maxsize=16_384)
def _parse_checks(text: str) -> tuple[Check, ...]:
    return tuple(map(Check.model_validate, json.loads(text)))


def transcript(item: Item, replies: Sequence[str]) -> str:
    """The answer as judges see it: the only reply, or a dialogue's turns and replies."""
    if not item.turns:
        return replies[0] if replies else ""
    if not any(reply.strip() for reply in replies):
        return ""
    unanswered = [""] * (len(item.turns) - len(replies))
    return "\n\n".join(
        f"User: {turn}\n\nAssistant: {reply}"
        for turn, reply in zip(item.turns, [*replies, *unanswered], strict=True)
    )
