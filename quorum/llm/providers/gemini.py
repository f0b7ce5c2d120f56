"""The Gemini API and its batches."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, cast

import httpx2
from google import genai
from google.genai import errors, types

from quorum.config.judge import Endpoint
from quorum.llm.providers.base import Fault, Reply, Request, Results, Stop, Usage
from quorum.llm.providers.faults import HttpError
from quorum.llm.providers.sdk import (
    BATCH_SECONDS,
    NO_KEY,
    SdkBatchProvider,
    SdkProvider,
    given,
    raise_error_in,
    stop_for,
)

_REFUSALS = ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "LANGUAGE")
_STOPS: dict[str, Stop] = {
    "STOP": "done",
    "MAX_TOKENS": "truncated",
    "CONTINUATION": "truncated",
    **dict.fromkeys(_REFUSALS, "refused"),
}
_ENDED = ("SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
# An error in a batch has a gRPC code in place of a status.
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 16: 401}
_BATCH_OPTIONS = types.HttpOptions(timeout=BATCH_SECONDS * 1000)
# Left on, each of these makes further paid calls out of sight.
_ONE_CALL = {
    "automatic_continuation": False,
    "automatic_function_calling": types.AutomaticFunctionCallingConfig(disable=True),
}


class GenerateContent(SdkProvider):
    """The part of the API that Vertex AI serves too."""

    def __init__(self, endpoint: Endpoint, api_key: str | None) -> None:
        super().__init__(endpoint, api_key)
        # Our own client keeps the SDK off aiohttp, over which it resends dropped requests.
        pool = httpx2.Limits(max_connections=None, max_keepalive_connections=endpoint.concurrency)
        self._http = httpx2.AsyncClient(limits=pool, event_hooks={"response": [_look_for_error]})
        self._client = self._connect(
            types.HttpOptions(
                base_url=endpoint.base_url,
                timeout=math.ceil(endpoint.timeout * 1000),
                httpx_async_client=self._http,
                retry_options=types.HttpRetryOptions(attempts=1),
            )
        )

    @abstractmethod
    def _connect(self, options: types.HttpOptions) -> genai.Client: ...

    async def close(self) -> None:
        await self._http.aclose()
        self._client.close()

    async def _send(self, request: Request) -> Reply:
        response = await self._client.aio.models.generate_content(
            model=self.endpoint.model,
            contents=cast(Any, _contents(request)),
            config=self._config(request, **_ONE_CALL),
        )
        return _reply(response)

    def _http_error(self, error: Exception) -> HttpError | None:
        if isinstance(error, errors.APIError):
            response: Any = error.response
            return HttpError(response.status_code, error.details, response.headers)
        return None

    def _config(self, request: Request, **more: Any) -> types.GenerateContentConfig:
        effort = self.endpoint.effort
        fields = given(
            system_instruction=request.system or None,
            max_output_tokens=request.max_tokens,
            response_json_schema=request.schema,
            response_mime_type="application/json" if request.schema else None,
            thinking_config={"thinking_level": effort.upper()} if effort else None,
            temperature=request.temperature,
            top_p=request.top_p,
            top_k=request.top_k,
            # The API takes five.
            stop_sequences=request.stop and list(request.stop[:5]),
            # The API's seed is a signed 32-bit number.
            seed=None if request.seed is None else request.seed % 2**31,
        )
        return types.GenerateContentConfig(**fields, **more)


class Gemini(GenerateContent, SdkBatchProvider):
    def _connect(self, options: types.HttpOptions) -> genai.Client:
        return genai.Client(vertexai=False, api_key=self._api_key or NO_KEY, http_options=options)

    async def _submit(self, requests: Mapping[str, Request]) -> str:
        members = [
            types.InlinedRequest(
                contents=_contents(request), config=self._config(request), metadata={"key": name}
            )
            for name, request in requests.items()
        ]
        job = await self._client.aio.batches.create(
            model=self.endpoint.model,
            src=members,
            config=types.CreateBatchJobConfig(display_name="quorum", http_options=_BATCH_OPTIONS),
        )
        return job.name or ""

    async def _collect(self, batch_id: str) -> Results | None:
        config = types.GetBatchJobConfig(http_options=_BATCH_OPTIONS)
        job = await self._client.aio.batches.get(name=batch_id, config=config)
        if job.state is None:
            raise ValueError("The job has no state.")
        if not job.state.value.endswith(_ENDED):
            return None
        members = job.dest.inlined_responses if job.dest else None
        if not members:
            self._warn(batch_id, f"ended as {job.state.value} with no results")
        return {m.metadata["key"]: self._result(m) for m in members or () if m.metadata}

    def _result(self, member: types.InlinedResponse) -> Reply | Fault:
        if error := member.error:
            return self._from_error(HttpError(_STATUSES.get(error.code or 0, 500), error.message))
        return self._member(_reply, member.response)


async def _look_for_error(response: httpx2.Response) -> None:
    """The SDK would drop an error that comes inside a 200."""
    is_reply = response.is_success and response.url.path.endswith(":generateContent")
    if is_reply and b'"error"' in await response.aread():
        raise_error_in(response.json(), response.headers)


def _contents(request: Request) -> list[types.Content]:
    return [
        types.Content(role="model" if role == "assistant" else role, parts=[types.Part(text=text)])
        for role, text in request.messages
    ]


def _reply(response: types.GenerateContentResponse) -> Reply:
    usage = _usage(response.usage_metadata) if response.usage_metadata else None
    if not response.candidates:
        if not (response.prompt_feedback and response.prompt_feedback.block_reason):
            raise ValueError("The reply has no candidate and gives no reason.")
        return Reply("", "refused", usage, response.model_version)
    candidate = response.candidates[0]
    parts = (candidate.content.parts if candidate.content else None) or ()
    reason = candidate.finish_reason.value if candidate.finish_reason else ""
    return Reply(
        text="".join(part.text or "" for part in parts if not part.thought),
        stop=stop_for(reason, _STOPS),
        usage=usage,
        model_version=response.model_version,
        reasoning="".join(part.text or "" for part in parts if part.thought) or None,
    )


def _usage(usage: types.GenerateContentResponseUsageMetadata) -> Usage:
    thinking = usage.thoughts_token_count or 0
    return Usage(
        input_tokens=usage.prompt_token_count or 0,
        output_tokens=(usage.candidates_token_count or 0) + thinking,
        cached_tokens=usage.cached_content_token_count or 0,
        thinking_tokens=thinking,
    )
