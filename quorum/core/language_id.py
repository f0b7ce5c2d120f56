"""Whether a text is in another language than the one asked for, by the CLD2 detector.

It errs towards silence: a false alarm can block a release, while a miss is still seen by judges.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import islice

import pycld2
import regex

from quorum.core.languages import ENGLISH, EUROPEAN, find_language, parse_language

_FEWEST_LETTERS = 20
_FEWEST_LETTERS_BETWEEN_RELATIVES = 60
_MOST_CHARACTERS = 4000
# A text with this percentage in the expected language is a mixture at worst.
_ENOUGH_PERCENT = 20
# The detector falls back on English when lost, with scores well below those of real English.
_LEAST_ENGLISH_SCORE = 750
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_MARKUP = re.compile(r"<[^<>\n]{1,200}>|https?://\S+")
_ICU_ARGUMENT = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
_ICU_KEY = re.compile(r"(?:(?<=\})|(?<=,))\s*=?\w+\s*\{")
_CASELESS = regex.compile(r"\p{Lo}{2}")
_CHUNKS = 10
_RELATIVES = (
    {"bg", "mk", "sr"},
    {"cs", "sk", "sl", "hr"},
    {"da", "sv", "no", "nn"},
    {"es", "pt", "gl", "ca"},
    *({code, "oc", "ia"} for code in ("ca", "es", "fr", "gl", "it", "pt", "ro")),
    {"ru", "uk", "be"},
    {"hi", "mr", "ne", "sa"},
    {"ar", "fa", "ur", "ps"},
    {"tr", "az", "tk"},
    {"ja", "zh"},
)
# What the detector mistakes a language for, at any length.
_MISTAKEN_FOR = {
    "da": {"no"},
    "en": {"sco"},
    "es": {"gl"},
    "ga": {"gd"},
    "hr": {"bs", "sr"},
    "it": {"co"},
    "nl": {"af"},
    "af": {"nl"},
    "bho": {"hi"},
    "bs": {"hr", "sr"},
    "id": {"ms"},
    "ms": {"id"},
    "nb": {"no", "nn", "da"},
    "nn": {"no", "da"},
    "no": {"nn", "da"},
    "sr": {"bs", "hr"},
    "rn": {"rw"},
    "rw": {"rn"},
    "xh": {"zu"},
    "zu": {"xh"},
}


def without_markup(text: str) -> str:
    """Tags, links and a message's syntax are the same in every language."""
    if "{" in text and _ICU_ARGUMENT.search(text):
        text = _ICU_ARGUMENT.sub(" ", _ICU_KEY.sub(" ", text)).replace("}", " ")
    return _MARKUP.sub(" ", text) if "<" in text or "://" in text else text


@lru_cache(maxsize=16)
def prose_in(text: str) -> str:
    """The beginning of the text, without code and markup."""
    return without_markup(_CODE.sub(" ", text) if "`" in text else text)[:_MOST_CHARACTERS]


# A report asks twice about each output: for its counts, and for a task's check.
@lru_cache(maxsize=16)
def other_language(text: str, expected: str) -> str | None:
    """The name of the language that the text is clearly in instead, if any."""
    if (code := _code(expected)) is None:
        return None
    prose = prose_in(text)
    if not prose.isprintable():
        # The detector refuses control characters and noncharacters.
        prose = " ".join(filter(str.isprintable, prose.split()))
    if prose.isupper():
        prose = prose.lower()
    if (other := _detect(prose, code)) is None:
        return None
    # Names belong to no language, so the verdict must stand without capitalised words.
    first, *rest = prose.split()
    common = [word for word in rest if word == word.lower() or _CASELESS.search(word)]
    return other if common == rest or _detect(" ".join([first, *common]), code) else None


def language_other_than(expected: str, texts: Sequence[str]) -> str | None:
    """The commonest other language, if most of the texts are clearly not in the expected one."""
    # Short texts are read together, since the detector needs some length.
    step = max(1, len(texts) // _CHUNKS)
    chunks = [" ".join(texts[at : at + min(step, 5)]) for at in range(0, len(texts), step)]
    found = Counter(filter(None, (other_language(chunk, expected) for chunk in chunks)))
    if 2 * found.total() > len(chunks):
        return found.most_common(1)[0][0]
    return other_language(" ".join(texts), expected) if len(texts) < 2 * _CHUNKS else None


@lru_cache
def _code(name: str) -> str | None:
    """None for a language, or a script of one, that the detector does not know."""
    language = find_language(name)
    code = language.iso639_1
    if language in (ENGLISH, *EUROPEAN):
        return code
    codes = dict(pycld2.LANGUAGES)
    known = {"nb", *(_standard(codes[name]) for name in pycld2.DETECTED_LANGUAGES)}
    is_usual_script = code in ("sr", "zh") or language == find_language(code)
    return code if code in known and is_usual_script else None


@lru_cache
def _standard(code: str) -> str:
    """The detector has older codes, such as `iw` for Hebrew, and some with a script or region."""
    language = parse_language(code)
    return language.iso639_1 if language else code


def _detect(text: str, expected: str) -> str | None:
    reliable, _, shares = pycld2.detect(text, isPlainText=True)
    name, code, _, score = shares[0]
    if not reliable or code in (expected, "un") or code.startswith("xx"):
        return None
    code = _standard(code)
    if code == "en" and score < _LEAST_ENGLISH_SCORE:
        return None
    own = {expected, *_MISTAKEN_FOR.get(expected, ())}
    own_percent = sum(percent for _, found, percent, _ in shares if _standard(found) in own)
    if own_percent >= _ENOUGH_PERCENT:
        return None
    letters = filter(str.isalpha, text)
    is_long = any(islice(letters, _fewest_letters(code, expected) - 1, None))
    return name.replace("_", " ").title() if is_long else None


@cache
def _fewest_letters(code: str, other: str) -> int:
    related = any({code, other} <= group for group in _RELATIVES)
    return _FEWEST_LETTERS_BETWEEN_RELATIVES if related else _FEWEST_LETTERS
