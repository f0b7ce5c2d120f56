"""The command that a run was given, and the one that resumes it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from quorum.compose import as_overrides


@dataclass(frozen=True)
class Command:
    # As on the command line.
    arguments: Sequence[str]
    # The Python API's keywords.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Top-level settings that go over both.
    changes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def keys(self) -> frozenset[str]:
        """The dotted keys that the user set."""
        return frozenset([*map(key_of, self.arguments), *_dotted(self.settings)])

    def changed(self, **changes: Any) -> Self:
        return replace(self, changes={**self.changes, **changes})

    def __str__(self) -> str:
        """A shell command, or a Python call where a keyword cannot be written as an override."""
        try:
            arguments = [*self.arguments, *as_overrides(self.settings)]
        except ValueError:
            keywords = (f"{key}={value!r}" for key, value in self.changes.items())
            return f"quorum.run(..., {', '.join(keywords)})"
        kept = [given for given in arguments if key_of(given) not in self.changes]
        changes = (f"{key}={_as_typed(value)}" for key, value in self.changes.items())
        return shlex.join(["quorum", "run", *kept, *changes])


def key_of(argument: str) -> str:
    return argument.lstrip("+~").partition("=")[0]


def _dotted(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        yield from (f"{key}.{k}" for k in _dotted(value)) if isinstance(value, Mapping) else [key]


def _as_typed(value: str | float | list[str]) -> str:
    if isinstance(value, list):
        return f"[{','.join(value)}]"
    return value if isinstance(value, str) else f"{value:g}"
