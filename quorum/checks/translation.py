"""What a translation must change, and what it must keep."""

import re
from collections import Counter

from quorum.checks.base import PASSED, Finding, Output, counted, failed

_WORD = re.compile(r"[^\W\d_]+")
# Fewer ordinary words than this may be a name, a code or a loan that needs no translation.
_FEWEST_WORDS = 4
_COPIED_SHARE = 0.8

_PLACEHOLDER = re.compile(
    r"""
    \{\{[^{}]{1,80}\}\}                                     # {{name}}
    | [$%]?\{[\w.:!<>^+\#-]{0,80}\}                         # {name}, {0:.2f}, ${name}
    | %(?:\d{1,3}\$|\(\w{1,80}\))?(?:\d{0,3}(?:\.\d{1,3})?l{0,2}[sdif]\b|@)   # %s, %1$d, %(n)s
    | </?[A-Za-z][\w:-]{0,40}(?=[\s/>])(?=[^<>]{0,500}>)     # a tag, whose attributes may change
    """,
    re.VERBOSE,
)
_DIGITS = re.compile(r"\d+")
# Digits with the separators that some language puts between them.
_NUMBER = re.compile(r"\d+(?:[.,:'’]\d+|[ \u00a0\u202f\u2009]\d{3}(?!\d))*")
_TIME = re.compile(r"(?<![\d.,:])(\d{1,2})(?:[:.](\d\d))? ?([ap])\.?m\b", re.IGNORECASE)


def untranslated(output: Output) -> Finding:
    if output.language != "english" and _is_copy(output.text, output.source):
        # Where the reference keeps the source too, there was nothing to translate.
        if output.reference is None or not _is_copy(output.reference, output.source):
            return failed("repeats the source instead of translating it")
    return PASSED


def _is_copy(text: str, source: str) -> bool:
    """Whether the text is mostly the source's own words, names aside."""
    words = [word for word in text.split() if word.isalpha() and word.islower()]
    if len(words) < _FEWEST_WORDS:
        return False
    return sum(map(set(source.split()).__contains__, words)) >= _COPIED_SHARE * len(words)


def placeholders(output: Output) -> Finding:
    wanted = Counter(_PLACEHOLDER.findall(output.source))
    if not wanted:
        return PASSED
    lost = wanted - Counter(_PLACEHOLDER.findall(output.text))
    names = [name + ">" if name[0] == "<" else name for name in lost.elements()]
    return counted(wanted.total(), names, "lost the placeholder")


def numbers(output: Output) -> Finding:
    wanted = dict.fromkeys(_NUMBER.findall(output.source))
    lost = _lost(list(wanted), output.text)
    if lost and output.reference:
        # The reference shows which numbers a good translation spells out or converts.
        excused = set(_lost(lost, output.reference))
        lost = [number for number in lost if number not in excused]
    return counted(len(wanted), lost, "lost the number")


def _lost(wanted: list[str], text: str) -> list[str]:
    if not wanted:
        return []
    found = {"".join(_DIGITS.findall(number)) for number in _NUMBER.findall(text)}
    found.update(_DIGITS.findall(text))
    return [number for number in wanted if "".join(_DIGITS.findall(number)) not in found]
