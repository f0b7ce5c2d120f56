"""Languages and translation directions, and the names and codes by which users write them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from quorum.core.errors import unknown


@dataclass(frozen=True)
class Language:
    # Its identity in stores and reports: the English name in lower case, without hyphens.
    name: str
    # The three-letter code, for a language that has none of two.
    iso639_1: str
    iso639_3: str
    flores: str
    flores_variety: str | None = None


@dataclass(frozen=True)
class Direction:
    """A target language, and the source language if that was stated."""

    source: Language | None
    target: Language

    def __str__(self) -> str:
        """The spelling that settings are kept in: "german", "english-german"."""
        return f"{self.source.name}-{self.target.name}" if self.source else self.target.name

    @property
    def name(self) -> str:
        return direction_name((self.source or ENGLISH).name, self.target.name)


# What `language=all` means for shipped data sets.
EUROPEAN = (
    Language("basque", "eu", "eus", "eus_Latn"),
    Language("bulgarian", "bg", "bul", "bul_Cyrl"),
    Language("catalan", "ca", "cat", "cat_Latn"),
    Language("croatian", "hr", "hrv", "hrv_Latn"),
    Language("czech", "cs", "ces", "ces_Latn"),
    Language("danish", "da", "dan", "dan_Latn"),
    Language("dutch", "nl", "nld", "nld_Latn"),
    Language("estonian", "et", "est", "ekk_Latn"),
    Language("finnish", "fi", "fin", "fin_Latn"),
    Language("french", "fr", "fra", "fra_Latn"),
    Language("galician", "gl", "glg", "glg_Latn"),
    Language("german", "de", "deu", "deu_Latn"),
    Language("greek", "el", "ell", "ell_Grek"),
    Language("hungarian", "hu", "hun", "hun_Latn"),
    Language("irish", "ga", "gle", "gle_Latn"),
    Language("italian", "it", "ita", "ita_Latn"),
    Language("latvian", "lv", "lav", "lvs_Latn"),
    Language("lithuanian", "lt", "lit", "lit_Latn"),
    Language("maltese", "mt", "mlt", "mlt_Latn"),
    Language("polish", "pl", "pol", "pol_Latn"),
    Language("portuguese", "pt", "por", "por_Latn", "Brazilian Portuguese"),
    Language("romanian", "ro", "ron", "ron_Latn"),
    Language("slovak", "sk", "slk", "slk_Latn"),
    Language("slovenian", "sl", "slv", "slv_Latn"),
    Language("spanish", "es", "spa", "spa_Latn", "Latin American Spanish"),
    Language("swedish", "sv", "swe", "swe_Latn"),
)
ENGLISH = Language("english", "en", "eng", "eng_Latn")

_BY_ALIAS = {
    alias.casefold(): language
    for language in (*EUROPEAN, ENGLISH)
    for alias in (
        language.name,
        language.iso639_1,
        language.iso639_3,
        language.flores,
        language.flores.partition("_")[0],
    )
}
_BY_ALIAS["slovene"] = _BY_ALIAS["slovenian"]

# `fr-ca` could be French in Canada or French to Catalan. These are locales in CLDR, as is every
# language in its own main region (`sv-se`). After `en`, only large regions count.
_LOCALES = {
    "ar": "ae bh dz kw lb om sa tn",
    "ca": "fr it",
    "da": "gl",
    "de": "be ch it li lu",
    "el": "cy",
    "en": "ie ng sg za",
    "es": "ar bo br co cr cu pa sv ve",
    "fr": "be bi ca ch dz ga gn ht km lu mg ml mr ne rw sc sn tg tn",
    "hr": "ba",
    "it": "ch sm",
    "nl": "be sr",
    "pt": "ch cv lu mo st tl",
    "sr": "ba",
    "sv": "fi",
    "zh": "sg tw",
}
# Hebrew and Tagalog, as many translation systems still write them.
_FORMER_CODES = ("iw", "tl")
# A language, script, region and FLORES+ variant: sr_Latn_RS, es-419, cat_Latn_vale1252.
_TAG = re.compile(r"([a-z]{2,3})(?:_([a-z]{4}))?(?:_([a-z]{2}|\d{3}))?(?:_[a-z]{4}\d{4})?")
_LOCALE = re.compile(r"(?<![a-z])([a-z]{2,3})(?:[-_][a-z]{4})?[-_]([a-z]{2}|\d{3})$", re.IGNORECASE)
_SEPARATOR = re.compile(r"\s*(?:->|→|>|-|_|\sto\s)\s*", re.IGNORECASE)
_LONGEST_TEXT = 120
# ISO 639's codes for "unknown", "several", "none" and private use.
_NO_LANGUAGE = re.compile(r"und|mul|mis|zxx|q[a-t][a-z]")


def find_direction(text: str) -> Direction:
    """The direction that `cs-uk` or `czech-ukrainian` means, or a language as a target."""
    if direction := parse_direction(text):
        return direction
    raise unknown("language", text, (known.name for known in _BY_ALIAS.values()))


def find_language(text: str) -> Language:
    """The language that a name, an ISO 639 code, a locale such as de-AT or a FLORES+ code means."""
    return find_direction(text).target


@lru_cache(maxsize=4096)
def parse_direction(text: str, *, is_pair: bool = False) -> Direction | None:
    """With `is_pair`, the text is known to name two languages, so `de-it` is no locale."""
    if len(text := text.strip()) > _LONGEST_TEXT:
        return None
    pair = next(_pairs(text), None) if is_pair else None
    if not pair and (language := parse_language(text)):
        return Direction(None, language)
    return pair or next(_pairs(text), None)


def _pairs(text: str) -> Iterator[Direction]:
    # In `en-zh_CN` the underscore belongs to a locale, so it is tried last.
    for cut in sorted(_SEPARATOR.finditer(text), key=lambda cut: cut[0] == "_"):
        source, target = parse_language(text[: cut.start()]), parse_language(text[cut.end() :])
        if source and target:
            yield Direction(source, target)


@lru_cache(maxsize=4096)
def parse_language(text: str) -> Language | None:
    """None for a direction, and for anything else that is not one language."""
    alias = (text := text.strip()).casefold().replace("-", "_")
    if alias in _BY_ALIAS:
        return _BY_ALIAS[alias]
    if tag := _TAG.fullmatch(alias):
        code, script, region = tag.groups()
        # Capitals mark a region: `en-CA` is English in Canada, and `en-ca` is English to Catalan.
        is_marked = script or (text[0].islower() and text[-1].isupper())
        if region and not is_marked and not _is_region(code, region):
            return None
        if language := _from_code(code, script, region):
            return language
    return _from_name(text.casefold())


def _is_region(code: str, region: str) -> bool:
    import langcodes

    other = _from_code(region)
    is_language = other and (other.iso639_1 == region or region in _FORMER_CODES)
    if not is_language or region in (code, *_LOCALES.get(code, "").split()):
        return True
    return bool(_from_code(code)) and langcodes.get(code).maximize().territory == region.upper()


def _from_code(code: str, script: str | None = None, region: str | None = None) -> Language | None:
    """A locale is its language. A script other than the usual one makes a language of its own."""
    import langcodes
    from langcodes.data_dicts import NORMALIZED_MACROLANGUAGES

    if not code.isalpha() or _NO_LANGUAGE.fullmatch(code) or not langcodes.tag_is_valid(code):
        return None
    tag = langcodes.get(code).prefer_macrolanguage()
    code = tag.language or code
    usual = langcodes.get(code).maximize().script
    if not script and region and code not in _BY_ALIAS:
        script = langcodes.Language.make(code, territory=region.upper()).maximize().script
    # Korean's `Kore` is Hangul with Han characters.
    usual, script = (s and s.title().replace("Kore", "Hang") for s in (usual, script or usual))
    if not langcodes.tag_is_valid(f"und-{script}"):
        return None
    if code in _BY_ALIAS and script == usual:
        return _BY_ALIAS[code]
    # CLDR's "Bangla" is Bengali in ISO 639 and in test sets.
    name = "bengali" if code == "bn" else tag.language_name().casefold().replace("-", " ")
    # Where two languages share a name, or it reads as another's code, the code tells them apart.
    marks = [code] if _code_of(name) != code else []
    marks += [langcodes.Language.make(script=script).script_name()] if script != usual else []
    name += "".join(f" ({mark.casefold().replace('-', ' ')})" for mark in marks)
    # FLORES+ goes by the individual language: Mandarin for Chinese.
    members = (one for one, macro in NORMALIZED_MACROLANGUAGES.items() if macro == code and one[2:])
    iso639_3 = tag.to_alpha3()
    return Language(name, code, iso639_3, f"{next(members, iso639_3)}_{script}")


def _from_name(name: str) -> Language | None:
    """A name, after which brackets may hold a code, a script or a region: "German (Austria)"."""
    import langcodes

    head, _, mark = name.removesuffix(")").rpartition(" (")
    if head and len(mark) <= 3 and (language := _from_code(mark)) and language.name == name:
        return language
    if found := _lookup("language", name):
        tag = langcodes.get(found)
        return _from_code(tag.language or found, tag.script, tag.territory)
    if head and (script := _lookup("script", mark)) and (base := _from_name(head)):
        return _from_code(base.iso639_1, script)
    if head and (region := _lookup("territory", mark)) and (base := _from_name(head)):
        return _from_code(base.iso639_1, None, region)
    return None


def _code_of(name: str) -> str | None:
    """The code of the language that this name would be read as."""
    import langcodes

    tag = name if len(name) <= 3 and langcodes.tag_is_valid(name) else _lookup("language", name)
    return tag and langcodes.get(tag).prefer_macrolanguage().language


def _lookup(kind: str, name: str) -> str | None:
    """By the whole name, since `langcodes.find` takes "french-catalan" for French."""
    from language_data.names import normalize_name

    is_name = name.isprintable() and name == name.strip("-,")
    found = _names(kind).get(normalize_name(name)) if is_name else None
    return found[0].decode() if found else None


@lru_cache
def _names(kind: str) -> Any:
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/en/name_to_{kind}.marisa"))


@lru_cache(maxsize=4096)
def locale_in(text: str, target: Language) -> str | None:
    """The target's locale in a language or a direction as written: "pt-BR" in `en-pt_br`."""
    found = _LOCALE.search(text.strip()[-_LONGEST_TEXT:])
    is_target = found and parse_language(found[0]) == target
    if found and is_target:
        return f"{found[1].lower()}-{found[2].upper()}"
    region = _region_in_name(text.strip().casefold()) if parse_language(text) == target else None
    return region and f"{target.iso639_1}-{region}"


