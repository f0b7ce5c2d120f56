"""Whether a text is in another language than the one asked for."""

from functools import cache
from typing import Any

_FEWEST_LETTERS = 25


def other_language(text: str, expected: str) -> str | None:
    """The language that the text is clearly in instead, if any."""
    from lingua import Language

    own = getattr(Language, expected.upper(), None)
    if own is None or sum(map(str.isalpha, text)) < _FEWEST_LETTERS:
        return None
    values = _detector().compute_language_confidence_values(text[:300])
    if values[0].language != own and all(v.value < 0.001 for v in values if v.language == own):
        return values[0].language.name.lower()
    return None


@cache
def _detector() -> Any:
    from lingua import LanguageDetectorBuilder

    return LanguageDetectorBuilder.from_all_languages().with_low_accuracy_mode().build()
