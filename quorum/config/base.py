"""The bases of all settings and of all reports' rows."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from quorum.core.errors import QuorumError, invalid, suggestion
from quorum.core.languages import Direction, find_direction

M = TypeVar("M", bound=BaseModel)


class Frozen(BaseModel):
    """Validated once and never changed. It holds no unknown field, NaN or infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Settings(Frozen):
    """What a user writes. A misspelt key is refused with the nearest valid one."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            known = {field.alias or name for name, field in cls.model_fields.items()}
            for key in data:
                if key not in known:
                    raise ValueError(f"Unknown key {key!r}. {suggestion(str(key), known)}")
        return data


def validated(kind: type[M], given: object, where: str) -> M:
    """`where` leads the error: a file, a row or a section."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise invalid(where, error) from None


def as_list(value: Any) -> list[Any]:
    """One value counts as a list of one, and None as an empty list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def text_as_list(given: object) -> object:
    """A validator for a list of texts, which may be written as one text alone."""
    return [given] if isinstance(given, str) else given


def valid_direction(given: str) -> Direction:
    """`find_direction` for a validator, whose ValueError gets the name of its field."""
    try:
        return find_direction(given)
    except QuorumError as error:
        raise ValueError(str(error)) from None
