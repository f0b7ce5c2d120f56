"""Shots: examples that a model sees as earlier turns of its conversation."""

from collections.abc import Sequence

from pydantic import Field, field_validator

from quorum.config.base import Settings, valid_direction, validated
from quorum.core.languages import spellings
from quorum.io.tables import read_table

_ALIASES = {
    "source": ("prompt", "input", "question"),
    "output": ("reference", "target", "answer", "response"),
    "language": ("lang", "target_language"),
}


class Shot(Settings):
    source: str = Field(min_length=1)
    output: str = Field(min_length=1)
    # A language or a direction. None: every one.
    language: str | None = None
    # What fills the prompt's {metadata.COLUMN}.
    metadata: dict[str, str] = Field(default_factory=dict)

    @field_validator("language")
    @classmethod
    def _by_name(cls, language: str | None) -> str | None:
        return str(valid_direction(language)) if language else None


def read_shots(path: str) -> list[Shot]:
    """A table's rows in order. Its further columns are their metadata."""
    table = read_table(path, ("source", "output"), ("language",), aliases=_ALIASES)
    others = [name for name in table.columns if name not in _ALIASES]
    shots = []
    for row in table.rows:
        cells = {"source": row.filled("source"), "output": row.filled("output")}
        metadata = {name: row[name] for name in others if row[name]}
        more = {"language": row["language"].strip(), "metadata": metadata}
        shots.append(validated(Shot, cells | more, row.where))
    return shots


def shots_in(shots: Sequence[Shot], direction: str) -> list[Shot]:
    return [shot for shot in shots if shot.language in (None, *spellings(direction))]
