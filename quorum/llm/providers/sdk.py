"""Base classes for providers built on an SDK: a time limit per attempt, and errors as faults."""

import asyncio
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import httpx2

from quorum.config.judge import Endpoint
from quorum.core.errors import QuorumError
from quorum.llm.naming import setting
from quorum.llm.providers.base import Fault, Reply, Request, Results, Stop, Usage
from quorum.llm.providers.faults import HttpError, classify, one_line

T = TypeVar("T")

# Without a key, the SDKs would look for the user's real one.
NO_KEY = "no-key"
# Batches are large files, which take longer to move than a call takes to answer.
BATCH_SECONDS = 900

# What reading a body raises when it is HTML, cut short, or JSON of another shape.
_PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError)
_UNREADABLE = Fault("server", "The reply is not in the API's format.", answered=True)
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_QUEUE_FULL = re.compile(r"enqueued.?token")
# Stop reasons with which servers end an answer that they could not finish.
_BROKE_OFF = re.compile(r"error|abort|cancel|fail|timeout|interrupt|resource|^other$")

log = logging.getLogger(__name__)


class ErrorInReply(Exception):
    """A 200 that holds an error, as gateways send once they have begun to answer."""

    def __init__(self, error: HttpError) -> None:
        self.error = error


class SdkProvider(ABC):
    # None until the server has taken a JSON schema, or answered only without one.
    _takes_schemas: bool | None = None

    def __init__(self, endpoint: Endpoint, api_key: str | None) -> None:
        self.endpoint = endpoint
        self._api_key = api_key

    @property
    def current_key(self) -> str | None:
        """The key, or the token that a cloud's library last obtained. It is masked in replies."""
        return self._api_key

    @abstractmethod
    async def _send(self, request: Request) -> Reply | Fault:
        """One call through the SDK, which may raise."""

    @abstractmethod
    def _http_error(self, error: Exception) -> HttpError | None:
        """The status and body, if this is the SDK's error for an HTTP status."""

    async def send(self, request: Request) -> Reply | Fault:
        if request.schema and self._takes_schemas is False:
            request = replace(request, schema=None)
        result = await self._attempt(self._send(request), self.endpoint.timeout)
        if request.schema and not self._takes_schemas:
            if isinstance(result, Reply):
                self._takes_schemas = True
            elif isinstance(result, HttpError) and result.refuses_schema:
                result = await self._without_schema(request)
        return self._from_error(result) if isinstance(result, HttpError) else result

    async def _without_schema(self, request: Request) -> Reply | HttpError | Fault:
        """The prompt states the format too, and a server that refused the schema did no work."""
        work = self._send(replace(request, schema=None))
        result = await self._attempt(work, self.endpoint.timeout)
        if isinstance(result, Reply) and self._takes_schemas is None:
            self._takes_schemas = False
            log.warning("%s takes no JSON schema, so it is asked without one.", self.endpoint.model)
        return result

    async def _note_token(self, request: httpx2.Request) -> None:
        """A hook for requests, so that a token which a cloud's library obtained is masked too."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token if scheme == "Bearer" else request.headers.get("x-amz-security-token", "")
        self._api_key = token or self._api_key

    def _from_error(self, error: HttpError) -> Reply | Fault:
        if error.is_refusal:
            return Reply("", "refused", Usage(), billed=False)
        if error.is_truncation:
            return Reply("", "truncated", None)
        return self._fault(error)

    def _fault(self, error: HttpError) -> Fault:
        return classify(error, self.endpoint, self._api_key)

    async def _attempt(self, work: Awaitable[T], seconds: float) -> T | HttpError | Fault:
        try:
            # The SDKs time each read, so a trickle of bytes would never end.
            async with asyncio.timeout(seconds):
                return await work
        except ErrorInReply as raised:
            return raised.error
        except QuorumError as error:
            return Fault("fatal", str(error))
        except Exception as error:
            if (
                outcome := self._http_error(error) or self._transport_fault(error, seconds)
            ) is None:
                raise
            return outcome

    def _transport_fault(self, error: Exception, seconds: float) -> Fault | None:
        """None for an error that is neither the network's nor the server's, and so is a bug."""
        cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
        if isinstance(cause, _NOT_SENT):
            fix = f"Check the network and {setting(self.endpoint, 'base_url')}."
            detail = one_line(str(cause), self._api_key) or "timed out"
            return Fault("unreachable", f"Cannot reach {self.endpoint.base_url} ({detail}). {fix}")
        if isinstance(cause, TimeoutError | httpx2.TimeoutException):
            fix = f"Raise {setting(self.endpoint, 'timeout')} if the model is slow."
            return Fault("timeout", f"No answer within {seconds:g} s. {fix}")
        if isinstance(cause, httpx2.HTTPError) or isinstance(cause.__cause__ or cause, OSError):
            return Fault("dropped", f"The connection broke ({type(cause).__name__}).")
        return _UNREADABLE if isinstance(cause, _PARSE_ERRORS) else None


class SdkBatchProvider(SdkProvider):
    @abstractmethod
    async def _submit(self, requests: Mapping[str, Request]) -> str | Fault: ...

    @abstractmethod
    async def _collect(self, batch_id: str) -> Results | Fault | None: ...

    async def submit(self, requests: Mapping[str, Request]) -> str | Fault:
        result = await self._attempt(self._submit(requests), BATCH_SECONDS)
        if not isinstance(result, HttpError):
            return result or Fault("server", "The reply names no batch.")
        fault = self._fault(result)
        if result.status in (400, 429) and _QUEUE_FULL.search(result.text):
            return replace(fault, kind="queue_full")
        # An overloaded API turns a request away unread. Any other 5xx may come after the work.
        if fault.kind == "server" and result.status in (503, 529) and result.is_from_the_api:
            return replace(fault, kind="unreachable")
        return fault

    async def collect(self, batch_id: str) -> Results | Fault | None:
        result = await self._attempt(self._collect(batch_id), BATCH_SECONDS)
        if not isinstance(result, HttpError):
            return result
        # Providers delete results after about a month.
        if result.status == 404 and result.is_from_the_api:
            self._warn(batch_id, "is no longer held by the provider")
            return {}
        return self._fault(result)

    def _member(self, read: Callable[[Any], Reply], body: Any) -> Reply | Fault:
        """One unreadable result must not cost the rest of its batch."""
        try:
            return read(body)
        except ErrorInReply as raised:
            return self._from_error(raised.error)
        except _PARSE_ERRORS:
            return _UNREADABLE

    def _warn(self, batch_id: str, what: str) -> None:
        log.warning("The batch %s %s.", batch_id, one_line(what, self._api_key).rstrip("."))


def raise_error_in(body: Any, headers: Mapping[str, str] | None = None) -> None:
    if body.get("error"):
        raise ErrorInReply(HttpError.within(body, headers))


def stop_for(reason: str | None, known: Mapping[str, Stop]) -> Stop:
    """Raises for an answer that the server broke off: it is no result of the model's."""
    if reason and reason in known:
        return known[reason]
    if reason and _BROKE_OFF.search(reason.lower()):
        raise ErrorInReply(HttpError(500, f"The answer ended with {reason!r}.", answered=True))
    return "malformed"


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def count(fields: Mapping[str, Any] | None, name: str) -> int:
    return int((fields or {}).get(name) or 0)
