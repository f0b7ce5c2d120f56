"""Counts and lists in the gate's sentences."""

from collections.abc import Sequence

_MOST_NAMED = 5


def count(n: int, noun: str) -> str:
    return f"{n} {noun}" if n == 1 else f"{n} {noun}s"


def some(names: Sequence[str], noun: str) -> str:
    """Such as "2 cases ('a', 'b')"."""
    more = ", ..." if len(names) > _MOST_NAMED else ""
    return f"{count(len(names), noun)} ({', '.join(map(repr, names[:_MOST_NAMED]))}{more})"
