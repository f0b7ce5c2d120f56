"""What a translation must change: its language, and its words."""

import re
from dataclasses import replace
from functools import lru_cache

import regex

from quorum.core.language_id import other_language, prose_in, without_markup
from quorum.core.scripts import other_script
from quorum.core.text import canonical
from quorum.evaluators.checks.base import PASSED, CheckOutcome, Output, failed, share_sound

# Fewer ordinary words than this may be a name, a code or a loan that needs no translation.
_FEWEST_WORDS = 4
_LONGEST_NAME = 5
_SHORTEST_LINE = 20
_COPIED_SHARE = 0.8
_PUNCTUATION = ".,;:!?()\"'“”‘’।،؟"
_WORD = regex.compile(r"[\p{Ll}\p{Lo}\p{Lm}\p{M}]+")
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]+"
)
# The blocks that hold those scripts, which are much quicker to look for.
_MAY_BE_UNSPACED = re.compile("[\u0e00-\u19ff\u2e80-\U0010ffff]")


def wrong_language(output: Output, expected: str | None) -> CheckOutcome:
    if expected is None:
        return CheckOutcome(None, "no language is given")
    if other := other_language(output.text, expected):
        return failed(f"is in {other}, not {expected.title()}")
    if script := other_script(prose_in(output.text), expected):
        # The reference shows where a good answer keeps a command, a title or a quotation.
        reference = output.reference if expected == output.language else None
        if script != other_script(prose_in(reference or ""), expected):
            return failed(f"is in {script}, not {expected.title()}")
    return PASSED


def wrong_lines(output: Output, expected: str | None) -> CheckOutcome:
    """The share of lines in the right language, after Marchisio et al. (2024).

    It passes over code, and lines that the source or the reference holds too.
    """
    if not (whole := wrong_language(output, expected)).passed:
        return whole
    lines = [line for line in map(str.strip, prose_in(output.text).splitlines()) if line]
    faulty = [
        line
        for line in (lines if lines[1:] else ())
        if len(line) >= _SHORTEST_LINE and line not in f"{output.source}\n{output.reference}"
        if not wrong_language(replace(output, text=line), expected).passed
    ]
    return share_sound(len(lines), faulty, "has in another language")


def untranslated(output: Output) -> CheckOutcome:
    if output.language == output.source_language or not _is_copy(output.text, output.source):
        return PASSED
    # Where the reference keeps the source too, there was nothing to translate.
    if output.reference and _is_copy(output.reference, output.source):
        return PASSED
    return failed("repeats the source instead of translating it")


# A report asks twice about each output: for its counts, and for a task's check.
@lru_cache(maxsize=16)
def _is_copy(text: str, source: str) -> bool:
    """Whether the text is the source, or mostly its words, names aside."""
    tokens, source_tokens = _tokens(text), _tokens(source)
    copied = sum(map(_is_word, filter(set(source_tokens).__contains__, tokens)))
    if tokens == source_tokens:
        return copied >= _FEWEST_WORDS - 1 or (copied > 0 and len(tokens) > _LONGEST_NAME)
    return copied >= _FEWEST_WORDS and copied >= _COPIED_SHARE * sum(map(_is_word, tokens))


@lru_cache(maxsize=65_536)
def _is_word(token: str) -> bool:
    return bool(_WORD.fullmatch(token.strip(_PUNCTUATION)))


def _tokens(text: str) -> list[str]:
    """Words outside markup. In a script without spaces, overlapping runs of three characters."""
    text = canonical(without_markup(text))
    if not text.isascii() and _MAY_BE_UNSPACED.search(text):
        text = _UNSPACED.sub(_trigrams, text)
    return text.split()


def _trigrams(run: regex.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 3] for at in range(max(1, len(run[0]) - 2)))} "
