"""Anthropic's Messages API and its batches."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import anthropic

from quorum.config.judge import Endpoint
from quorum.llm.providers.base import Fault, Reply, Request, Results, Stop, Usage
from quorum.llm.providers.faults import HttpError, read_limits
from quorum.llm.providers.registry import is_own_address
from quorum.llm.providers.sdk import (
    BATCH_SECONDS,
    NO_KEY,
    SdkBatchProvider,
    SdkProvider,
    count,
    given,
    raise_error_in,
    stop_for,
)

_STOPS: dict[str, Stop] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "malformed",
}


class Messages(SdkProvider):
    """The part of the API that the clouds serve too."""

    def __init__(self, endpoint: Endpoint, api_key: str | None) -> None:
        super().__init__(endpoint, api_key)
        timeout = anthropic.Timeout(max(endpoint.timeout, BATCH_SECONDS), connect=10)
        self._client = self._connect(max_retries=0, timeout=timeout)

    @abstractmethod
    def _connect(self, **options: Any) -> Any:
        """One of the SDK's asynchronous clients."""

    async def close(self) -> None:
        await self._client.close()

    async def _send(self, request: Request) -> Reply:
        body = self._body(request)
        # The SDK no longer has arguments for these, though older models take them.
        sampling = {
            name: body.pop(name) for name in ("temperature", "top_p", "top_k") if name in body
        }
        raw = await self._client.messages.with_raw_response.create(**body, extra_body=sampling)
        return _reply(json.loads(await raw.read()), raw.headers)

    def _http_error(self, error: Exception) -> HttpError | None:
        if isinstance(error, anthropic.APIStatusError):
            return HttpError(error.status_code, error.body, error.response.headers)
        return None

    def _body(self, request: Request) -> dict[str, Any]:
        system: Any = request.system or None
        if system and request.schema:
            # A judge's system prompt recurs. One below the shortest cached length costs no more.
            system = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        shape = {"type": "json_schema", "schema": request.schema} if request.schema else None
        return given(
            model=self.endpoint.model,
            max_tokens=request.max_tokens,
            system=system,
            messages=[{"role": role, "content": text} for role, text in request.messages],
            output_config=given(format=shape, effort=self.endpoint.effort) or None,
            temperature=request.temperature,
            # Some models refuse the two together, and a top_p of 1 changes nothing.
            top_p=None if request.top_p == 1 else request.top_p,
            top_k=request.top_k,
            # The API refuses one of white space alone.
            stop_sequences=[text for text in request.stop or () if text.strip()] or None,
        )


class Anthropic(Messages, SdkBatchProvider):
    def _connect(self, **options: Any) -> anthropic.AsyncAnthropic:
        client = anthropic.AsyncAnthropic(
            api_key=self._api_key or NO_KEY, base_url=self.endpoint.base_url, **options
        )
        if not is_own_address(self.endpoint):
            # The SDK reads these from ANTHROPIC_CUSTOM_HEADERS, and has no switch.
            client._custom_headers = {}
        return client

    async def _submit(self, requests: Mapping[str, Request]) -> str:
        members = [{"custom_id": name, "params": self._body(r)} for name, r in requests.items()]
        return (await self._client.messages.batches.create(requests=members)).id

    async def _collect(self, batch_id: str) -> Results | None:
        batches = self._client.messages.batches
        if (await batches.retrieve(batch_id)).processing_status.lower() != "ended":
            return None
        results: dict[str, Reply | Fault] = {}
        async for member in await batches.results(batch_id):
            result: dict[str, Any] = member.result.to_dict(warnings=False)
            if result["type"] == "succeeded":
                results[member.custom_id] = self._member(_reply, result["message"])
            elif result["type"] == "errored":
                results[member.custom_id] = self._from_error(HttpError.within(result["error"]))
        return results


def _reply(body: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> Reply:
    raise_error_in(body, headers)

    def joined(kind: str) -> str:
        return "".join(block[kind] for block in body["content"] if block["type"] == kind)

    return Reply(
        text=joined("text"),
        stop=stop_for(body.get("stop_reason"), _STOPS),
        usage=_usage(body["usage"]) if body.get("usage") else None,
        model_version=body.get("model"),
        reasoning=joined("thinking") or None,
        limits=read_limits(headers or {}),
    )


def _usage(usage: Mapping[str, Any]) -> Usage:
    cached = count(usage, "cache_read_input_tokens")
    written = count(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=count(usage, "input_tokens") + cached + written,
        output_tokens=count(usage, "output_tokens"),
        cached_tokens=cached,
        cache_write_tokens=written,
        thinking_tokens=count(usage.get("output_tokens_details"), "thinking_tokens"),
    )
