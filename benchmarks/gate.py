"""`quorum gate` on 1,000 cases without a judge, beside the cost of starting the command at all.

python benchmarks/gate.py
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROUNDS = 5
QUORUM = Path(sys.executable).with_name("quorum")
TEXT = "Ihr Zug fährt morgen früh um acht Uhr von Gleis vierzehn ab, und wir wünschen gute Reise."


def write_suite(folder, n, extra=()):
    checks = [
        {"type": "json_structure", "required_keys": ["id", "text"], "blocking": True},
        {"type": "regex", "pattern": r'"id": \d+'},
        {"type": "length", "min_chars": 10, "max_chars": 500},
        {"type": "forbidden", "values": ["as an AI", "guarantee"]},
        *extra,
    ]
    cases = [
        {"id": f"c{i}", "input": "?", "checks": [*checks, {"type": "contains", "value": str(i)}]}
        for i in range(n)
    ]
    answers = (json.dumps({"id": i, "text": TEXT}, ensure_ascii=False) for i in range(n))
    lines = (json.dumps({"case_id": f"c{i}", "output": text}) for i, text in enumerate(answers))
    folder.mkdir()
    (folder / "suite.json").write_text(json.dumps({"cases": cases}))
    (folder / "outputs.jsonl").write_text("\n".join(lines))
    files = ["--suite", folder / "suite.json", "--outputs", folder / "outputs.jsonl"]
    return [QUORUM, "gate", *files, "--out", folder]


def seconds(command):
    """Wall time and CPU time."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, sum(after[:2]) - sum(before[:2])


def main():
    costly = [
        {"type": "json_structure", "schema": {"properties": {"id": {"type": "integer"}}}},
        {"type": "wrong_language", "language": "german"},
    ]
    with tempfile.TemporaryDirectory() as scratch:
        commands = {
            "1 case": write_suite(Path(scratch, "one"), 1),
            "1,000 cases, 5 checks each": write_suite(Path(scratch, "usual"), 1000),
            "and a JSON Schema and a language": write_suite(Path(scratch, "costly"), 1000, costly),
            "10,000 cases, 5 checks each": write_suite(Path(scratch, "large"), 10_000),
        }
        rounds = [[seconds(command) for command in commands.values()] for _ in range(ROUNDS)]
    times = [[median(t) for t in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    for name, (wall, cpu) in zip(commands, times, strict=True):
        print(f"{name:34} {wall:5.2f} s, {cpu:5.2f} s of CPU, {cpu / times[0][1]:4.1f} x one case")


if __name__ == "__main__":
    main()
