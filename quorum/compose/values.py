"""Read the value of an override as it was typed, and write a Python value as an override.

Hydra alone rejects `données.csv` and `/ckpt/step=1000`, and reads `2026_12_25` as a number. So
each word is quoted before Hydra parses a list or mapping. Words stay text: pydantic converts them.
"""

import json
import re
from collections.abc import Mapping, Sized
from itertools import accumulate, islice, pairwise
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from quorum.core.errors import QuorumError
from quorum.core.functions import GivenFunction

_MAX_DEPTH = 16
# No field says what type a value under these keys has, so numbers and booleans are read as such.
_UNTYPED = {"options", "chat_template_kwargs", "schema"}
_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
_BRACKETED = r"\[[^\[\]]*\]|\{(?:[^{}]|\{[^{}]*\})*\}"
# Quoted text, or text up to a comma, colon or closing bracket. `a[12].csv` and `{name}` are words.
_WORD = re.compile(
    r"""(['"]).*?\1(?=\s*(?:[,:\]}]|$))|"""
    rf"(?:[^\s,:\[\]{{}}]|\{{\w+\}}|(?:{_BRACKETED})(?=[^\s,:\[\]{{}}]))"
    rf"(?:[^,:\[\]{{}}]|{_BRACKETED})*",
    re.DOTALL,
)
_HYDRA = OverridesParser.create()


def read_value(text: str, key: str = "") -> Any:
    """A list, a mapping, nothing, or else the text itself."""
    untyped = not _UNTYPED.isdisjoint(key.split("."))
    if text[:1] + text[-1:] not in ("[]", "{}") or len(between_commas(text)) > 1:
        return _scalar(text, untyped)
    # Hydra's own quotes cannot hold a mapping's key, so a word is written in hexadecimal.
    quoted = _WORD.sub(lambda word: "x" + word[0].encode(errors="replace").hex(), text)
    if max(_depths(quoted)) > _MAX_DEPTH:
        raise QuorumError(f"An override is nested more than {_MAX_DEPTH} deep. Flatten it.")
    # Hydra takes neither a line break nor a comma that has nothing after it.
    tidy = re.sub(r", ?(?=[,\]}])", "", " ".join(quoted.split()))
    try:
        return _restored(_HYDRA.parse_override(f"key={tidy}").value(), untyped)
    except HydraException:
        # Such as the prompt `{source} in {language}`.
        return text


def between_commas(text: str) -> list[str]:
    """Split text at the commas that are outside brackets and quotes."""
    blanked = _WORD.sub(lambda word: " " * len(word[0]), text)
    commas = [at for at, depth in enumerate(_depths(blanked)) if blanked[at] == "," and depth <= 0]
    parts = (text[a + 1 : b].strip() for a, b in pairwise([-1, *commas, len(text)]))
    return [part for part in parts if part]


def sweep_values(text: str, most: int) -> list[str]:
    """The values of `a,b`, `choice(a,b)` or `range(0,5)`, as text. A range ends after `most`."""
    if not re.fullmatch(r"range\(.*\)", text):
        return between_commas(re.sub(r"^choice\((.+)\)$", r"\1", text))
    try:
        sweep = _HYDRA.parse_override(f"key={text}").sweep_string_iterator()
        numbers = list(islice(sweep, most))
    except (HydraException, ValueError):
        numbers = []
    if not numbers:
        raise QuorumError(f"{text} sweeps over nothing. Give numbers, as in range(0,5).")
    return numbers


def _depths(text: str) -> list[int]:
    return list(accumulate((character in "[{") - (character in "]}") for character in text))


def _unquoted(text: str) -> str:
    return re.sub(r"x([0-9a-f]+)", lambda word: bytes.fromhex(word[1]).decode(), text).strip()


def _restored(value: Any, untyped: bool) -> Any:
    if isinstance(value, dict):
        members = {_unquoted(key).strip("'\""): member for key, member in value.items()}
        return {k: _restored(member, untyped or k in _UNTYPED) for k, member in members.items()}
    if isinstance(value, list):
        return [_restored(member, untyped) for member in value]
    return _scalar(_unquoted(value), untyped)


def _scalar(text: str, untyped: bool) -> Any:
    if text[:1] + text[1:][-1:] in ("''", '""'):
        return text[1:-1]
    is_literal = text.lower() == "null" or (untyped and _LITERAL.fullmatch(text.lower()))
    return json.loads(text.lower()) if is_literal else text


def plain(value: Any) -> Any:
    """Turn paths, dates and the like into text. A table, such as a DataFrame, stays as it is."""
    if isinstance(value, Mapping):
        return {str(key): plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    is_kept = isinstance(value, int | float | Sized | GivenFunction | None)
    return value if is_kept else str(value)


def as_overrides(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Write Python values as overrides. Raises ValueError for one that no override can give."""
    overrides = []
    for key, value in plain(settings).items():
        if isinstance(value, dict) and value and all(re.fullmatch(r"[\w/-]+", k) for k in value):
            overrides += as_overrides(value, f"{prefix}{key}.")
        else:
            overrides.append(f"{prefix}{key}={_as_text(value)}")
    return overrides


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_text(k)}:{_as_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_text, value))}]"
    if isinstance(value, int | float | None):
        return json.dumps(value)
    for quote in "'\"":
        if isinstance(value, str) and not re.search(rf"{quote}\s*[,:\]}}]", value):
            return f"{quote}{value}{quote}"
    raise ValueError(f"No override gives this {type(value).__name__}.")
