"""Users' regular expressions, refused early if they could not be run."""

import math
import re

import regex

# Compiling writes out every required repeat, at about 300 bytes each, and has no time limit.
MOST_REQUIRED_REPEATS = 100_000
_REPEAT = re.compile(r"(\)\s*)?\{(\d+)(?:,\d*)?\}")


def validate_pattern(pattern: str) -> str:
    """Raises ValueError unless the pattern compiles, and does so quickly."""
    repeats = _REPEAT.findall(pattern)
    # At worst, all repeated groups lie inside one another.
    groups = math.prod(int(count) or 1 for group, count in repeats if group)
    singles = sum(int(count) for group, count in repeats if not group) or 1
    if groups * singles > MOST_REQUIRED_REPEATS:
        raise ValueError(
            f"The pattern requires over {MOST_REQUIRED_REPEATS:,} repeats. Lower its counts."
        )
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"Not a regular expression: {error}.") from None
    return pattern
