"""A scripted engine, and requests for it. It answers each prompt with the prompt in capitals."""

import json
import os
import threading
import time
from collections import Counter
from pathlib import Path

from quorum.config.model import ModelConfig
from quorum.config.task import Sampling, Task
from quorum.generation.backlog import Backlog
from quorum.generation.engines.base import Completion
from quorum.generation.requests import ModelWork, request_for
from quorum.records.outputs import Item


class Scripted:
    """Its `options`: `fault` from call number `from_call` on (0 is the load), `seconds` per call,
    `once` (a file that limits the fault to one time) and `log` (a file of loads and calls).
    """

    def __init__(self, model):
        self.name, self.options, self.calls = model.name, model.options, 0
        self._step("load")

    def complete(self, prompts):
        self.calls += 1
        self._step("call")
        time.sleep(self.options.get("seconds", 0))
        return [Completion(prompt.messages[-1][1].upper(), "stop", 3, 2) for prompt in prompts]

    def _step(self, event):
        if log := self.options.get("log"):
            with open(log, "a") as file:
                file.write(f"{self.name} {event} {os.getpid()}\n")
        fault = self.options.get("fault")
        if not fault or self.calls < self.options.get("from_call", 0):
            return
        if once := self.options.get("once"):
            if Path(once).exists():
                return
            Path(once).touch()
        if fault == "out_of_memory":
            raise RuntimeError("CUDA out of memory.\nTried to allocate 2.00 GiB.")
        if fault == "die":
            # Time for the reply to the batch before to leave the process.
            time.sleep(0.5 * (self.calls > 1))
            os._exit(1)
        while True:
            time.sleep(0.1)


class Wordy(Scripted):
    """It adds its option `words` to each answer, and as a judge prefers the longer output.

    Its log also has a line for each prompt.
    """

    def complete(self, prompts):
        super().complete(prompts)
        if log := self.options.get("log"):
            with open(log, "a") as file:
                file.write(f"{self.name} prompt {os.getpid()}\n" * len(prompts))
        return [Completion(self._reply(prompt), "stop", 900, 90) for prompt in prompts]

    def _reply(self, prompt):
        text = prompt.messages[-1][1]
        if not prompt.schema:
            return text + " und" * self.options.get("words", 0)
        results = [
            {"id": item["id"], "justification": "It is longer.", "confidence": "high"}
            | {"winner": "A" if len(item["a"]) > len(item["b"]) else "B"}
            for item in json.loads(text)
        ]
        return json.dumps({"results": results})


class Parrot(Scripted):
    """It repeats the prompt, and then as many words as the system prompt's last word says."""

    def complete(self, prompts):
        super().complete(prompts)
        counts = ((prompt.system or "0").split()[-1] for prompt in prompts)
        return [
            Completion(prompt.messages[-1][1] + " und" * (int(n) if n.isdigit() else 0))
            for prompt, n in zip(prompts, counts, strict=True)
        ]


def wordy(name, log, words=0, options=None, **settings):
    """The override that sets up such a model."""
    options = {"log": str(log), "words": words, **(options or {})}
    settings = {"engine": "tests.support.engines:Wordy", "options": options, **settings}
    settings.setdefault("revision", "v1")
    return f"model.{name}={_flow(settings)}"


def _flow(value):
    if not isinstance(value, dict):
        return value
    return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"


def smollm2(size="135M"):
    """The folder of a real chat model, fetched file by file as `from_pretrained` does.

    Some mirrors of the hub serve these files, but not the listing that a whole snapshot needs.
    """
    from huggingface_hub import hf_hub_download

    names = ["config", "generation_config", "tokenizer", "tokenizer_config"]
    for name in [*(f"{name}.json" for name in names), "model.safetensors"]:
        path = hf_hub_download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", name)
    return str(Path(path).parent)


def write_sources(path, items=150, languages=("german",)):
    """A test set without outputs. Returns its override."""
    rows = (
        {"id": str(i), "language": language, "source": f"Sentence {i}.", "reference": f"Satz {i}."}
        for language in languages
        for i in range(items)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return f"dataset.path={path}"


def counted_events(log, event):
    return Counter(model for model, each, _ in events(log) if each == event)


def scripted(name="scripted", **settings):
    defaults = {"engine": "tests.support.engines:Scripted", "cpus": 1, "batch_size": 2}
    return ModelConfig(name=name, **{**defaults, **settings})


def item(source, language="german", item_id="1", **fields):
    return Item(
        dataset="test",
        language=language,
        item_id=item_id,
        source=source,
        variety=language.title(),
        **fields,
    )


def task(**sampling):
    return Task(name="test", sampling=Sampling(**sampling))


def work_for(model, n=10, languages=("german",)):
    items = [item(f"{each} {i}", each, str(i)) for each in languages for i in range(n)]
    return ModelWork(model, [request_for(model, task(), each, 0, 0) for each in items])


def generate(executor, work, stop=None):
    """The scheduler's events for each ModelWork or Backlog."""
    from quorum.execution.scheduler import schedule

    backlogs = [each if isinstance(each, Backlog) else Backlog.of(each) for each in work]
    return schedule(backlogs, executor, stop or threading.Event())


def events(log):
    """(model, "load" or "call", process id) in the order in which they happened."""
    return [tuple(line.split()) for line in Path(log).read_text().splitlines()]
