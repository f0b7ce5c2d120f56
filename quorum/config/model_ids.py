"""What a model's id says about it, whatever prefix or suffix a gateway or a cloud adds."""

import re
from typing import NamedTuple

# As in "openai/gpt-6-luna", "models/gemini-3.8-flash" and "eu.anthropic.claude-sonnet-5-6".
_PREFIX = re.compile(r"^(.*/)?(([a-z-]+\.)?(anthropic|openai)\.)?")
# Bedrock's "-v1:0" and Vertex AI's "@20251001".
_SUFFIX = re.compile(r"(-v\d+(:\d+)?|@\w+)$")
_MAKERS = {"anthropic": r"claude-", "google": r"gemini-", "openai": r"gpt-\d|o\d+(-|$)"}
# Models known to take the effort "low", and closed models on which a temperature has an effect.
# Most others answer either setting with an error.
_THINKS = re.compile(r"claude-[a-z]+-[5-9]|gemini-[3-9]|gpt-[5-9](?!.*-(chat|pro))")
_SAMPLES = re.compile(r"claude-3|claude-(sonnet|haiku)-4|gemini-2|gpt-[34]")
# As in "-2025-08-07", "-20251001" and "-0613".
_DATE = re.compile(r"-(20\d\d-?)?[01]\d-?[0-3]\d$")


class ModelId(NamedTuple):
    # The id under which the model's maker serves it.
    plain: str
    # Who makes a closed model. None for any other.
    maker: str | None
    is_local: bool

    @classmethod
    def of(cls, provider: str, model: object, base_model: object = None) -> "ModelId":
        plain, is_local = (
            _SUFFIX.sub("", _PREFIX.sub("", str(base_model or model))),
            provider == "local",
        )
        maker = next((name for name, start in _MAKERS.items() if re.match(start, plain)), None)
        # A local server may give any model any name. A prefix shows that it is a gateway.
        is_own_name = is_local and not base_model and plain == model
        return cls(plain, None if is_own_name else maker, is_local)

    @property
    def is_dated(self) -> bool:
        """Whether it names one snapshot of a closed model, and no alias that moves on."""
        return bool(self.maker and _DATE.search(self.plain))

    @property
    def takes_effort(self) -> bool:
        return bool(self.maker and _THINKS.match(self.plain))

    @property
    def takes_sampling(self) -> bool:
        """Whether a candidate is sent its task's. Most closed models answer it with an error."""
        return self.maker is None or self.takes_temperature

    @property
    def takes_temperature(self) -> bool:
        return bool(_SAMPLES.match(self.plain)) if self.maker else self.is_local
