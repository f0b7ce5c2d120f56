"""What an English text's miles, inches or degrees Fahrenheit come to in metric units."""

import re

from quorum.core.numbers import Number

# Into each unit that a translation may choose, such as km/h or m/s.
_FACTORS = {
    "miles?|mph|mi": (1.609, 0.447),
    "yards?|yds?": (0.914,),
    "f(?:oo|ee)?t": (0.305, 30.5),
    "inch(?:es)?": (2.54, 25.4),
    "pounds?|lbs?": (0.454, 454),
    "ounces?|oz": (28.35,),
    "gallons?": (3.785, 4.546),
    "acres?": (0.405, 4047),
}
# The first number of "2 to 4 inches" has the unit too.
_BEFORE_UNIT = r"(?:(?:-|–| to | and | or )[\d.,]+)?[- ]?"
_UNITS = {
    re.compile(rf"{_BEFORE_UNIT}(?:{unit})\b", re.IGNORECASE): factors
    for unit, factors in _FACTORS.items()
}
_FAHRENHEIT = re.compile(rf"{_BEFORE_UNIT}(?:°\s?F|(?:degrees )?Fahrenheit|degrees F)\b")
# Translators round: 2 inches are 5 cm, and 3 are 8.
_TOLERANCE = 0.06


def is_converted(number: Number, text: str, other: Number) -> bool:
    """Whether the other number is this one of the text, in metric units."""
    if number.value is None or other.value is None:
        return False
    value, given = float(number.value), float(other.value)
    if _FAHRENHEIT.match(text, number.end):
        return abs((value - 32) / 1.8 - given) <= 1
    return any(
        abs(value * factor - given) <= _TOLERANCE * abs(given)
        for unit, factors in _UNITS.items()
        if unit.match(text, number.end)
        for factor in factors
    )
