"""OpenAI's Chat Completions API and its batches."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import openai

from quorum.config.judge import Endpoint
from quorum.llm.providers.base import Fault, Reply, Request, Results, Stop, Usage
from quorum.llm.providers.faults import HttpError, one_line, read_limits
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

# The SDK takes httpx from sys.modules, and crashes if Gemini's is halfway through importing it in
# another thread. Importing it here waits for that.
with suppress(ImportError):
    import_module("httpx")

# Other servers and gateways have words of their own.
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "done"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "truncated"),
    **dict.fromkeys(("content_filter", "refusal"), "refused"),
}
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking")
_ENDED = ("completed", "failed", "expired", "cancelled")
# These bill a surcharge for caching the whole prompt, though a pack of items never recurs.
CHARGES_FOR_CACHING = re.compile(r"gpt-(5\.[6-9]|[6-9])")


class ChatCompletions(SdkProvider):
    """The part of the API that other servers imitate."""

    _declines_caching = False

    def __init__(self, endpoint: Endpoint, api_key: str | None) -> None:
        super().__init__(endpoint, api_key)
        timeout = openai.Timeout(max(endpoint.timeout, BATCH_SECONDS), connect=10)
        self._client = client = self._connect(max_retries=0, timeout=timeout)
        if endpoint.provider != "openai" or not is_own_address(endpoint):
            # The SDK reads these from variables that are meant for OpenAI, and has no switch.
            client.organization, client.project, client._custom_headers = None, None, {}

    def _connect(self, **options: Any) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(
            api_key=self._api_key or NO_KEY, base_url=self.endpoint.base_url, **options
        )

    async def close(self) -> None:
        await self._client.close()

    async def _send(self, request: Request) -> Reply | Fault:
        # As `extra_body` it is sent as it stands, without the SDK's slow walk over every value.
        raw = await self._client.chat.completions.with_raw_response.create(
            model=self.endpoint.model, messages=[], extra_body=self._body(request)
        )
        return _reply(json.loads(raw.content), raw.headers)

    def _http_error(self, error: Exception) -> HttpError | None:
        if isinstance(error, openai.APIStatusError):
            return HttpError(error.status_code, error.body, error.response.headers)
        return None

    def _body(self, request: Request) -> dict[str, Any]:
        system = (("system", request.system),) if request.system else ()
        shape = {"name": "judgments", "strict": True, "schema": request.schema}
        return given(
            model=self.endpoint.model,
            messages=[{"role": role, "content": text} for role, text in system + request.messages],
            max_completion_tokens=request.max_tokens,
            response_format={"type": "json_schema", "json_schema": shape}
            if request.schema
            else None,
            reasoning_effort=self.endpoint.effort,
            temperature=request.temperature,
            top_p=request.top_p,
            seed=request.seed,
            # The API takes four.
            stop=request.stop and list(request.stop[:4]),
            prompt_cache_options={"mode": "explicit"} if self._declines_caching else None,
        )


class OpenAI(ChatCompletions, SdkBatchProvider):
    def __init__(self, endpoint: Endpoint, api_key: str | None) -> None:
        super().__init__(endpoint, api_key)
        self._declines_caching = bool(CHARGES_FOR_CACHING.match(endpoint.model))

    async def _submit(self, requests: Mapping[str, Request]) -> str | Fault:
        route = {"method": "POST", "url": "/v1/chat/completions"}
        lines = "".join(
            json.dumps({"custom_id": name, **route, "body": self._body(request)}) + "\n"
            for name, request in requests.items()
        )
        upload = self._client.files.create(file=("batch.jsonl", lines.encode()), purpose="batch")
        file = await self._attempt(upload, BATCH_SECONDS)
        if isinstance(file, HttpError | Fault):
            fault = self._fault(file) if isinstance(file, HttpError) else file
            # An upload costs nothing, however it ended.
            return replace(fault, kind="unreachable") if fault.leaves_doubt else fault
        batch = await self._client.batches.create(
            input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
        )
        return batch.id

    async def _collect(self, batch_id: str) -> Results | Fault | None:
        batch = await self._client.batches.retrieve(batch_id)
        if batch.status.lower() not in _ENDED:
            return None
        if batch.errors and batch.errors.data:
            error = batch.errors.data[0]
            if error.code == "token_limit_exceeded":
                return Fault("queue_full", one_line(error.message or error.code, self._api_key))
            self._warn(batch_id, f"failed: {error.message}")
        results: dict[str, Reply | Fault] = {}
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            content = (await self._client.files.content(file_id)).content
            for member in map(json.loads, filter(bytes.strip, content.splitlines())):
                if not (response := member.get("response")):
                    continue
                status, body = response["status_code"], response["body"]
                results[member["custom_id"]] = (
                    self._member(_reply, body)
                    if status == 200
                    else self._from_error(HttpError(status, body))
                )
        return results


def _reply(body: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> Reply:
    raise_error_in(body, headers)
    choice = body["choices"][0]
    raise_error_in({**body, "error": choice.get("error")}, headers)
    message = choice["message"]
    stop = stop_for(choice.get("finish_reason"), _STOPS)
    content = message.get("content") or message.get("refusal")
    thoughts = [message.get(name) for name in _REASONING_FIELDS]
    if isinstance(content, list):
        thoughts.append([part.get("thinking") for part in content])
    return Reply(
        text=_text(content),
        stop="refused" if message.get("refusal") else stop,
        usage=_usage(body["usage"]) if body.get("usage") else None,
        model_version=body.get("model"),
        reasoning=next(filter(None, map(_text, thoughts)), None),
        limits=read_limits(headers or {}),
        declined=bool(message.get("refusal")),
    )


def _text(content: Any) -> str:
    """Some servers answer in parts, of which only some hold text."""
    if isinstance(content, list):
        return "".join(map(_text, content))
    return _text(content.get("text")) if isinstance(content, Mapping) else content or ""


def _usage(usage: Mapping[str, Any]) -> Usage:
    prompt, completion = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    return Usage(
        input_tokens=prompt,
        # Some servers count thinking in the total alone.
        output_tokens=max(completion, count(usage, "total_tokens") - prompt),
        cached_tokens=count(usage.get("prompt_tokens_details"), "cached_tokens"),
        cache_write_tokens=count(usage.get("prompt_tokens_details"), "cache_write_tokens"),
        thinking_tokens=count(usage.get("completion_tokens_details"), "reasoning_tokens"),
    )
