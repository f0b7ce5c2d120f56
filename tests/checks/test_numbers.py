"""Numbers compare by value. The sentences are model-written."""

from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from quorum.config.checks import Check
from quorum.core.languages import ENGLISH, EUROPEAN, find_direction
from quorum.core.numbers import numbers_in
from quorum.evaluators.checks.base import Output
from quorum.evaluators.checks.run import Checker


def outcome(pair, source, text):
    direction = find_direction(pair)
    output = Output(text, source, None, direction.target.name, (), direction.source.name)
    return Checker().run([Check(type="numbers")], output)[0]


@pytest.mark.parametrize(
    ("pair", "source", "right", "wrong"),
    [
        ("pl-en", "Zebrano 73 000 podpisów.", "73,000 signed.", "73 signed."),
        ("fr-en", "1\u202f250\u202f000,5 t", "1,250,000.5 t", "1,250,005 t"),
        ("de-en", "12'400 Franken", "12,400 francs", "12.4 francs"),
        ("en-hi", "250,000 votes", "2,50,000 वोट", "25,000 वोट"),
        ("en-hi", "250,000 votes", "2.5 लाख वोट", "25 लाख वोट"),
        ("en-ar", "3.75 kg", "٣٫٧٥ كغ", "٣٧٥ كغ"),
        ("en-de", "1.05 litres", "1,05 Liter", "1,5 Liter"),
        ("en-de", "a dose of 2.7", "Dosis 2.7", "Dosis 7,2"),
        ("en-de", "a .5 share", "Anteil 0,5", "Anteil 5"),
        ("en-fr", "64 seats", "64 places", "64 000 places"),
        ("en-de", "4,500 seats", "4,500 Sitze", "4,5 Sitze"),
        ("en-fr", "Cool to -8 °C.", "À −8 °C.", "À 8 °C."),
        ("en-fr", "Cool to -8 °C.", "À - 8 °C.", "À + 8 °C."),
        ("en-fr", "Cool to -8 °C.", "À moins 8 °C.", "Au moins 8 °C."),
        ("en-de", "Cool to -8 °C.", "Auf 8 Grad unter Null.", "Auf +8 Grad."),
        ("en-de", "Heat to 8 °C.", "Auf 8 °C.", "Auf –8 °C."),
        ("en-de", "a balance of -$75", "Saldo: -75 $", "Saldo: 75 $"),
        ("en-zh", "It is -8 °C.", "气温为零下8度。", "气温为8度。"),
        ("en-zh", "It is -8 °C.", "气温为-8度。", "气温为-18度。"),
        ("en-de", "pages 10-14 of B-52", "S. 10 bis 14 von B 52", "S. 10 bis 41 von B 52"),
        ("en-zh", "28,000 fans", "2.8万名球迷", "28万名球迷"),
        ("en-ja", "28,000 fans", "2万8千人", "2万8百人"),
        ("en-ja", "135 million yen", "1億3千5百万円", "1億3500円"),
        ("en-ko", "28,000 fans", "2만 8000명", "28만 명"),
        ("zh-en", "3.2亿元", "320 million yuan", "3.2 billion yuan"),
        ("en-de", "7 billion euros", "7 Mrd. Euro", "7 Billionen Euro"),
        ("en-es", "7 billion euros", "7 mil millones", "7 millones"),
        ("en-es", "1.5 billion euros", "1.500 millones", "1,5 billones"),
        ("en-fi", "a 7 million deal", "7 miljoonan kauppa", "7 euron kauppa"),
        ("en-mt", "11 million people", "11-il miljun ruħ", "11-il elf ruħ"),
        ("en-de", "a £4m fee", "4 Millionen Pfund", "4 Milliarden Pfund"),
        ("en-de", "a 4m wall", "eine 4 Meter hohe Wand", "eine 40 Meter hohe Wand"),
        ("en-de", "3 to 6 million", "3 Millionen bis 6 Millionen", "3 bis 6"),
        ("en-de", "at 7:45 p.m.", "um 19.45 Uhr", "um 19.54 Uhr"),
        ("de-en", "um 21 Uhr", "at 9 pm", "at 9 am"),
        ("en-de", "won 2-0", "gewann 2:0", "gewann 2:1"),
        ("de-en", "am 14.03.2021", "on 14 March 2021", "on 14 May 2021"),
        ("zh-en", "3月14日", "on March 14", "on May 14"),
        ("en-de", "12 players", "zwölf Spieler", "elf Spieler"),
        ("de-en", "7 Spieler", "seven players", "seventy-seven players"),
        ("en-de", "1 room for a night", "ein Zimmer", "4 Zimmer für ein Jahr"),
        ("en-es", "the 18th century", "el siglo XVIII", "el siglo XVII"),
        ("en-de", "in the 1970s", "in den 70ern", "in den 60ern"),
        ("en-de", "50 miles away", "80 km entfernt", "800 km entfernt"),
        ("en-de", "Bake at 350°F.", "Bei 177 °C backen.", "Bei 250 °C backen."),
    ],
)
def test_a_number_is_kept_only_with_its_value(pair, source, right, wrong):
    assert outcome(pair, source, right).passed
    assert not outcome(pair, source, wrong).passed


def test_the_lost_number_is_named_with_its_sign_and_multiplier():
    found = outcome("en-de", "-3 million in 2021", "3 Millionen 2021")
    assert (found.score, found.detail) == (0.5, "lost the number '-3 million'")


@pytest.mark.parametrize("language", [ENGLISH, *EUROPEAN], ids=lambda language: language.name)
def test_each_default_language_is_read_as_cldr_writes_it(language):
    code = language.iso639_1
    for value in map(Decimal, ("0.125", "-1234.5", "12345", "1234567", "2500000", "-31000000000")):
        [number] = numbers_in(f"({format_decimal(value, locale=code)})", language.name)
        assert number.value == value
    for value in (21_000, 2_500_000, 31_000_000_000) if code != "mt" else ():
        text = format_compact_decimal(value, format_type="long", locale=code, fraction_digits=1)
        [number] = numbers_in(text, language.name)
        assert value in number.values, text


@given(st.lists(st.sampled_from([*"0159.,: -−'万千億٣m", "000", " million", " pm", " miles", "s"])))
def test_a_copy_keeps_every_number_whatever_the_languages(pieces):
    text = "x " + "".join(pieces)
    for pair in ("en-de", "de-en", "zh-en"):
        assert outcome(pair, text, text).passed


def test_a_digit_that_is_newer_than_pythons_unicode_is_no_error():
    assert numbers_in("7 \U00010d41")[0].value == 7
