"""Stored runs for tests: the real pipeline on the local executor, with functions as judges."""

import json
import tempfile
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from quorum.compose import compose
from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.model import ModelConfig
from quorum.config.task import Rubric, Sampling, Task
from quorum.core.keys import digest
from quorum.datasets.load import load_dataset
from quorum.generation.engines.base import Completion
from quorum.pipeline.command import Command
from quorum.pipeline.execute import Interruption
from quorum.pipeline.preflight import Access
from quorum.pipeline.prepare import prepare_jobs
from quorum.pipeline.run import begin, execute
from quorum.records.judgments import Judgment, Missing, Stopped
from quorum.stopping.registry import stop_settings
from quorum.store import Writer

RUBRIC = Rubric(
    dimensions={"fluency": "Reads well.", "adequacy": "Is right.", "overall": "Is good."}
)
TASK = Task(name="translation", kind="translation", rubric=RUBRIC)


def by_score(score):
    """A judge function that prefers the higher `score(source, text)`; None is a failure.

    Pointwise, it gives that score, rounded into 1-5, on every dimension.
    """

    def judge(question):
        a = score(question.source, question.a)
        b = a if question.b is None else score(question.source, question.b)
        if a is None or b is None:
            return Missing("invalid")
        if question.b is None:
            return dict.fromkeys(question.rubric.dimensions, float(min(5, max(1, round(a)))))
        return "tie" if a == b else "A" if a > b else "B"

    return judge


class FunctionJudge:
    """`function(question)` gives "A", "B", "tie", scores, Missing, Stopped or Judgment fields.

    Judgment fields are a dict with the key "winner" or "scores".
    """

    def __init__(self, config, function, writer):
        self.config, self.function, self.writer = config, function, writer
        self.asks = []

    async def ask(self, *groups):
        self.asks += groups
        answers = [self._answer(question) for group in groups for question in group]
        self.writer.add(answer for answer in answers if isinstance(answer, Judgment))
        return answers

    def _answer(self, q):
        given = self.function(q)
        if isinstance(given, Missing | Stopped):
            return given
        if isinstance(given, str):
            given = {"winner": given, "confidence": "high"}
        elif not {"winner", "scores"} & set(given):
            given = {"scores": given}
        judge = self.config
        return Judgment(
            key=digest(
                judge.fingerprint, q.rubric and q.rubric.fingerprint, q.language, q.source, q.a, q.b
            ),
            judge_key=judge.fingerprint,
            judge=judge.name,
            **{"model_version": judge.model, "justification": "As scripted.", **given},
        )


def table_of(outputs):
    """Long-table rows from {language: {model: [output per item]}}. Item 7 reads "source 7"."""
    return [
        {
            "item_id": str(index),
            "language": language,
            "source": f"source {index}",
            "system": model,
            "output": output,
        }
        for language, by_model in outputs.items()
        for model, texts in by_model.items()
        for index, output in enumerate(texts)
    ]


def stored_run(location, rows, judges, *, run_id="run", anchors=None, stop=None, **settings):
    """Runs long-table `rows` (or what `table_of` takes) and returns the store, bound to the run.

    `judges` maps a name or a JudgeConfig to a function as FunctionJudge takes it. `anchors`
    defaults to the first system; () compares all pairs. `stop` holds StopConfig's keys,
    `definition` is the Task and `task` renames it. Other settings are RunConfig's, such as `stages`
    or `seed`. With `samples`, each output is a list of that many texts. No report is written.
    """
    rows = table_of(rows) if isinstance(rows, dict) else rows
    functions = {
        JudgeConfig(name=j, provider="openai", model=f"{j}-model") if isinstance(j, str) else j: f
        for j, f in judges.items()
    }
    if any(judge.provider == "chrf" for judge in functions):
        rows = [{"reference": "A reference.", **row} for row in rows]
    systems = list(dict.fromkeys(row["system"] for row in rows))
    anchors = tuple(systems[:1] if anchors is None else anchors)
    task = settings.pop("definition", TASK)
    task = task.model_copy(update={"name": settings.pop("task", task.name)})
    if settings.get("samples", 1) > 1:
        task = task.model_copy(update={"sampling": Sampling(temperature=1)})
        settings["models"] = {name: _replaying(name, rows) for name in systems}
        rows = [_without_output(row) for row in rows if row["system"] == systems[0]]
    job = _defaults().model_copy(
        update={
            "task": task,
            "dataset": DatasetConfig(name="sample"),
            # Without an anchor, each system is compared with those before it.
            "model_names": tuple(systems if anchors else reversed(systems)),
            "anchors": anchors,
            "pairs": "anchor" if anchors else None,
            "judges": {judge.name: judge for judge in functions},
            "judge_names": tuple(judge.name for judge in functions),
            "stop": stop_settings(stop or {}),
            "store": str(location),
            "run_id": run_id,
            **settings,
        }
    )
    prepared, by_name = _prepare(job, rows), {j.name: f for j, f in functions.items()}

    @asynccontextmanager
    async def open_judge(config, api_key, store, *_):
        with Writer(store) as writer:
            yield FunctionJudge(config, by_name[config.name], writer)

    begin(prepared)
    with patch("quorum.execution.judges.open_judge", open_judge):
        execute(prepared, Access(prepared.judges, {}), Interruption())
    return prepared.store


@cache
def _defaults():
    [job] = compose(["executor=local"])
    return job


def _prepare(job, rows):
    """The rows are read from a file whose changing path stays out of the run's settings."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        path.write_text("\n".join(map(json.dumps, rows)))
        file = DatasetConfig(name="file", path=str(path))
        with (
            patch(
                "quorum.pipeline.workload.load_dataset",
                lambda _, *a, **k: load_dataset(file, *a, **k),
            ),
            # One task serves judges of every protocol, also those that read no rubric.
            patch("quorum.pipeline.prepare.without_effect", lambda *_: []),
        ):
            return prepare_jobs([job], Command([]))


def _without_output(row):
    return {column: cell for column, cell in row.items() if column not in ("system", "output")}


def _replaying(name, rows):
    outputs = {row["source"]: row["output"] for row in rows if row["system"] == name}
    return ModelConfig(name=name, engine="tests.support.runs:Replaying", options=outputs)


class Replaying:
    """An engine that gives each prompt the texts that its `options` list for it, in turn."""

    def __init__(self, model):
        self.texts = {source: iter(texts) for source, texts in model.options.items()}

    def complete(self, prompts):
        return [Completion(next(self.texts[prompt.messages[-1][1]])) for prompt in prompts]
