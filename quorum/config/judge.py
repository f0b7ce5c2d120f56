"""Settings of a paid or served API, and of a judge behind one."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    InstanceOf,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from quorum.config.base import Settings, as_list, valid_direction
from quorum.config.model_ids import ModelId
from quorum.core.functions import GivenFunction
from quorum.core.keys import digest
from quorum.core.languages import spellings

# What reports call all judges together, and people's votes. No judge may have these names.
PANEL, PEOPLE = "panel", "(people)"
DEFAULT_PROTOCOL = "pairwise"
# The settings added since the first release that can change a judgment.
MEASURING_SETTINGS = (
    *("protocol", "reasons", "target", "options", "checksum", "base_model"),
    *("guidance", "examples", "lessons"),
)
Reasons = Literal["full", "brief", "none"]

# The default seconds for one call. More effort means more thinking, and local servers are slow.
_TIMEOUT = 180
_TIMEOUTS = {"medium": 360, "high": 600, "xhigh": 1200, "max": 1200}
_LOCAL_TIMEOUT = 600
# These become part of an address.
_AddressPart = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9.:-]*$")]


class Price(Settings):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Author(Settings):
    """The base of a candidate and of a judge: what decides whose stored results it may reuse.

    `quorum.identity` fills these in.
    """

    # What tells it from another of the same settings, such as its address. Empty where nothing
    # does, and None in a run that release 0.1.0 started.
    origin: str | None = None
    # Set where its results may be used by one run only.
    scope: str | None = None


class Endpoint(Settings):
    """How to reach a model over HTTP. It names the variable that holds the key, never the key."""

    provider: str
    model: str = Field(min_length=1)
    # The model behind a deployment or an alias, which gives the price and the "auto" settings.
    base_model: str | None = None
    base_url: str | None = None
    # In a cloud account: where the model runs, Google Cloud's project, and Azure's API version.
    region: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]*$")] | None = None
    project: _AddressPart | None = None
    api_version: _AddressPart | None = None
    api_key_env: str | None = None
    rpm: float | None = Field(default=None, gt=0)
    tpm: float | None = Field(default=None, gt=0)
    concurrency: int = Field(default=64, ge=1)
    timeout: float = Field(default=_TIMEOUT, gt=0)
    price: Price | None = None
    effort: str | None = None

    @property
    def model_id(self) -> ModelId:
        return ModelId.of(self.provider, self.model, self.base_model)

    @model_validator(mode="before")
    @classmethod
    def _time_to_think(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or data.get("timeout", "auto") != "auto":
            return data
        least = _LOCAL_TIMEOUT if data.get("provider") == "local" else _TIMEOUT
        return {**data, "timeout": max(least, _TIMEOUTS.get(str(data.get("effort")).lower(), 0))}

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url := url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("Give a URL that starts with http:// or https://.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError(
                "Settings are stored with the run, so the URL may hold no password or query. "
                "Put the key in a variable and name that in api_key_env."
            )
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("Give the upper-case name of a variable, not the key that it holds.")
        return name


_Weight = Annotated[float, Field(ge=0)]


class MqmWeights(Settings):
    """The penalty for one error under `protocol=mqm`."""

    minor: _Weight = 1
    minor_punctuation: _Weight = 0.1
    major: _Weight = 5
    critical: _Weight = 25
    non_translation: _Weight = 25
    # By category, whatever the severity. These two are no faults of a translation.
    categories: dict[Annotated[str, StringConstraints(to_lower=True)], _Weight] = Field(
        default={"source issue": 0, "accuracy/creative reinterpretation": 0}
    )
    # The most that one output can lose.
    cap: float | None = Field(default=None, gt=0)


class Lessons(Settings):
    """The labelled cases that `examples` comes to in one task and language."""

    # Each as the JSON that the judge is shown.
    cases: tuple[str, ...]
    # The `document_keys` of all cases that were looked at to choose them.
    left_out: tuple[str, ...]


class JudgeConfig(Endpoint, Author):
    """`effort` and `temperature` default to "auto", which becomes what suits the model."""

    name: str
    # The maker's model family, to flag a judge that may favour its relatives.
    family: str | None = None
    pack: int = Field(default=20, ge=1)
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    batch: bool = False
    # Any label that vouches for the weights or code behind it. Changing it makes a new judge.
    revision: str | None = None
    # How an LLM is asked: the name of an evaluator.
    protocol: Annotated[str, StringConstraints(to_lower=True)] = DEFAULT_PROTOCOL
    # How much an LLM writes about each verdict.
    reasons: Reasons = "full"
    # Further instructions to an LLM, and how many of the store's labelled cases it is shown.
    guidance: str | None = None
    examples: int = Field(default=0, ge=0, le=50)
    # Filled in before a run starts.
    lessons: Lessons | None = None
    # The languages or directions that it judges. None: all.
    languages: tuple[str, ...] | None = Field(default=None, min_length=1)
    # For `provider=python`: "module:function".
    target: str | None = None
    # The function itself, where `quorum.run` was given one. It is never stored.
    function: InstanceOf[GivenFunction] | None = Field(default=None, exclude=True)
    # For `provider=scores`. The checksum covers what they come to.
    path: str | None = None
    column: str | None = None
    lower_is_better: bool = False
    weights: MqmWeights = MqmWeights()
    # Settings of an evaluator from another package.
    options: dict[str, JsonValue] = Field(default_factory=dict)
    # Of a metric's code or data, or of an engine's model. Filled in before a run starts.
    checksum: str | None = None
    # For `provider=engine`: the ModelConfig that `model` names. Filled in as settings are composed.
    engine_model: dict[str, JsonValue] | None = None

    @model_validator(mode="before")
    @classmethod
    def _suit_the_model(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        model = ModelId.of(str(data.get("provider")), data.get("model"), data.get("base_model"))
        suited = {
            "effort": "low" if model.takes_effort else None,
            "temperature": 0 if model.takes_temperature else None,
        }
        return {**data, **{k: v for k, v in suited.items() if data.get(k, "auto") == "auto"}}

    @field_validator("languages", mode="before")
    @classmethod
    def _directions(cls, given: Any) -> list[str] | None:
        return None if given is None else [str(valid_direction(str(n))) for n in as_list(given)]

    def judges_in(self, language: str) -> bool:
        return self.languages is None or not {*spellings(language)}.isdisjoint(self.languages)

    @property
    def plain(self) -> Self:
        """The same judge without guidance and examples."""
        return self.model_copy(update={"guidance": None, "examples": 0, "lessons": None})

    @property
    def fingerprint(self) -> str:
        """Covers every setting that can change a judgment, and none that only changes its speed."""
        # Release 0.1.0 kept the address of a server whose model goes unnamed, in this form.
        server = self.base_url if (self.provider, self.model) == ("local", "default") else None
        return digest(
            self.name,
            self.provider,
            # A model on an engine is known by its weights, wherever they lie.
            None if self.engine_model and self.checksum else self.model,
            self.revision or server or self.origin or None,
            self.effort,
            self.temperature,
            self.max_tokens,
            self.pack,
            # Settings at their defaults stay out, so that a new one changes no stored key.
            *self.model_dump(include=set(MEASURING_SETTINGS), exclude_defaults=True).items(),
            *filter(None, [self.scope]),
        )

    def __hash__(self) -> int:
        return hash(self.fingerprint)
