"""The provider protocol, and its requests, replies and faults: plain data, never SDK objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class Request:
    system: str | None
    # (role, text), the role being "user" or "assistant".
    messages: tuple[tuple[str, str], ...]
    max_tokens: int
    # The JSON Schema of the reply, or None for free text.
    schema: Mapping[str, Any] | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    # Each is set only where the provider's registration lists it.
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    stop: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    # All input, the cached parts included, and all output, thinking included.
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    thinking_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Limits:
    """The rate limits in a reply's headers. Any of them may be absent."""

    rpm: float | None = None
    tpm: float | None = None
    requests_remaining: float | None = None
    tokens_remaining: float | None = None
    # Where output tokens have a limit of their own.
    output_tpm: float | None = None
    output_remaining: float | None = None


# "malformed": the schema was not met, or the stop reason is unknown.
Stop = Literal["done", "truncated", "refused", "malformed"]


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    stop: Stop
    # None where the server reports none.
    usage: Usage | None
    model_version: str | None = None
    reasoning: str | None = None
    limits: Limits = Limits()
    # False where the request was turned away with an error status, as by a content filter.
    billed: bool = True
    # Whether a refusal is the model's own, in its own words. Any other is a filter's.
    declined: bool = False


FaultKind = Literal[
    "rate_limit",  # transient: wait and slow down
    "server",  # 5xx, overload, or an unreadable 200: back off and retry
    "timeout",  # retry; it may have been billed
    "dropped",  # retry; it may have been billed
    "unreachable",  # no connection was made: retry; nothing was billed
    "too_long",  # split, and never resend as it is
    "queue_full",  # the account's batches hold too many tokens: submit less, and wait
    "fatal",  # waiting does not cure it: stop this provider, unless one request is to blame
]
# What a fatal fault points to. The account ends all calls. A setting does so if none has worked.
# An error that is not recognised may be about the one request.
Suspect = Literal["account", "setting", "request"]


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    # One line without the key. For a fatal fault it names the fix.
    message: str
    retry_after: float | None = None
    limits: Limits = Limits()
    # The model answered, or may have, but the answer is lost or of no use.
    answered: bool = False
    suspect: Suspect = "account"

    @property
    def may_be_billed(self) -> bool:
        return self.answered or self.kind in ("timeout", "dropped")

    @property
    def leaves_doubt(self) -> bool:
        """Whether the provider may have done what it was asked all the same."""
        return self.kind in ("server", "timeout", "dropped")


# A batch's results, by the ids of its requests.
Results = Mapping[str, Reply | Fault]


class Provider(Protocol):
    """Built as `Provider(endpoint, api_key)` in the process that uses it."""

    async def send(self, request: Request) -> Reply | Fault:
        """One HTTP attempt, with no retry of its own."""
        ...

    async def close(self) -> None: ...


@runtime_checkable
class BatchProvider(Provider, Protocol):
    async def submit(self, requests: Mapping[str, Request]) -> str | Fault:
        """Creates one batch from requests by id, and returns the batch's id.

        Ids are 1 to 64 of A-Z, a-z, 0-9, _ and -. After a fault that `leaves_doubt`, the batch
        may exist and be billed, so it must not simply be created again.
        """
        ...

    async def collect(self, batch_id: str) -> Results | Fault | None:
        """The results by id; None while the batch runs.

        What failed, expired or was cancelled unanswered is absent, and was not billed. A Fault is
        that of this one look, not of the batch, except "queue_full": the batch was never run.
        """
        ...