@lru_cache(maxsize=4096)
def _region_in_name(name: str) -> str | None:
    """The region of "Brazilian Portuguese" or "Portuguese (Brazil)"."""
    import langcodes

    if " " not in name:
        return None
    if found := _lookup("language", name):
        return langcodes.get(found).territory
    mark = name.removesuffix(")").rpartition(" (")[2]
    return _lookup("territory", mark) if name.endswith(")") and len(mark) > 3 else None


@lru_cache(maxsize=4096)
def variety_name(language: Language, locale: str) -> str:
    """As prompts name it: "Portuguese (Brazil)", "Serbian (Latin, Serbia)"."""
    import langcodes

    code, _, region = locale.partition("-")
    tag, name = langcodes.Language.make(code, territory=region), language.name.title()
    # mBART's `ar_AR` and `fr_XX` name no region.
    if not (region.isdigit() or tag.speaking_population()):
        return name
    head = f"{name[:-1]}, " if name.endswith(")") else f"{name} ("
    return f"{head}{tag.territory_name()})"


def direction_name(source: str, target: str) -> str:
    """A direction's identity: "czech-ukrainian", or the target alone if the source is English."""
    return target if source == ENGLISH.name else f"{source}-{target}"


def split_direction(name: str) -> tuple[str, str]:
    """The source and target language of a `direction_name`."""
    source, _, target = name.rpartition("-")
    return source or ENGLISH.name, target


