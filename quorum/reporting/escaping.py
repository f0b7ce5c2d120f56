"""Users' and models' text, made to stay text in Markdown, LaTeX and a terminal."""

import re
from functools import lru_cache

# Control characters move a terminal's cursor, and direction overrides reorder what follows them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LINE_BREAKS = re.compile(r"[\t\r\n]+")
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~&$@\#!]
    | (?<![^\W_])_ | _(?![^\W_])    # inside a word, an underscore is no emphasis
    | :(?=//|[\w+-]+:)              # links and emoji names
    | (?<=www)\.
    | ^[-+=](?=[-+=\s]|$)           # bullets and rules
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)](?:\s|$))")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
)


def plain(text: str) -> str:
    """One line in which each control character is spelt out."""
    line = _LINE_BREAKS.sub(" ", text)
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


# The cells of tables repeat.
@lru_cache(maxsize=4096)
def markdown(text: str) -> str:
    """One line that Markdown shows as typed, in a paragraph or a table cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", plain(text).strip())
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def latex(text: str) -> str:
    """One line that LaTeX sets as typed. Two hyphens would become a dash."""
    return "{}".join(part.translate(_LATEX) for part in re.split("(?<=-)(?=-)", plain(text)))
