"""Candidates behind an API, called with the judges' limiter, retries and budget."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack

from quorum.config.judge import Endpoint
from quorum.config.model import ModelConfig
from quorum.generation.backlog import Backlog
from quorum.generation.conversation import Conversation
from quorum.generation.engines.base import Completion, Prompt
from quorum.generation.requests import GenerationEvent, GenerationRequest
from quorum.llm.budget import Budget
from quorum.llm.caller import Caller
from quorum.llm.journal import Journal
from quorum.llm.metering import Meter
from quorum.llm.providers.base import Reply, Request
from quorum.llm.providers.registry import build_provider, registration
from quorum.llm.tokens import thinking_tokens
from quorum.records.judgments import Missing, Stopped
from quorum.records.outputs import Generation, NoOutput
from quorum.store import Store

_MOST_BLANK_REPLIES = 3
# Requests that wait behind those in flight, so that one which is rejected has others to show
# that it alone is to blame.
_WAITING = 8
_POLL_SECONDS = 0.02


def room_to_think(model: ModelConfig) -> int:
    """Tokens added to each call's cap for a closed model that thinks, unless the user set some."""
    endpoint = model.endpoint
    if model.reasoning_tokens or not (endpoint and endpoint.model_id.takes_effort):
        return 0
    # A candidate that is sent no effort thinks at its maker's default.
    return thinking_tokens(endpoint.effort or "medium")


def is_sent(key: str, endpoint: Endpoint) -> bool:
    """Whether its API takes this key of `sampling`."""
    taken = ("temperature", "top_p", *registration(endpoint.provider).sampling)
    return endpoint.model_id.takes_sampling and key in taken


def can_be_reused(output: Generation, model: ModelConfig, request: GenerationRequest) -> bool:
    """False for a server's refusal, and for an answer that 0.1.0 cut short after thinking."""
    cap = request.sampling.max_tokens * len(request.turns)
    was_cut = output.finish_reason == "length" and (output.output_tokens or 0) <= cap
    return not (output.may_be_refusal or (was_cut and room_to_think(model)))


async def generate_hosted(
    backlog: Backlog,
    api_key: str | None,
    store: Store | None,
    budget: Budget | None,
    emit: Callable[[GenerationEvent], None],
) -> None:
    """Emits each request's output or `NoOutput`, and a failure if the calls had to stop.

    Calls are recorded in `store`, which is bound to the run.
    """
    model, name, endpoint = backlog.model, backlog.model.name, backlog.model.endpoint
    assert endpoint is not None
    # A server gives an adapter a name as if it were a model.
    served = endpoint.model_copy(update={"model": model.adapter or endpoint.model})
    requests: asyncio.Queue[GenerationRequest | None] = asyncio.Queue()
    n_takers = endpoint.concurrency + _WAITING

    async def fetch(caller: Caller) -> None:
        while not backlog.has_ended and not caller.stopped:
            for request in backlog.take():
                requests.put_nowait(request)
            await asyncio.sleep(_POLL_SECONDS)
        for _ in range(n_takers):
            requests.put_nowait(None)

    async def take_requests(caller: Caller) -> None:
        while request := await requests.get():
            # Requests that failed before count as one: failing again says nothing of the server.
            subject = "failed before" if request.key in backlog.failed_before else request.key
            result = await _converse(caller, model, request, subject)
            if isinstance(result, Stopped):
                caller.stop(result.reason)
                return
            if isinstance(result, Missing):
                emit(NoOutput(request.key, name, result.reason))
            else:
                emit(result)

    async with AsyncExitStack() as stack:
        journal = Journal(store)
        stack.push_async_callback(journal.close)
        provider = build_provider(served, api_key)
        stack.push_async_callback(provider.close)
        meter = Meter(name, endpoint, journal, budget)
        caller = Caller(meter, provider, has_stored_answers=backlog.has_stored_outputs)
        takers = [asyncio.create_task(take_requests(caller)) for _ in range(n_takers)]
        takers.append(asyncio.create_task(fetch(caller)))
        stack.push_async_callback(_cancel, takers)
        # It also ends at the first error, since the run would wait for that output for ever.
        ended, _ = await asyncio.wait(takers, return_when=asyncio.FIRST_EXCEPTION)
        for taker in ended:
            taker.result()

    if caller.stopped:
        for failure in backlog.fail(caller.stopped.reason):
            emit(failure)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def _converse(
    caller: Caller, model: ModelConfig, request: GenerationRequest, subject: str
) -> Generation | Missing | Stopped:
    conversation = Conversation(request)
    while conversation.is_open:
        for _ in range(_MOST_BLANK_REPLIES):
            reply = await caller.call(_request(model, conversation.prompt()), [subject])
            if not _is_blank(reply):
                break
        if not isinstance(reply, Reply):
            return reply
        if _is_blank(reply):
            return Missing("blank")
        if reply.stop == "refused" and not reply.declined:
            return Missing("filtered")
        conversation.add(_completion(reply))
    return conversation.generation(model.name)


def _is_blank(reply: object) -> bool:
    return isinstance(reply, Reply) and reply.stop == "malformed" and not reply.text


def _request(model: ModelConfig, prompt: Prompt) -> Request:
    assert model.endpoint is not None
    sampling = prompt.sampling
    is_free = model.endpoint.model_id.takes_sampling
    return Request(
        prompt.system,
        prompt.messages,
        sampling.max_tokens + room_to_think(model),
        temperature=sampling.temperature if is_free else None,
        top_p=sampling.top_p if is_free and sampling.temperature and sampling.top_p < 1 else None,
        seed=prompt.seed,
        **{key: value for key, value in sampling.further.items() if is_sent(key, model.endpoint)},
    )


def _completion(reply: Reply) -> Completion:
    return Completion(
        reply.text,
        "length" if reply.stop == "truncated" else "stop",
        reply.usage.input_tokens if reply.usage else None,
        reply.usage.output_tokens if reply.usage else None,
        reply.reasoning,
    )
