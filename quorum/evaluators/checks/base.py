"""What a check looks at, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_MOST_NAMED = 5
_LONGEST_QUOTE = 80


@dataclass(frozen=True, slots=True)
class Output:
    """A model's answer, without its reasoning block, and what it answers."""

    text: str
    source: str = ""
    reference: str | None = None
    # A name from quorum.core.languages.
    language: str | None = None
    # In a dialogue, the model's replies. They are checked in place of `text`.
    replies: Sequence[str] = ()
    source_language: str = "english"
    metadata: Mapping[str, str] = field(default_factory=dict)
    more_references: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class CheckOutcome:
    # From 0 to 1. None where the check could not be run, which is no fault of the model's.
    score: float | None
    # Why the score is not 1: "is empty" of the output, or why the check was not run.
    detail: str = ""

    @property
    def passed(self) -> bool:
        return self.score == 1

    @property
    def problem(self) -> str:
        """The detail as a whole clause."""
        if self.passed:
            return ""
        return f"not run: {self.detail}" if self.score is None else f"the output {self.detail}"


PASSED = CheckOutcome(1.0)


def failed(detail: str) -> CheckOutcome:
    return CheckOutcome(0.0, detail)


def share_sound(total: int, faulty: Sequence[str], fault: str) -> CheckOutcome:
    """The share of `total` things that are not among the faulty ones."""
    if not faulty:
        return PASSED
    return CheckOutcome(1 - len(faulty) / total, f"{fault} {listed(faulty)}")


def listed(texts: Sequence[str]) -> str:
    more = f" and {len(texts) - _MOST_NAMED} more" if len(texts) > _MOST_NAMED else ""
    return ", ".join(map(quoted, texts[:_MOST_NAMED])) + more


def quoted(text: str) -> str:
    """In quotation marks, and cut if long. repr() would double a pattern's backslashes."""
    return f"'{text}'" if len(text) <= _LONGEST_QUOTE else f"'{text[:_LONGEST_QUOTE]}…'"
