"""Where items come from."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import field_validator

from quorum.config.base import Settings, text_as_list
from quorum.core.registry import Registry

# A data set is a function of a `quorum.datasets.loader.Loader`. It returns rows, which are read
# like a user's table, or adds its entries to the loader and returns None.
DATASETS: Registry[Callable[[Any], Iterable[Mapping[str, object]] | None]] = Registry(
    "data set",
    "quorum.datasets",
    {
        "sample": "quorum.datasets.files:read_sample",
        "file": "quorum.datasets.files:read_files",
        "hub": "quorum.datasets.hub:read_hub",
        "flores": "quorum.datasets.hub:read_flores",
        "arenahard_eu": "quorum.datasets.hub:read_arenahard_eu",
    },
)


class Columns(Settings):
    """The file's own name for each column, where it is not one of the usual ones."""

    item_id: str | None = None
    language: str | None = None
    source_language: str | None = None
    source: str | None = None
    reference: str | None = None
    system: str | None = None
    output: str | None = None
    turns: str | None = None
    rubric: str | None = None
    checks: str | None = None
    doc_id: str | None = None
    domain: str | None = None
    context: str | None = None


class DatasetConfig(Settings):
    # One of DATASETS.
    name: str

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

    # For a data set that another package adds.
    options: dict[str, Any] = {}  # noqa: RUF012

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
