"""The `numbers` check: a translation has each of its source's numbers, by value."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property, lru_cache

from quorum.core.number_words import is_spelt_out, knows_multipliers, months_in, multiplier_at
from quorum.core.numbers import Number, numbers_in
from quorum.core.text import canonical
from quorum.evaluators.checks.base import PASSED, CheckOutcome, Output, share_sound
from quorum.evaluators.checks.units import is_converted

_DIGITS = re.compile(r"\d+")
# A whole number after a word, with no other digit near: no sign, fraction, group, time or date.
_PLAIN = re.compile(r"(?:^|(?<=[^\W\d] ))[0-9]{1,9}(?!.{0,2}\d)")
_HALF_OF_DAY = re.compile(r" ?([ap])\.? ?m\b", re.IGNORECASE)
_DECADE = re.compile(r"['’]?s\b| ?(?:年代|년대)")
_DECADES = {*range(20, 100, 10), *range(1920, 2000, 10)}
_MONTH = re.compile(r" ?[月월]")


def check_numbers(output: Output) -> CheckOutcome:
    if not _DIGITS.search(output.source):
        return PASSED
    language = output.language or output.source_language
    wanted = _plain_in_source(output.source, output.source_language)
    if wanted and wanted <= _plain_numbers(output.text, language):
        return PASSED
    source = _source(output.source, output.source_language)
    lost = _lost(source, _Text(output.text, language))
    if not lost:
        return PASSED
    if output.reference:
        # The reference shows which numbers a good translation converts or leaves out.
        excused = _lost(source, _Text(output.reference, language))
        lost = [number for number in lost if number not in excused]
    total = len(set(map(source.written, source.numbers)))
    return share_sound(total, list(dict.fromkeys(map(source.written, lost))), "lost the number")


def _plain_numbers(text: str, language: str) -> set[str]:
    """A short cut: the text's numbers if each means just what its digits say, and else none."""
    found = set()
    for run in _DIGITS.finditer(text := canonical(text)):
        if not _PLAIN.match(text, run.start()) or multiplier_at(text, run.end(), language):
            return set()
        found.add(run[0])
    return found


class _Text:
    """A text and the numbers in it."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = canonical(text), language
        self.numbers = numbers_in(self.text, language)

    def written(self, number: Number) -> str:
        return self.text[number.start : number.end]

    def forms(self, number: Number) -> Iterator[Sequence[Decimal]]:
        """Each list of values that stands for it: 8 for "08:00", and 19 and 30 for "7.30 p.m."."""
        yield from ([value] for value in number.values)
        if (year := int(number.digits or 0)) in _DECADES and _DECADE.match(self.text, number.end):
            yield from ([Decimal(century + year % 100)] for century in (0, 1900))
        first, *rest = number.parts or (min(number.values),)
        for tail in (rest, list(filter(None, rest))):
            yield [first, *tail]
            if (half := _HALF_OF_DAY.match(self.text, number.end)) and 0 < first <= 12:
                yield [first % 12 + (12 if half[1] in "pP" else 0), *tail]

    @cached_property
    def months(self) -> set[Decimal]:
        return set(map(Decimal, months_in(self.text, self.language)))

    @cached_property
    def values(self) -> set[Decimal]:
        """Those of every form of its numbers, and of its months."""
        forms = (form for number in self.numbers for form in self.forms(number))
        return self.months.union(*forms)

    def spells_out(self, number: Number) -> bool:
        whole = (int(value) for value in number.values if value == value.to_integral_value())
        return any(is_spelt_out(value, self.text, self.language) for value in whole)


# Every model, and often every language, has the same sources.
_source = lru_cache(maxsize=2048)(_Text)
_plain_in_source = lru_cache(maxsize=2048)(_plain_numbers)


def _lost(source: _Text, output: _Text) -> list[Number]:
    lost = _without_match(source, output)
    if not lost or not any(map(output.spells_out, lost)):
        return lost
    # A word such as "one" may be there by chance, so it does not excuse a number that was changed.
    if not all(map(source.spells_out, _without_match(output, source))):
        return lost
    return [number for number in lost if not output.spells_out(number)]


def _without_match(one: _Text, other: _Text) -> list[Number]:
    """The numbers of one text that the other does not have in digits."""
    left = [number for number in one.numbers if not any(map(number.equals, other.numbers))]
    if left and not (knows_multipliers(one.language) and knows_multipliers(other.language)):
        digits = {number.digits for number in other.numbers if number.digits}
        left = [number for number in left if number.digits not in digits]
    if not left:
        return left
    # "3.10" stands for 3 and 10 only if both are asked for.
    found = {
        value
        for number in other.numbers
        for form in other.forms(number)
        if number.value is None or one.values.issuperset(form)
        for value in form
    }

    def is_found(number: Number) -> bool:
        is_date = number.parts or _MONTH.match(one.text, number.end)
        present = found | other.months if is_date else found
        return any(map(present.issuperset, one.forms(number))) or any(
            is_converted(number, one.text, given) or is_converted(given, other.text, number)
            for given in other.numbers
        )

    return [number for number in left if not is_found(number)]
