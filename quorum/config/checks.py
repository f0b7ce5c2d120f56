"""The settings of each deterministic check."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_serializer,
    model_validator,
)

from quorum.config.base import Settings, text_as_list, valid_direction
from quorum.config.json_schema import validate_schema
from quorum.config.patterns import validate_pattern
from quorum.core.errors import suggestion

CheckType = Literal[
    "json_structure",
    "contains",
    "regex",
    "answer",
    "length",
    "forbidden",
    "wrong_language",
    "untranslated",
    "numbers",
    "placeholders",
    "glossary",
]
Text = Annotated[str, Field(min_length=1)]
# Each source term, and the translations of it that are accepted.
Terms = dict[Text, Annotated[tuple[Text, ...], BeforeValidator(text_as_list), Field(min_length=1)]]
_JsonSchema = Annotated[dict[str, Any], AfterValidator(validate_schema)]

_COMMON_KEYS = {"type", "name", "blocking", "turn"}
_KEYS: dict[str, set[str]] = {
    "json_structure": {"required_keys", "schema", "allow_fence"},
    "contains": {"value", "ignore_case"},
    "regex": {"pattern"},
    "answer": {"pattern"},
    "length": {"min_chars", "max_chars"},
    "forbidden": {"values", "ignore_case"},
    "wrong_language": {"language", "by_line"},
    "untranslated": set(),
    "numbers": set(),
    "placeholders": set(),
    "glossary": {"path", "column", "terms", "show_judges"},
}
# A check of these types needs at least one of the keys.
_NEEDS = {
    "contains": ("value",),
    "regex": ("pattern",),
    "length": ("min_chars", "max_chars"),
    "forbidden": ("values",),
    "glossary": ("path", "column", "terms"),
}


def _language_name(given: str) -> str:
    if (direction := valid_direction(given)).source:
        raise ValueError(f"{given} is a direction. Name one language.")
    return direction.name


LanguageName = Annotated[str, AfterValidator(_language_name)]
DirectionName = Annotated[str, AfterValidator(lambda given: valid_direction(given).name)]


class Check(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    type: CheckType
    # What reports call it, if not by its type.
    name: Text | None = None
    # Whether a failure alone fails the gate.
    blocking: bool = False
    # In a dialogue, the one reply to check: 1 is the first and -1 the last.
    turn: int | None = None

    required_keys: tuple[str, ...] | None = None
    json_schema: _JsonSchema | None = Field(default=None, alias="schema")
    allow_fence: bool | None = None
    value: Text | None = None
    values: tuple[Text, ...] | None = Field(default=None, min_length=1)
    # By default `forbidden` ignores case and `contains` does not.
    ignore_case: bool | None = None
    pattern: Annotated[Text, AfterValidator(validate_pattern)] | None = None
    min_chars: int | None = Field(default=None, ge=0)
    max_chars: int | None = Field(default=None, ge=1)
    # The language expected, if not the item's own.
    language: LanguageName | None = None
    by_line: bool | None = None
    # A glossary is a file, a column of the data, or `terms`. A run stores the terms that it uses
    # of a file in `terms`, and keeps the file's name.
    path: Text | None = None
    column: Text | None = None
    terms: Terms | None = None
    show_judges: bool | None = None

    def beside(self, folder: Path) -> Self:
        """With a relative `path` taken to start from the folder."""
        if not self.path or "://" in self.path:
            return self
        return self.model_copy(update={"path": str(folder / os.path.expanduser(self.path))})

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        return self.type if self.turn is None else f"{self.type} (turn {self.turn})"

    @field_validator("type", mode="before")
    @classmethod
    def _known_type(cls, name: Any) -> str:
        if (folded := str(name).strip().casefold()) not in _KEYS:
            raise ValueError(f"Unknown check type {name!r}. {suggestion(str(name), _KEYS)}")
        return folded

    _lists = field_validator("required_keys", "values", mode="before")(text_as_list)

    @field_validator("turn")
    @classmethod
    def _counts_from_one(cls, turn: int | None) -> int | None:
        if turn == 0:
            raise ValueError("Turns count from 1, or from -1 for the last.")
        return turn

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> Self:
        given = {
            "schema" if key == "json_schema" else key
            for key, value in vars(self).items()
            if value is not None
        }
        if foreign := sorted(given - _COMMON_KEYS - _KEYS[self.type]):
            own = suggestion(foreign[0], _KEYS[self.type]) or "Remove it."
            raise ValueError(f"A {self.type} check takes no {foreign[0]!r}. {own}")
        if (needed := _NEEDS.get(self.type)) and given.isdisjoint(needed):
            raise ValueError(f"A {self.type} check needs {' or '.join(map(repr, needed))}.")
        if self.column and (self.path or self.terms):
            raise ValueError("A glossary check takes a column or a term list. Use two checks.")
        if self.max_chars is not None and (self.min_chars or 0) > self.max_chars:
            raise ValueError("min_chars is above max_chars, so no output could pass.")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """Item keys hash this form, so a key added for another type must not change it."""
        return {key: value for key, value in dump(self).items() if value is not None}
