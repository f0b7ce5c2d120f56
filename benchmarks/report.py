"""How long a large sweep's reports take to rebuild, and its page to open.

    python -m benchmarks.report [--store FOLDER] [--against CHECKOUT]

The sweep has 26 languages, 5 challengers and an anchor, and 3 judges, with 150 items in both
orders and 100 items scored pointwise. Its store holds a million judgments. Beside the rebuild
stands the least that it could cost: a process that only reads the store's Parquet files.

With `--against`, the rebuild and whole runs against the loopback server are measured beside
another checkout's, and the targets are ratios.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.targets import STRICT, exit_status

HERE = Path(__file__).absolute().parent.parent
JUDGMENTS = 1_000_000
REASON_WORDS = 40
MOST_SECONDS, MOST_GIB, MOST_SECONDS_TO_OPEN = 10, 2, 2
# Judgments in the runs that are measured side by side.
FEW, MANY = 2000, 40_000
MOST_RATIOS = {
    "Rebuilding the report, s": 0.5,
    "Rebuilding the report, CPU s": 0.5,
    "A run's peak memory, kB a judgment": 0.5,
    "Judging at pack=20, ms a judgment": 1,
    "Judging at pack=1, ms a call": 1,
    "A run at pack=20, CPU ms a judgment": 1,
    "A run at pack=1, CPU ms a call": 1,
}

_QUORUM = "from quorum.cli.app import main; main()"
_BUILD = """
import pathlib, sys, benchmarks.report
benchmarks.report.build_store(pathlib.Path(sys.argv[1]))
"""
_READ_ALL = """
import pathlib, sys, pyarrow.parquet
for path in pathlib.Path(sys.argv[1]).rglob("*.parquet"):
    pyarrow.parquet.ParquetFile(path).read()
"""


def build_store(folder: Path) -> None:
    from quorum.core.keys import digest
    from quorum.records.calls import Call
    from quorum.records.judgments import Judgment
    from tests.support.sweeps import stored_sweep

    store = stored_sweep(folder, 26, 150, REASON_WORDS, stop={"rule": "all"})
    reasons = store.table(Judgment, columns=["justification"])["justification"].to_pylist()
    for start in range(len(reasons), JUDGMENTS, 50_000):
        other = {"judge_key": "other", "judge": "other", "winner": "A"}
        store.write(
            Judgment(key=digest(n), justification=reasons[n % len(reasons)], **other)
            for n in range(start, min(start + 50_000, JUDGMENTS))
        )
    draw = random.Random(0)
    usage = {"n_items": 20, "input_tokens": 3000, "output_tokens": 1500, "usd": 0.01}
    store.write(
        Call(
            key=digest(n),
            provider=("anthropic", "gemini", "openai")[n % 3],
            model="judge",
            seconds=draw.lognormvariate(2, 0.4),
            raw_reply=" ".join(reasons[20 * n : 20 * n + 20]),
            **usage,
        )
        for n in range(len(reasons) // 20)
    )


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(checkout: Path, *arguments: str, environment: Mapping[str, str] = {}) -> Cost:
    """Of a new Python process that imports the checkout's code."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=checkout,
        env={**os.environ, **environment, "PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The measured process failed with status {status}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def rebuild(checkout: Path, folder: Path) -> Cost:
    return measure(checkout, "-c", _QUORUM, "report", "--store", str(folder), "--run-id", "run")


def seconds_to_open(page_path: Path) -> float:
    """Until the first items are on the page, which is the last thing that it does."""
    from tests.support.browser import DESKTOP, chromium

    with chromium() as browser:
        page = browser.new_page(viewport=DESKTOP)
        start = time.perf_counter()
        page.goto(page_path.as_uri())
        page.wait_for_function("() => document.querySelector('.item') !== null")
        return time.perf_counter() - start


def alone(folder: Path) -> bool:
    floor = measure(HERE, "-c", _READ_ALL, str(folder)).seconds
    wall, cpu, peak = rebuild(HERE, folder)
    page = folder / "runs" / "run" / "report.html"
    opened = seconds_to_open(page)
    print(f"Reading the store's files: {floor:.1f} s")
    print(f"quorum report: {wall:.1f} s ({wall / floor:.1f} times that; {cpu:.1f} s of CPU)")
    print(f"Its peak memory: {peak / 2**30:.2f} GiB")
    print(f"report.html: {page.stat().st_size / 1e6:.1f} MB, open after {opened:.2f} s")
    print(
        f"Targets: {MOST_SECONDS} s and {MOST_GIB} GiB to rebuild, {MOST_SECONDS_TO_OPEN} s to open"
    )
    return wall < MOST_SECONDS and peak < MOST_GIB * 2**30 and opened < MOST_SECONDS_TO_OPEN


def figures(checkout: Path, folder: Path) -> list[float]:
    """Those of `MOST_RATIOS`. A run's are by difference, which leaves out the start-up.

    Judging is timed at the server, from the first call to the last.
    """
    from benchmarks.judging import bench

    with bench("local") as loopback:

        def judge(judgments: int, pack: int) -> tuple[Cost, float]:
            command = "-c", _QUORUM, "run", *loopback.settings(judgments), f"pack={pack}"
            cost = measure(checkout, *command, environment=loopback.server["env"])
            counts = loopback.take_counts()
            return cost, (counts["last_at"] - counts["first_at"]) / judgments * 1000

        (few, _), (many, packed), (singly, single) = judge(FEW, 20), judge(MANY, 20), judge(FEW, 1)
    return [
        *rebuild(checkout, folder)[:2],
        (many.peak_bytes - few.peak_bytes) / (MANY - FEW) / 1000,
        packed,
        single,
        (many.cpu_seconds - few.cpu_seconds) / (MANY - FEW) * 1000,
        (singly.cpu_seconds - few.cpu_seconds) / (FEW - FEW // 20) * 1000,
    ]


def side_by_side(other: Path, folder: Path, rounds: int) -> bool:
    found = [[figures(checkout, folder) for checkout in (other, HERE)] for _ in range(rounds)]
    print(f"{f'Medians of {rounds}':40} {'other':>7} {'this':>7} {'ratio':>7} {'target':>7}")
    all_met = True
    for (name, most), theirs, ours in zip(MOST_RATIOS.items(), *np.median(found, 0), strict=True):
        all_met &= (is_met := ours <= most * theirs)
        cells = " ".join(f"{value:7.3f}" for value in (theirs, ours, ours / theirs, most))
        print(f"{name:40} {cells} {'met' if is_met else 'MISSED'}")
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], parents=[STRICT])
    parser.add_argument("--store", type=Path, help="Keep the store here, and reuse it.")
    parser.add_argument("--against", type=Path, help="A checkout of release 0.1.0.")
    parser.add_argument("--rounds", type=int, default=3, help="Repeats, with --against.")
    args = parser.parse_args()
    other = args.against and args.against.absolute()
    if other and not (other / "quorum" / "__init__.py").exists():
        parser.error(f"{other} is no checkout of Quorum")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.store or Path(scratch)).absolute()
        if not (folder / "runs").exists():
            # The older code builds the store, so that both can read it. A child starts with its
            # parent's memory on its account, so the parent stays small.
            measure(other or HERE, "-c", _BUILD, str(folder))
        is_met = side_by_side(other, folder, args.rounds) if other else alone(folder)
    sys.exit(exit_status(not is_met, args.strict))


if __name__ == "__main__":
    main()
