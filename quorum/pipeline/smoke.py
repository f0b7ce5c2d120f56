"""`quorum smoke`: a few generations per model and one call per judge, with nothing stored."""

import asyncio
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from quorum.config.judge import JudgeConfig
from quorum.config.task import Rubric
from quorum.core.wording import counted
from quorum.execution.background import BackgroundGeneration
from quorum.execution.base import Executor
from quorum.execution.engine_judge import StandaloneProvider
from quorum.execution.executors import ExecutorName, open_executor
from quorum.generation.backlog import Backlog
from quorum.generation.requests import GenerationEvent, ModelFailure, ModelWork
from quorum.judging.judge import open_judge
from quorum.pipeline.doctor import Diagnosis
from quorum.pipeline.preflight import Access, check_access
from quorum.pipeline.prepare import prepare
from quorum.records.judgments import Judgment, Question
from quorum.records.outputs import EngineUse, Generation, NoOutput

_ITEMS = 3
# For Ray to pass on the last lines of a worker that has failed.
_LOG_SECONDS = 2
_QUESTION = Question(
    rubric=Rubric(dimensions={"overall": "The translation is correct."}),
    language="German",
    source="Good morning.",
    a="Guten Morgen.",
    b="Gute Nacht.",
    reference="Guten Morgen.",
)


def smoke(arguments: Sequence[str]) -> Iterator[Diagnosis]:
    with tempfile.TemporaryDirectory() as empty:
        # An empty store, so that every model has work to do.
        few = [f"store='{empty}'", f"max_items={_ITEMS}", "stages=[generate,pairwise]"]
        prepared = prepare([*arguments, *few])
    work = [ModelWork(each.model, each.requests[:_ITEMS]) for each in prepared.outputs.work()]
    access = check_access(prepared.judges, work, prepared.executor)
    for problem in prepared.plan.problems:
        yield Diagnosis("FAIL", "data", problem)
    for judge in access.judges:
        if not judge.engine_model:
            yield asyncio.run(_ask(judge, access.keys[judge.fingerprint]))
    open_judges = [judge for judge in access.judges if judge.engine_model]
    if work or open_judges:
        # What workers print is shown, as the cause of a crash is there and goes with their node.
        with open_executor(prepared.executor, log_to_driver=True) as executor:
            findings = chain(
                _generate(executor, [Backlog.of(each) for each in work], access),
                *(_ask_on_engine(judge, prepared.executor) for judge in open_judges),
            )
            for finding in findings:
                yield finding
                if finding.verdict == "FAIL" and prepared.executor == "ray":
                    time.sleep(_LOG_SECONDS)


async def _ask(
    config: JudgeConfig, api_key: str | None, engine: StandaloneProvider | None = None
) -> Diagnosis:
    unbatched = config.model_copy(update={"batch": False})
    try:
        async with open_judge(unbatched, api_key, None, shared=engine) as judge:
            [answer] = await judge.ask([_QUESTION])
    finally:
        if engine:
            await engine.close()
    if isinstance(answer, Judgment):
        return Diagnosis("ok", config.name, f"{answer.model_version or config.model} answered")
    return Diagnosis("FAIL", config.name, answer.reason)


def _ask_on_engine(config: JudgeConfig, executor: ExecutorName) -> Iterator[Diagnosis]:
    engine = StandaloneProvider(config, None, executor)
    yield asyncio.run(_ask(config, None, engine))
    yield from _of_engines(engine.events, {config.name: engine.trace})


def _generate(executor: Executor, backlogs: list[Backlog], access: Access) -> Iterator[Diagnosis]:
    generation = BackgroundGeneration(executor, backlogs, access.keys, None, None)
    events, has_ended = [], False
    try:
        while not has_ended:
            time.sleep(0.2)
            has_ended = generation.has_ended
            for event in generation.take():
                events.append(event)
                if isinstance(event, ModelFailure):
                    yield Diagnosis("FAIL", event.model, event.reason)
                elif isinstance(event, NoOutput):
                    yield Diagnosis("FAIL", event.model, f"no output ({event.reason})")
                elif isinstance(event, Generation):
                    detail = f"{event.text[:200]!r} ({event.finish_reason})"
                    yield Diagnosis("ok", event.model, detail)
    finally:
        generation.stop()
    yield from _of_engines(events, {backlog.model.name: backlog.trace for backlog in backlogs})


def _of_engines(
    events: Sequence[GenerationEvent], traces: Mapping[str, str | None]
) -> Iterator[Diagnosis]:
    """Each engine's load time and speed, and the traceback of each that failed."""
    for use in {e.key: e for e in events if isinstance(e, EngineUse) and e.outputs}.values():
        load = f"loaded in {use.load_seconds:,.0f} s"
        speed = f"{use.output_tokens / use.generate_seconds:,.0f} tokens/s"
        yield Diagnosis("ok", use.model, f"{load}; {speed} on {counted(use.outputs, 'prompt')}")
    for name, trace in traces.items():
        if trace:
            yield Diagnosis("note", name, f"the whole error follows\n{trace}")
