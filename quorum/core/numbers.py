"""The numbers in a text, by value, in any locale's spelling."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import regex

from quorum.core.number_words import decimal_mark, multiplier_at

_DIGITS = regex.compile(
    r"""
    (?: [1-9][0-9]{0,2} (?:(?:[\ \u00a0\u202f\u2009'’]|[,.]\ (?=000))[0-9]{3})+ (?![0-9])  # 42 000
      | [0-9]+
      | (?<![^\s(=$€£−-])(?=\.[0-9])                                                       # .5
    ) (?:[.,:][0-9]+)*
    """,
    regex.VERBOSE,
)
_RUN = re.compile("[0-9]+")
# `re` is faster here than `regex`, and knows the same digits as `unicodedata`.
_ANY_DIGIT = re.compile(r"\d")
_OTHER_SIGNS = re.compile(r"[^\D0-9]|[٫٬]|(?<=\d)[．：](?=\d)|(?<=\d)，(?=\d{3}(?!\d))")
# All of those signs lie beyond the European alphabets and their punctuation.
_BEYOND_EUROPE = re.compile(r"[^\x00-\u05ff\u2000-\u20cf]")
_ASCII_MARKS = {"٫": ".", "٬": "'", "．": ".", "：": ":", "，": ","}
# In threes, or in India's twos before a last three.
_GROUPED = regex.compile(r"[1-9][0-9]{0,2}(\D+)(?:(?:[0-9]{2}\1)+|(?:[0-9]{3}\1)*)[0-9]{3}")
_FRACTION = regex.compile(r"(.*)[.,]([0-9]+)")
_TIME_OR_DATE = regex.compile(r"[0-3]?[0-9]\.(?:[0-5][0-9](?![0-9])|[1-9]\.)")
# What joins the two numbers of "5 to 10 million".
_RANGE = regex.compile(r"\S{0,4} ?(?:\w{1,7} )?\p{Sc}?")
_MOST_DIGITS = 100

# The patterns that end in \Z are matched backwards from a number's first digit.
_DASH = regex.compile(r"(?r)(?:[-−–－]\p{Sc}?|−\s)\Z")
# What makes a dash a hyphen, or part of a range: "COVID-19", "5%-7%", "10 -20".
_JOINED = regex.compile(r"(?r)(?:[\p{LC}\p{M})\]/.'’+–-]|[0-9]\s?(?:[%°\p{Sc}]|°[CF])?\s?)\Z")
# "el ganador -20 años- dijo"
_END_OF_ASIDE = regex.compile(r"[^-–\n]{1,80}\w[-–](?![\w-])")
# French may write "à - 8 °C", but a dash that stands alone is more often punctuation.
_LONE_DASH = regex.compile(r"(?r)(?:^|\p{L}\s|\()[-–]\s\Z")
_MINUS_WORD = regex.compile(
    r"""(?ri)(?:\b(?:m[iīí]i?n[uú]s[sz]?|míneas|min|negative|м[иі]нус|μείον|πλην|eksi
    |(?<!\b(?:al|ao|au|du|lo|pelo|polo)\ )(?:moins|meno|menos|menys))\s
    |零下|[负負]|マイナス|氷点下|영하\ ?|마이너스\ ?)\Z""",
    regex.VERBOSE,
)
_BELOW_ZERO = re.compile(
    r"(?i)[^0-9.,;]{0,25}?\b(?:below|unter|onder|under|sous|dessous de|bajo|a?baixo(?: de)?|sota"
    r"|sotto(?: lo)?|sub|pod|ispod|poniżej|под|ниже) ?(?:z[eé]r|cero|nul|noll|нул|freezing)"
)


class Number(NamedTuple):
    """A number with its sign and its multipliers, as it stands in `text[start:end]`."""

    start: int
    end: int
    # The likeliest reading in the text's language. None for "8:30" or "1.2.3".
    value: Decimal | None
    # Every reading, where the text leaves a doubt: "5m" may be metres or millions.
    values: frozenset[Decimal]
    # The numbers that it may consist of instead: a time's, a date's, or those of "5 100".
    parts: tuple[Decimal, ...] = ()
    # What "1,500" would be if the comma were not what it is in this language.
    foreign_value: Decimal | None = None
    # The value of its first digits alone: 1.5 for "-1.5 million".
    digits: Decimal | None = None

    def equals(self, other: "Number") -> bool:
        """By value. "1,500" equals "1.500" in any two languages, since either may be foreign."""
        if other.foreign_value is not None and self.foreign_value in other.values:
            return True
        return bool(self.values & other.values or (self.parts and self.parts == other.parts))


def numbers_in(text: str, language: str = "english") -> list[Number]:
    """Those written in digits of any script, in order. `language` settles "1,500" and "billion"."""
    if not _ANY_DIGIT.search(text):
        return []
    if _BEYOND_EUROPE.search(text):
        text = _OTHER_SIGNS.sub(_in_ascii, text)
    found = list(_unsigned(text, language))
    for at, (first, last) in enumerate(pairwise(found)):
        if first.digits and last.digits and _RANGE.fullmatch(text, first.end, last.start):
            power = max(last.values).adjusted() - last.digits.adjusted()
            if power and first.value == first.digits:
                found[at] = first._replace(values=first.values | {first.digits.scaleb(power)})
    return [_signed(number, text) for number in found]


def _in_ascii(sign: re.Match[str]) -> str:
    return _ASCII_MARKS.get(sign[0]) or str(unicodedata.decimal(sign[0]))


def _unsigned(text: str, language: str) -> Iterator[Number]:
    at, mark = 0, decimal_mark(language)
    # A number starts at its first digit, or at the point before it.
    while (run := _RUN.search(text, at)) and (
        match := _DIGITS.search(text, max(at, run.start() - 1))
    ):
        digits, foreign = _readings(match[0], mark)
        parts, at = _parts(match, digits, mark), match.end()
        if digits is None:
            yield Number(match.start(), at, None, frozenset(), parts)
            continue
        value, end = possibly, furthest = _multiplied(digits, text, at, language, surely=False)
        if furthest > at:
            value, end = _multiplied(digits, text, at, language, surely=True)
        if end > at:
            parts, foreign = (), foreign and _multiplied(foreign, text, at, language, True)[0]
        values = frozenset({value, possibly})
        yield Number(match.start(), at := end, value, values, parts, foreign, digits)


def _readings(written: str, mark: str) -> tuple[Decimal | None, Decimal | None]:
    """The value under the decimal mark given, and a second one if the other mark changes it."""
    if len(written) > _MOST_DIGITS:
        return None, None
    if written.isdigit():
        return Decimal(written), None
    whole = fraction = None
    if _GROUPED.fullmatch(written):
        whole = Decimal("".join(_RUN.findall(written)))
    if found := _FRACTION.fullmatch(written):
        head, used = found[1] or "0", written[found.end(1)]
        if head.isdigit() or (_GROUPED.fullmatch(head) and used not in head):
            fraction = Decimal("".join(_RUN.findall(head)) + "." + found[2])
    if whole is None or fraction is None:
        return (fraction if whole is None else whole), None
    return (fraction, whole) if mark in written else (whole, fraction)


def _parts(match: regex.Match[str], value: Decimal | None, mark: str) -> tuple[Decimal, ...]:
    if value is not None and match[0].isdigit():
        return ()
    runs = _RUN.findall(match[0])
    is_spaced = " " in match[0] and not any(run.startswith("0") for run in runs)
    is_list = mark == "." and "," in match[0] and len(runs[-1]) != 3 and "." not in match[0]
    is_time = len(runs) == 2 and _TIME_OR_DATE.match(match.string, match.start())
    return tuple(map(Decimal, runs)) if value is None or is_spaced or is_list or is_time else ()


def _multiplied(
    digits: Decimal, text: str, at: int, language: str, surely: bool
) -> tuple[Decimal, int]:
    """The value and the end of "2 million", "3 mil millones" or "1億2千5百万"."""
    terms, power = [digits], 0
    while word := multiplier_at(text, at, language):
        is_inside = power > word.power and len(terms) > 1
        more = multiplier_at(text, word.end, language)
        if surely and not (word.is_sure or is_inside or (more and more.is_sure)):
            break
        if word.power <= power and not is_inside:
            break
        # A multiplier applies to all the smaller terms before it.
        term = terms.pop()
        while terms and terms[-1].adjusted() < word.power:
            term += terms.pop()
        terms.append(term.scaleb(word.power))
        power, at = word.power, word.end
        rest = _DIGITS.match(text, at + text.startswith(("만 ", "억 ", "조 "), at - 1))
        lower = rest and _readings(rest[0], decimal_mark(language))[0]
        if rest and lower and lower.adjusted() < power and not text[at - 1].isascii():
            terms.append(lower)
            at = rest.end()
    return (sum(terms, Decimal()) if power else digits), at


def _signed(number: Number, text: str) -> Number:
    """Words for a sign leave a doubt, as does a dash in a script without spaces."""
    dash = _DASH.match(text, 0, number.start)
    if dash and not _JOINED.match(text, 0, dash.start()):
        start, is_sure = dash.start(), not text[max(0, dash.start() - 1) : dash.start()].isalpha()
        is_sure &= not _END_OF_ASIDE.match(text, number.end)
    elif _MINUS_WORD.match(text, 0, number.start) or _BELOW_ZERO.match(text, number.end):
        start, is_sure = number.start, False
    elif _LONE_DASH.match(text, 0, number.start):
        return number._replace(values=number.values | set(map(Decimal.copy_negate, number.values)))
    else:
        return number
    return number._replace(
        start=start,
        value=number.value and number.value.copy_negate(),
        values=frozenset(value.copy_negate() for value in number.values)
        | (frozenset() if is_sure else number.values),
        parts=() if is_sure and number.value is not None else number.parts,
        foreign_value=number.foreign_value and number.foreign_value.copy_negate(),
    )
