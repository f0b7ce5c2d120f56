"""Judging through `quorum run`, beside Inspect AI and a bare loop, against the loopback server.

    python benchmarks/judging.py [small] [throughput] [limiter] [scale] [--executor ray]

Rates are taken at the server, from the first call to the last. Start-up is the time before that.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from quorum.config.judge import JudgeConfig
from quorum.config.task_files import load_task
from quorum.evaluators.rubric import RubricEvaluator
from quorum.judging.prompts import request_for
from quorum.records.judgments import Question

HERE = Path(__file__).absolute().parent
INSPECT = Path.home() / ".cache" / "quorum-benchmarks" / "inspect"
MODEL, CONCURRENCY = "gpt-6.1-terra", 64
LIMIT, LATENCY = 20, 0.5
SOURCE = "The night train to Vienna leaves from platform {} at ten, unless the line is closed."
OUTPUTS = {
    "long": "Der Nachtzug nach Wien fährt um zehn von Gleis {} ab, sofern die Strecke frei ist.",
    "short": "Der Nachtzug nach Wien geht um zehn ab Gleis {}, wenn die Linie offen ist.",
}


@dataclass
class Measured:
    calls: int
    refused: int
    items: int
    startup: float
    judging: float
    # From the first call to the exit, the report included.
    working: float
    # Megabytes: all processes together, and the largest one.
    memory: float
    largest: float

    @property
    def calls_per_second(self):
        return (self.calls - 1) / self.judging

    @property
    def items_per_second(self):
        return self.calls_per_second * self.items / self.calls


class Bench:
    def __init__(self, server, folder, executor):
        self.server, self.folder, self.executor = server, folder, executor

    def quorum(self, judgments, *overrides, watch_memory=False):
        command = [sys.executable, HERE.parent / "jobs" / "evaluate.py"]
        return self._measure(
            [*command, *self.settings(judgments), *overrides], judgments, watch_memory
        )

    def settings(self, judgments):
        """Of a run on new items and a new store. Each item is judged in both orders."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        rows = (
            {"item_id": n, "language": "german", "source": SOURCE.format(n)}
            | {"system": system, "output": output.format(n)}
            for n in range(judgments // 2)
            for system, output in OUTPUTS.items()
        )
        (folder / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return [
            *("dataset=file", f"dataset.path={folder}/items.jsonl", f"store={folder}/store"),
            *("judges=[openai]", f"judge.openai.model={MODEL}", "stages=[pairwise]", "stop=all"),
            *(f"judge.openai.concurrency={CONCURRENCY}", f"executor={self.executor}"),
        ]

    def rival(self, name, judgments):
        """It sends the requests that Quorum would send at pack=1."""
        config = JudgeConfig(name="openai", provider="openai", model=MODEL)
        rubric = load_task("translation").rubric
        texts = [SOURCE, *OUTPUTS.values()]
        requests = [
            request_for(
                RubricEvaluator(config), [Question(rubric, "German", *(t.format(n) for t in texts))]
            )
            for n in range(judgments)
        ]
        work = {"model": MODEL, "concurrency": CONCURRENCY, "schema": requests[0].schema}
        work |= {"system": requests[0].system, "max_tokens": requests[0].max_tokens}
        work |= {"prompts": [request.messages[0][1] for request in requests]}
        (path := self.folder / "work.json").write_text(json.dumps(work))
        python = inspect_python() if name == "inspect" else sys.executable
        return self._measure([python, HERE / "judging_rivals.py", name, path], judgments)

    def _measure(self, command, judgments, watch_memory=False):
        environment = os.environ | self.server["env"]
        memory = largest = 0
        with tempfile.TemporaryFile("w+") as log:
            started = time.monotonic()
            process = psutil.Popen(command, env=environment, stdout=log, stderr=log)
            while watch_memory and process.poll() is None:
                sizes = memory_of(process)
                memory, largest = max(memory, sum(sizes)), max([largest, *sizes])
                time.sleep(0.5)
            status, ended = process.wait(), time.monotonic()
            counts = self.take_counts()
            if status or counts.get("items") != judgments:
                log.seek(0)
                sys.exit(f"{command} did not judge {judgments} items: {counts}\n{log.read()}")
        first, refused = counts["first_at"], counts.get("refused", 0)
        times = first - started, counts["last_at"] - first, ended - first
        return Measured(counts["requests"], refused, judgments, *times, memory, largest)

    def take_counts(self):
        request = urllib.request.Request(f"{self.server['url']}/counters", method="DELETE")
        with urllib.request.urlopen(request) as response:
            return json.load(response).get("openai", {})


def memory_of(process):
    """Each process's own megabytes, without the libraries and the object store that they share."""
    sizes = []
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                info = member.memory_info()
                sizes.append((info.rss - getattr(info, "shared", 0)) / 2**20)
    return sizes


def inspect_python():
    python = INSPECT / "bin" / "python"
    if not (INSPECT / "bin" / "inspect").exists():
        subprocess.run(["uv", "venv", "--clear", "--python", sys.executable, INSPECT], check=True)
        install = ["uv", "pip", "install", "--compile-bytecode", "--python", python]
        subprocess.run([*install, "inspect-ai", "openai"], check=True)
    return python


@contextmanager
def bench(executor, *options):
    command = [sys.executable, "-m", "tests.support.server", *map(str, options)]
    server = subprocess.Popen(command, cwd=HERE.parent, stdout=subprocess.PIPE)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Bench(json.loads(server.stdout.readline()), Path(folder), executor)
    finally:
        server.terminate()
        server.wait()


def verdict(name, value, target, is_met):
    print(f"  {name:52} {value:>8}   target {target:8} {'met' if is_met else 'MISSED'}", flush=True)


def small(scaled, rounds, executor):
    print(
        f"Forty rows of a file, from the command's start to its exit; median of {rounds}",
        flush=True,
    )
    seconds = {"auto": [], "ray": []}
    with bench(executor) as b:
        for _ in range(rounds):
            for name, taken in seconds.items():
                run = Bench(b.server, b.folder, name).quorum(40)
                taken.append(run.startup + run.working)
    auto, ray = map(median, seconds.values())
    print(f"  executor=auto {auto:.1f} s, executor=ray {ray:.1f} s")
    verdict("auto against Ray", f"{auto / ray:.0%}", "33%", auto <= ray / 3)


def throughput(scaled, rounds, executor):
    print(f"No limit, no latency, {CONCURRENCY} calls at once; median of {rounds}", flush=True)
    with bench(executor) as b:
        contenders = {
            "Inspect AI": lambda: b.rival("inspect", scaled(1000)),
            "bare asyncio loop": lambda: b.rival("bare", scaled(6000)),
            "Quorum, pack=1": lambda: b.quorum(scaled(6000), "pack=1"),
            "Quorum, pack=20": lambda: b.quorum(scaled(40_000), "pack=20"),
        }
        runs = [[run() for run in contenders.values()] for _ in range(rounds)]
    rates = []
    for name, results in zip(contenders, zip(*runs, strict=True), strict=True):
        calls = median(result.calls_per_second for result in results)
        rates.append(items := median(result.items_per_second for result in results))
        startup = median(result.startup for result in results)
        print(
            f"  {name:20} {calls:6.0f} calls/s {items:7.0f} judgments/s  start-up {startup:.1f} s"
        )
    inspect, bare, single, packed = rates
    verdict("pack=1 against Inspect", f"{single / inspect:.1f}x", "4x", single >= 4 * inspect)
    verdict("pack=1 against the bare loop", f"{single / bare:.0%}", "80%", single >= 0.8 * bare)
    verdict("pack=20 against Inspect", f"{packed / inspect:.0f}x", "40x", packed >= 40 * inspect)


def limiter(scaled, rounds, executor):
    calls = scaled(800)
    print(f"{calls} calls under a limit of {LIMIT} a second, at {LATENCY} s latency", flush=True)
    for name, options, overrides, least_use, most_refused in (
        ("not told", [], [], 0.9, 0.05),
        ("not told, no Retry-After", ["--no-retry-after"], [], 0.9, 0.05),
        ("told by rpm", [], [f"judge.openai.rpm={60 * LIMIT}"], 0.95, 0.01),
        ("told by headers", ["--headers"], [], 0.95, 0.01),
        ("Inspect AI, not told", [], None, None, None),
    ):
        with bench(executor, "--rate", LIMIT, "--latency", LATENCY, *options) as b:
            is_ours = overrides is not None
            run = b.quorum(calls, "pack=1", *overrides) if is_ours else b.rival("inspect", calls)
        use, refused = calls / (run.judging + LATENCY) / LIMIT, run.refused / run.calls
        if not is_ours:
            print(f"  {name}: {use:.1%} of the limit used, {refused:.1%} of calls refused")
            continue
        verdict(f"{name}: limit used", f"{use:.1%}", f"{least_use:.0%}", use >= least_use)
        is_met = refused < most_refused
        verdict(f"{name}: calls refused", f"{refused:.1%}", f"<{most_refused:.0%}", is_met)


def scale(scaled, rounds, executor):
    print("Ten times the items, at pack=20, from the first call to the finished report", flush=True)
    with bench(executor) as b:
        few, many = (b.quorum(k * scaled(10_000), watch_memory=True) for k in (1, 10))
    for run in (few, many):
        print(
            f"  {run.items:7} judgments  {run.working:6.1f} s  start-up {run.startup:.1f} s  "
            f"{run.memory:.0f} MB in all, {run.largest:.0f} MB in the largest process"
        )
    time_ratio, memory_ratio = many.working / few.working, many.memory / few.memory
    verdict("time", f"{time_ratio:.1f}x", "11x", time_ratio <= 11)
    verdict("peak memory", f"{memory_ratio:.2f}x", "2x", memory_ratio <= 2)


def main():
    parts = {part.__name__: part for part in (small, throughput, limiter, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--size", type=float, default=1, help="scales the number of items")
    parser.add_argument("--rounds", type=int, default=3, help="repeats of `small` and `throughput`")
    parser.add_argument("--executor", default="auto", choices=["auto", "ray", "local"])
    args = parser.parse_args()
    if strange := set(args.parts) - set(parts):
        parser.error(f"unknown part {strange.pop()}")
    for name in args.parts or parts:
        parts[name](
            lambda count: max(40, round(count * args.size / 40) * 40), args.rounds, args.executor
        )


if __name__ == "__main__":
    main()
