"""Lists of names in the gate's sentences."""

from collections.abc import Sequence

from quorum.reporting.formats import counted

_MOST_NAMED = 5


def some(names: Sequence[str], noun: str) -> str:
    """Such as "2 cases ('a', 'b')"."""
    more = ", ..." if len(names) > _MOST_NAMED else ""
    return f"{counted(len(names), noun)} ({', '.join(map(repr, names[:_MOST_NAMED]))}{more})"