def direction_label(name: str, variety: str | None = None, *, in_full: bool = False) -> str:
    """For people: "Czech to Ukrainian". Unless `in_full`, an English source is left out."""
    source, target = split_direction(name)
    prefix = f"{source.title()} to " if in_full or source != ENGLISH.name else ""
    return prefix + (variety or target.title())


def direction_labels(names: Iterable[str]) -> list[str]:
    """For a list, in which "Czech to English and German" would seem to have one source."""
    names = list(names)
    mixed = any(split_direction(name)[0] != ENGLISH.name for name in names)
    return [direction_label(name, in_full=mixed) for name in names]


def direction_fields(name: str) -> dict[str, str]:
    """A direction as the files that users read have it."""
    source, target = split_direction(name)
    return {"language": target, "source_language": source}


def spellings(name: str) -> tuple[str, str]:
    """The settings' keys that apply to a direction: its own, and then its target language's."""
    source, target = split_direction(name)
    return f"{source}-{target}", target


def matching(wanted: Direction, names: Iterable[str], source: Language = ENGLISH) -> list[str]:
    """The directions that a user means. A language alone is the one from `source`, or else all."""
    into = [name for name in names if split_direction(name)[1] == wanted.target.name]
    exact = direction_name((wanted.source or source).name, wanted.target.name)
    return [exact] if exact in into else [] if wanted.source else into
