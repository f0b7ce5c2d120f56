"""Whether a text is in another script than its language's, by Unicode's script property."""

import re
from functools import lru_cache

import regex

from quorum.core.languages import find_language

# ISO 15924's codes for a mixture, or for a variant that Unicode does not tell apart.
_UNICODE_SCRIPTS = {
    "Jpan": ("Hani", "Hira", "Kana"),
    "Hans": ("Hani",),
    "Hant": ("Hani",),
    "Hanb": ("Hani", "Bopo"),
    "Aran": ("Arab",),
}
_NAMED = (
    *("Latin", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Bengali", "Thai"),
    *("Hangul", "Hiragana", "Katakana", "Han"),
)
# A text with this share of its letters in the expected script is a mixture at worst.
_ENOUGH_SHARE = 0.2
# One letter alone may be a symbol, as π is.
_WORD = regex.compile(r"(?V1)(?:[\p{L}--[\p{Latin}\p{Common}]][\p{M}ー]*){2,}")
_BEYOND_LATIN = re.compile(r"[^\x00-\u036f\u1e00-\u1eff\u2000-\u20cf]")
_LATIN_WORD = regex.compile(r"(?<!\S)[(¿¡“„«]?(\p{Latin}[\p{Latin}\p{M}'’]*)[.,;:!?)”“»…]*(?!\S)")
_HAN = regex.compile(r"\p{Han}")
_HIRAGANA = regex.compile(r"\p{Hiragana}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
# Traditional Chinese has these in Hong Kong, though Taiwan's character set lacks them.
_IN_BOTH = "着户温税卧悦脱兑"


# A report asks twice about each output: for its counts, and for a task's check.
@lru_cache(maxsize=16)
def other_script(text: str, language: str) -> str | None:
    """What the text is written in instead, if that is clear: "Cyrillic script"."""
    if not (own := _letters_of(language)):
        return None
    is_latin = _script(language) == "Latn"
    if is_latin and (text.isascii() or not _BEYOND_LATIN.search(text)):
        return None
    if other := _other_han(text, language):
        return other
    counted = text
    if is_latin:
        # Names often stay in Latin letters whatever the script around them.
        first, *rest = text.split() or [""]
        counted = " ".join([first, *filter(str.islower, rest)])
    if (n_own := sum(map(len, own.findall(counted)))) > _ENOUGH_SHARE * len(text):
        return None
    foreign = own.sub("", "".join(_WORD.findall(text)))
    if len(foreign) > 1 and n_own < _ENOUGH_SHARE * (n_own + len(foreign)):
        name = max(_NAMED, key=lambda name: len(regex.findall(rf"\p{{{name}}}", foreign)))
        return f"{name} script" if regex.search(rf"\p{{{name}}}", foreign) else "another script"
    return "Latin script" if not own.search(text) and _is_latin_prose(text) else None


def _is_latin_prose(text: str) -> bool:
    """Not a name, a unit or a code, which any language may keep: "Thank you", but not "iPhone"."""
    words = _LATIN_WORD.findall(text)
    ordinary = sum(word.islower() and len(word) > 2 for word in words)
    return len(words) > 1 and 2 * ordinary >= len(words)


def _other_han(text: str, language: str) -> str | None:
    """Chinese and Japanese share Han characters, but not kana or their national character sets."""
    code, script = find_language(language).iso639_1, _script(language)
    if code not in ("zh", "ja"):
        return None
    han = _HAN.findall(text)
    simplified = [c for c in han if c.encode("gb2312", "ignore") and c not in _IN_BOTH]
    if code == "ja":
        chinese = [c for c in simplified if not c.encode("cp932", "ignore")]
        return "Chinese characters" if chinese and not _KANA.search(text) else None
    if len(_HIRAGANA.findall(text)) > max(1, len(han) / 2):
        return "Japanese kana"
    only_simplified = sum(not c.encode("cp950", "ignore") for c in simplified)
    only_traditional = sum(
        bool(c.encode("cp950", "ignore")) and not c.encode("gb2312", "ignore") for c in han
    )
    if script == "Hant" and only_simplified > 2 * only_traditional:
        return "simplified characters"
    if script == "Hans" and only_traditional > 2 * only_simplified:
        return "traditional characters"
    return None


@lru_cache
def _script(language: str) -> str:
    return find_language(language).flores.partition("_")[2]


@lru_cache
def _letters_of(language: str) -> regex.Pattern[str] | None:
    """Matches a run of its letters. None where CLDR or Unicode does not know its script."""
    script = _script(language)
    if script == "Latn" and "(latin)" not in language and not _has_usual_script(language):
        return None
    names = "".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(script, [script]))
    try:
        return regex.compile(f"[{names}]+")
    except regex.error:
        return None


def _has_usual_script(language: str) -> bool:
    """langcodes gives Latin for any language that it has no data on."""
    from langcodes.data_dicts import LIKELY_SUBTAGS

    return find_language(language).iso639_1 in LIKELY_SUBTAGS
