"""Estimates token counts from bytes, since providers' tokenizers are not public."""

import json
from functools import lru_cache

from quorum.llm.providers.base import Request, Usage

# Between English, at about 4, and Greek or Maltese.
BYTES_PER_TOKEN = 3.5
# No tokenizer averages more on running text, though a few words alone can.
_MOST_CHARACTERS_PER_TOKEN = 6
_FEW_WORDS = 60
# Role markers, and the instructions that a provider adds for a schema.
_FRAMING_TOKENS = 300
_THINKING_TOKENS = {"none": 256, "minimal": 1024, "low": 2048, None: 2048, "medium": 4096}
_DEEP_THINKING_TOKENS = 12288


def thinking_tokens(effort: str | None) -> int:
    """The room to leave for thinking, which counts against the output cap."""
    return _THINKING_TOKENS.get(effort, _DEEP_THINKING_TOKENS)


def size_of(*texts: str | None) -> int:
    return sum(len(text.encode(errors="surrogatepass")) for text in texts if text)


def least_tokens(*texts: str | None) -> int:
    """The fewest tokens that any tokenizer could make of the texts."""
    characters = sum(_characters(text) for text in texts if text)
    return max(min(characters, 1), (characters - _FEW_WORDS) // _MOST_CHARACTERS_PER_TOKEN)


# Every call of a judge repeats its system prompt.
@lru_cache(maxsize=64)
def _characters(text: str) -> int:
    """A run of white space can be one token, so it counts as one character."""
    return len(" ".join(text.split()))


def least_input(request: Request) -> int:
    return least_tokens(*_texts(request))


def typical_input(request: Request) -> int:
    return round(size_of(*_texts(request)) / BYTES_PER_TOKEN)


def worst_usage(request: Request, more_input: int = 0) -> Usage:
    """The dearest that a call can be: a token a byte, all written to the cache, and a full cap."""
    schema = len(json.dumps(request.schema)) if request.schema else 0
    tokens = size_of(*_texts(request)) + schema + _FRAMING_TOKENS + more_input
    return Usage(tokens, request.max_tokens, cache_write_tokens=tokens)


def _texts(request: Request) -> list[str | None]:
    return [request.system, *(text for _, text in request.messages)]
