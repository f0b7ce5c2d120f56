"""Guess the languages that the names of files and columns stand for."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from quorum.core.language_id import language_other_than
from quorum.core.languages import ENGLISH, EUROPEAN, Direction, Language, parse_language
from quorum.io.tables import Table

# en-de, en_de and eng-deu, or `ende` as MQM files write it.
_PAIR = re.compile(
    r"(?<![a-z])(?:(?=([a-z]{2,3})[-_]([a-z]{2,3})(?![a-z]))|(en)([a-z]{2})\.|(zh)(en)\.)"
)
# Codes that are more often words, as in `my-de.csv` and `run-fr.csv`.
_WORDS = re.compile(r"an|as|may|mon|my|no|or|run|sin|so|sun|to")


def common_language(text: str) -> Language | None:
    """Only one with a two-letter code or a FLORES+ tag, as almost any three letters are a code."""
    language = parse_language(text)
    is_tag = re.fullmatch(r"[a-z]{3}_[A-Z][a-z]{3}", text)
    return language if language and (len(language.iso639_1) == 2 or is_tag) else None


def direction_in_path(path: str) -> Direction | None:
    """The pair in the name of the file, or else of its folder."""
    for part in reversed(PurePath(path).parts[-2:]):
        found = []
        for match in _PAIR.finditer(part.lower()):
            codes = [code for code in match.groups() if code and not _WORDS.fullmatch(code)]
            source, target = (*map(common_language, codes), None, None)[:2]
            # `mt-de` is machine translation into German.
            if source and target and source != target and ("mt" not in codes or "en" in codes):
                found.append(Direction(source, target))
        # opus-mt-en-de is not Maltese to English, and opus-mt-de-en is not either.
        if found:
            return min(found, key=lambda d: (d.source != ENGLISH, d.target != ENGLISH))
    return None


def direction_of_text_files(source: str, translations: Sequence[str]) -> Direction | None:
    """What a pair in a name says, or else extensions such as `.de`."""
    if named := next(filter(None, map(direction_in_path, (source, *translations))), None):
        return named
    target = next(filter(None, map(language_of_extension, translations)), None)
    origin = language_of_extension(source)
    return Direction(origin if origin != target else None, target) if target else None


def language_of_extension(path: str) -> Language | None:
    extension = PurePath(path.removesuffix(".gz")).suffix[1:]
    # Machine and human translation, and `src`, which is also a code of Sardinian.
    return None if extension in ("mt", "ht", "src") else common_language(extension)


def language_of_column(table: Table, column: str) -> Language | None:
    """The language that a heading names. For one such as `no` or `Yi`, the cells must be in it."""
    language = common_language(column)
    if not language or language in (ENGLISH, *EUROPEAN):
        return language
    cells = [row[column] for row in table.rows[:200]]
    text = "".join(cells)
    is_text = sum(map(str.isalpha, text)) > sum(map(str.isdigit, text))
    return language if is_text and not language_other_than(language.name, cells) else None
