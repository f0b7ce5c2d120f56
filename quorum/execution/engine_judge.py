"""`provider=engine`: a judge whose model is loaded by Quorum, like a candidate's.

The judge sends its calls to an `EngineProvider`, where they wait. A `JudgeBacklog` fetches them for
the scheduler, which may be in another process, and brings the replies back.
"""

import asyncio
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from quorum.config.judge import JudgeConfig
from quorum.config.model import judge_model
from quorum.config.task import Sampling
from quorum.evaluators.registry import evaluator_for
from quorum.execution.cluster import on_cluster
from quorum.execution.executors import ExecutorName, open_executor
from quorum.execution.replica import explain
from quorum.execution.scheduler import schedule
from quorum.generation.backlog import Backlog
from quorum.generation.engines.base import Completion, Prompt
from quorum.generation.requests import GenerationEvent, JudgeReply, JudgeRequest, seed_from
from quorum.judging.bounds import bounded_schema
from quorum.llm.providers.base import Fault, Reply, Request, Usage


class EngineProvider:
    """A Provider whose requests wait until someone takes and settles them."""

    def __init__(self, config: JudgeConfig) -> None:
        self._scale = evaluator_for(config).traits.main_measure.scale
        self._version = (judge_model(config).weights or config.model)[:12]
        self._adapter = judge_model(config).adapter
        self._new: list[JudgeRequest] = []
        self._replies: dict[str, asyncio.Future[Completion | Fault]] = {}
        self._changed = asyncio.Event()
        self._is_closed = False

    async def send(self, request: Request) -> Reply | Fault:
        key, temperature = uuid.uuid4().hex, request.temperature or 0
        prompt = Prompt(
            request.system,
            request.messages,
            Sampling(max_tokens=request.max_tokens, temperature=temperature),
            seed_from(key) if temperature else None,
            schema=bounded_schema(request, self._scale),
            adapter=self._adapter,
        )
        self._new.append(JudgeRequest(key, prompt))
        self._changed.set()
        reply = self._replies[key] = asyncio.get_running_loop().create_future()
        try:
            return self._read(await reply)
        finally:
            del self._replies[key]

    async def take(self) -> list[JudgeRequest]:
        """Waits for new requests. Returns none once the provider is closed."""
        while not self._new and not self._is_closed:
            self._changed.clear()
            await self._changed.wait()
        new, self._new = self._new, []
        return [] if self._is_closed else new

    async def settle(self, replies: Mapping[str, Completion | Fault]) -> None:
        """`replies` are by the request's key."""
        for key, reply in replies.items():
            # A judge that was restarted has asked again, under new keys.
            if (future := self._replies.get(key)) and not future.done():
                future.set_result(reply)

    async def refuse(self, cause: str) -> None:
        """Fails every request that waits."""
        await self.settle(dict.fromkeys(self._replies, Fault("fatal", cause)))

    async def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    def _read(self, reply: Completion | Fault) -> Reply | Fault:
        if isinstance(reply, Fault):
            return reply
        if reply.finish_reason == "prompt_too_long":
            return Fault("too_long", "The prompt exceeds the model's context.")
        return Reply(
            reply.text,
            "truncated" if reply.finish_reason == "length" else "done",
            Usage(reply.input_tokens or 0, reply.output_tokens or 0, reply.cached_tokens),
            self._version,
        )


class JudgeBacklog(Backlog):
    is_judge = True

    def __init__(self, config: JudgeConfig, call: Callable[..., Future[Any]]) -> None:
        """`call(method, *arguments)` reaches the judge's EngineProvider."""
        super().__init__(judge_model(config).model_copy(update={"name": config.name}))
        self._title, self._call = config.model, call
        self._failure: str | None = None
        threading.Thread(target=self._fetch, name=f"fetch-{config.name}", daemon=True).start()

    def deliver(self, results: Sequence[JudgeReply]) -> Iterable[GenerationEvent]:
        self._call("settle", {result.key: result.completion for result in results})
        return ()

    def fail(self, cause: str) -> Iterable[GenerationEvent]:
        """The judge stops with the cause, if it has anything to ask."""
        self._failure, self.has_failed = f"{self._title} could not judge. {cause}", True
        self._call("refuse", self._failure)
        return ()

    def _fetch(self) -> None:
        # The judge has ended, in order or not, and its asker hears of that from the judge.
        with suppress(Exception):
            while requests := self._call("take").result():
                self.add(requests)
                if self._failure:
                    self._call("refuse", self._failure)


class StandaloneProvider(EngineProvider):
    """Outside a run, as in an audit, a gate or a smoke test. Its first call loads the model."""

    def __init__(
        self, config: JudgeConfig, api_key: str | None, executor: ExecutorName | None = None
    ) -> None:
        super().__init__(config)
        model = judge_model(config)
        needs_ray = model.engine in ("auto", "vllm") or model.gpus or model.resources
        self._executor = executor or ("ray" if needs_ray or on_cluster() else "local")
        self._config, self._stop = config, threading.Event()
        self._thread: threading.Thread | None = None
        # Once it is closed: the time that its engine took, and the traceback of its error, if any.
        self.events: list[GenerationEvent] = []
        self.trace: str | None = None

    async def send(self, request: Request) -> Reply | Fault:
        if self._thread is None:
            loop = asyncio.get_running_loop()
            self._thread = threading.Thread(target=self._serve, args=(loop,), daemon=True)
            self._thread.start()
        return await super().send(request)

    async def close(self) -> None:
        await super().close()
        self._stop.set()
        if self._thread:
            await asyncio.to_thread(self._thread.join)

    def _serve(self, loop: asyncio.AbstractEventLoop) -> None:
        def call(method: str, *arguments: object) -> Future[Any]:
            return asyncio.run_coroutine_threadsafe(getattr(self, method)(*arguments), loop)

        backlog = JudgeBacklog(self._config, call)
        try:
            with open_executor(self._executor) as executor:
                self.events += schedule([backlog], executor, self._stop)
        except Exception as error:
            backlog.fail(explain("Its engine did not start", error))
        self.trace = backlog.trace
