"""How each language writes numbers, from CLDR: its decimal mark, its multipliers, its numerals."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import regex
from babel import Locale, localedata
from unicode_rbnf import FormatPurpose, RbnfEngine

from quorum.core.languages import find_language

_ABBREVIATIONS = {"k": 3, "m": 6, "mn": 6, "mln": 6, "mio": 6, "b": 9, "bn": 9, "tn": 12}
_ENGLISH = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_MYRIADS = {"万": 4, "萬": 4, "亿": 8, "億": 8}
# These have other senses too: 千克 is a kilogram, 조 an article of a law, and Irish "míle" a mile.
_DOUBTFUL = {"十": 1, "百": 2, "千": 3, "兆": 12, "십": 1, "백": 2, "조": 12, "míle": 3, "mhíle": 3}
_NOT_IN_CLDR = {
    "ca": {"mil": 3},
    "el": {"εκατ": 6, "εκατομμυρίων": 6, "δισεκατομμυρίων": 9, "τρισεκατομμυρίων": 12},
    "eu": {"mila": 3},
    "gl": {"mil": 3},
    "mt": {"elf": 3, "elef": 3, "miljun": 6, "biljun": 9, "triljun": 12},
    "pt": {"bilião": 12, "biliões": 12},
}
_SHORTEST_STEM = 4
_ROMAN = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_LARGEST_SPELT_OUT = 10**15
_COMPOUNDS = (*range(11, 100), *range(100, 1000, 100), *range(1000, 10_000, 1000))
_ROMAN_WORD = regex.compile(r"\b([IVX]+)(?:e|ème)?\b")
_WORD = regex.compile(r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}]+|\d+")
_NEXT_WORD = regex.compile(
    r"""(?V1)[-\s]?(?:(?:de|il|bat)\ |[多余餘여])?
    (?P<word>[\p{Han}\p{Hangul}]|[[\p{L}\p{M}]--[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]]+)""",
    regex.VERBOSE,
)


@dataclass(frozen=True)
class Multiplier:
    # Of ten.
    power: int
    end: int
    # False for what may be another word: "m", or the "million" in "millionaires".
    is_sure: bool


def multiplier_at(text: str, at: int, language: str) -> Multiplier | None:
    """The word that follows a number at that position, if it is one such as "million" or 万."""
    if not (found := _NEXT_WORD.match(text, at)):
        return None
    power, is_sure = _power_of(found["word"].casefold(), language)
    return Multiplier(power, found.end(), is_sure) if power else None


@lru_cache(maxsize=65_536)
def _power_of(word: str, language: str) -> tuple[int, bool]:
    """The power of ten that the word stands for, or 0, and whether it surely does."""
    sure, doubtful, stems = _multipliers(language)
    prefixes = (word[:length] for length in range(min(len(word), 20), _SHORTEST_STEM - 1, -1))
    power = sure.get(word) or doubtful.get(word) or next(filter(None, map(stems.get, prefixes)), 0)
    return power, word in sure and word not in _DOUBTFUL


@lru_cache
def knows_multipliers(language: str) -> bool:
    """CLDR gives a language without data of its own the letters K, M, G and T."""
    words = _compact_forms(language, "long").keys() - set("kmgt")
    return bool(words) or _code(language) in _NOT_IN_CLDR


@lru_cache
def _multipliers(language: str) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
    """The powers of whole words, of abbreviations and loans, and of inflected words' stems."""
    words = _compact_forms(language, "long") | _NOT_IN_CLDR.get(_code(language), {})
    words = {word: power for word, power in words.items() if len(word) > 1 or not word.isascii()}
    doubtful = _ABBREVIATIONS | _ENGLISH | _DOUBTFUL | _compact_forms(language, "short")
    stems = {
        stem: power
        for word, power in words.items()
        for stem in (word[:-2], word[:-1], word)
        if len(stem) > _SHORTEST_STEM or stem == word
    }
    # "milli" begins both "million" and "milliard".
    stems = {s: p for s, p in stems.items() if all(words[w] == p for w in words if w.startswith(s))}
    return words | _MYRIADS, doubtful, stems


def _compact_forms(language: str, width: str) -> dict[str, int]:
    """CLDR's pattern for 10,000,000 is "00 million". Those of several words follow from these."""
    forms = {}
    for patterns in _locale(language).compact_decimal_formats.get(width, {}).values():
        for magnitude, pattern in patterns.items():
            words = regex.findall(r"[\p{L}\p{M}]+", pattern.pattern)
            if len(words) == 1 and (zeros := pattern.pattern.count("0")):
                forms[words[0].casefold()] = len(magnitude) - zeros
    return forms


@lru_cache
def decimal_mark(language: str) -> str:
    return str(_locale(language).number_symbols["latn"]["decimal"])


def months_in(text: str, language: str) -> set[int]:
    """The months that the text names, counted from 1."""
    words = _words(text)
    return {month for name, month in _months(language).items() if name in words}


@lru_cache
def _months(language: str) -> dict[str, int]:
    uses = _locale(language).months.values()
    names = (use[width] for use in uses for width in ("wide", "abbreviated"))
    return {_sought(name): month for by_month in names for month, name in by_month.items()}


def is_spelt_out(number: int, text: str, language: str) -> bool:
    """Whether the text has it in words or Roman numerals, and not just in another: "forty-two"."""
    if not 0 <= number < _LARGEST_SPELT_OUT:
        return False
    if 1 < number < 40 and "X" * (number // 10) + _ROMAN[number % 10] in _ROMAN_WORD.findall(text):
        return True
    words, own = _words(text), _numerals(number, language)
    if not (found := [word.strip() for word in own if word in words]):
        return False
    others = {word for other in _COMPOUNDS for word in _numerals(other, language)} - own
    for word in sorted(others, key=len, reverse=True):
        if any(one in word for one in found):
            words = words.replace(word, " ")
    return any(word in words for word in own)


def _words(text: str) -> str:
    """In lower case, with one space around each word, or each character of a script without any."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _sought(word: str) -> str:
    """All but the shortest words may have an ending, or begin a compound: "zwölfjährig"."""
    return _words(word) if len(word.strip(".")) < _SHORTEST_STEM else _words(word).rstrip()


@lru_cache(maxsize=8192)
def _numerals(number: int, language: str) -> frozenset[str]:
    """The cardinal and ordinal, spelt out in each form that CLDR has: "twelve", "twelfth"."""
    forms: set[str] = set()
    if engine := _speller(_code(language)):
        for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
            # Many languages have no rules for ordinals, which the library raises as any error.
            with suppress(Exception):
                forms.update(engine.format_number(number, purpose).text_by_ruleset.values())
    return frozenset(map(_sought, forms))


@lru_cache
def _speller(code: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


def _code(language: str) -> str:
    return find_language(language).iso639_1


@lru_cache
def _locale(language: str) -> Locale:
    code, script = _code(language), find_language(language).flores.partition("_")[2]
    return Locale.parse(next(filter(localedata.exists, (f"{code}_{script}", code, "root"))))
