"""Where items come from."""

from typing import Any, Literal

from pydantic import field_validator

from quorum.config.base import Settings, text_as_list


class Columns(Settings):
    """The file's own name for each column, where it is not one of the usual ones."""

    item_id: str | None = None
    language: str | None = None
    source: str | None = None
    reference: str | None = None
    system: str | None = None
    output: str | None = None
    turns: str | None = None
    rubric: str | None = None
    checks: str | None = None


class DatasetConfig(Settings):
    name: Literal["sample", "flores", "arenahard_eu", "file", "hub"]

    # Tables: files, folders or patterns.
    path: str | tuple[str, ...] | None = None
    columns: Columns = Columns()
    # The systems to read: columns of a wide table, or values of `system`. Empty: none.
    systems: tuple[str, ...] | None = None
    # Leave out the items that some system has no output for, instead of refusing the file.
    skip_incomplete: bool = False

    # Text files of one segment a line. Outputs are named after their files, or by a mapping.
    source: str | None = None
    reference: str | None = None
    outputs: tuple[str, ...] | dict[str, str] = ()

    # A data set on the Hugging Face Hub, or a folder laid out like one.
    id: str | None = None
    # {name}, {iso639_1}, {iso639_3} and {flores} stand for each language.
    subset: str | None = None
    split: str | None = None
    revision: str | None = None

    _lists = field_validator("systems", "outputs", mode="before")(text_as_list)

    @field_validator("subset", mode="before")
    @classmethod
    def _a_bare_slot_is_text(cls, subset: Any) -> Any:
        """YAML and overrides read an unquoted `{flores}` as a mapping."""
        if isinstance(subset, dict) and len(subset) == 1 and not any(subset.values()):
            return f"{{{next(iter(subset))}}}"
        return subset

    @field_validator("path")
    @classmethod
    def _not_empty(cls, path: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        return path or None
