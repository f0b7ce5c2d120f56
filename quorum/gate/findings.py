"""What a gate finds, and the verdict that follows from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import ModelWrapValidatorHandler, computed_field, model_validator
from pydantic_core import to_jsonable_python

from quorum.config.base import Frozen
from quorum.version import __version__

# A defect fails the gate, a doubt keeps it from passing, and a condition says what it rests on.
Kind = Literal["defect", "doubt", "condition"]
# What a policy's rule yields: the code and the text of each of its findings.
Reasons = Iterator[tuple[str, str]]
# Of an entry. "info": PASS does not rest on it.
Status = Literal["ok", "info", "warn", "FAIL"]


class Verdict(StrEnum):
    PASS = "PASS"
    DEGRADED = "DEGRADED"
    FAIL = "FAIL"

    @property
    def exit_status(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Finding:
    """Programs read `code` and `about`, and people read `text`."""

    kind: Kind
    code: str
    text: str
    # Such as {"case": "refund"}, or a model, anchor, task and language. Null for the whole.
    about: dict[str, str] | None = None


def texts(findings: Iterable[Finding], kind: Kind) -> tuple[str, ...]:
    return tuple(finding.text for finding in findings if finding.kind == kind)


class Example(Frozen):
    """An item behind a defect. Long texts are cut."""

    item_id: str
    source: str
    output: str
    anchor_output: str | None
    why: str


@dataclass(frozen=True, slots=True)
class GateEntry:
    """A case of a suite, or a comparison of a run, as it is printed."""

    name: str
    status: Status
    cells: Sequence[str]
    problems: Sequence[str] = ()
    output: str | None = None
    examples: Sequence[Example] = ()


@dataclass(frozen=True)
class Summary:
    """What the terminal, Markdown and JUnit show of a report, besides its findings."""

    subject: str
    # What the entries are, such as "Case", and the headings of their cells.
    kind: str
    columns: Sequence[str]
    entries: Sequence[GateEntry]
    # A name and a value each.
    signals: Sequence[tuple[str, str]]
    # The report's doubts in fewer lines, where they repeat.
    doubts: Sequence[str] = ()


class Derived(Frozen):
    """A record whose conclusions are computed fields. Loading refuses ones that were altered."""

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_other_conclusions(cls, given: Any, load: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return load(given)
        stated = [name for name in cls.model_computed_fields if name in given]
        record = load({name: value for name, value in given.items() if name not in stated})
        for name in stated:
            if to_jsonable_python(getattr(record, name)) != to_jsonable_python(given[name]):
                raise ValueError(f"{name} does not follow from the evidence.")
        return record


class GateReport(Derived):
    """What was measured, with the findings that a policy draws from it and their verdict."""

    version: str = __version__

    def apply_policy(self) -> Iterable[Finding]:
        raise NotImplementedError

    def summary(self) -> Summary:
        raise NotImplementedError

    @computed_field
    @property
    def verdict(self) -> Verdict:
        return Verdict.FAIL if self.defects else Verdict.DEGRADED if self.doubts else Verdict.PASS

    @computed_field
    @property
    def defects(self) -> tuple[str, ...]:
        return texts(self.findings, "defect")

    @computed_field
    @property
    def doubts(self) -> tuple[str, ...]:
        return texts(self.findings, "doubt")

    @computed_field
    @property
    def conditions(self) -> tuple[str, ...]:
        return texts(self.findings, "condition")

    @computed_field
    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(self.apply_policy())
