"""Records a run of each kind, and what the commands make of them.

    python -m tests.compatibility.features FOLDER

FOLDER holds the inputs and `runs.yaml`. The results go into its `recorded.tar.xz`.
"""

import csv
import dataclasses
import json
import sys
import zlib
from pathlib import Path

from tests.compatibility.recording import (
    recording,
    result_of,
    start,
    starts_of,
    succeed,
    write_results,
)
from tests.support.server import Inject

UNFINISHED = {"budget", "budget-midway", "pending"}
SUITE = "--suite suite.json --judge anthropic --outputs"
# By file in `expected/`: the command that prints or writes it, and its exit status.
RESULTS = {
    "runs.json": ("runs --store store --json", 0),
    "compare.json": ("compare precision decide --store store --json", 0),
    "rank.json": ("rank expected/ranking.csv --anchor base --seed 1 --json", 0),
    "audit.json": ("audit --store store --run-id decide --items 6 --budget-usd 5 --json", 0),
    "gate-run/gate.json": ("gate --store store --run-id panel --margin 0.2 --out OUT", 1),
    "gate-checks/gate.json": ("gate --store store --run-id own --out OUT", 2),
    "gate-suite/gate.json": (
        f"gate {SUITE} answers.jsonl --calibration expected/calibration.json --out OUT",
        1,
    ),
}


def policy(item, call):
    """Prefers the longer text, with noise by provider. A close call is a tie or goes to side A."""
    if call.model == "picky" and "tram" in item["source"]:
        return None
    if "output" in item:
        return min(5, 1 + len(item["output"]) // 8)
    a, b = (len(item[s]) + zlib.crc32(f"{call.provider}{item[s]}".encode()) % 4 for s in "ab")
    return "tie" if a == b else "A" if a > b - 2 else "B"


def chat(call):
    return f"Antwort {len(call.prompt)}{' ja' * (call.body.get('seed', 0) % 20)}"


def _record_runs(server):
    for run_id, starts in starts_of(".").items():
        # A refused look at a batch leaves it as an interruption does: submitted, and uncollected.
        server.faults = [Inject("bad_key", step="poll")]
        for arguments in starts:
            result = start(run_id, arguments, server)
            assert result.returncode == (run_id in UNFINISHED), result
    batches = [dataclasses.asdict(batch) for batch in server.batches.by_id.values()]
    Path("expected/batches.json").write_text(json.dumps(batches))


def _record_labels():
    panel = "--store store --run-id panel"
    succeed(f"labels import votes.csv {panel} --random-sample")
    succeed(f"labels import scores.csv {panel}")
    succeed(f"labels packet {panel} --language french --pairs 4 --out expected/packet.csv")
    with open("expected/packet.csv", encoding="utf-8-sig", newline="") as file:
        rows = [row | {"winner": "a"} for row in csv.DictReader(file)]
    with open("expected/packet.csv", "w", encoding="utf-8", newline="") as file:
        sheet = csv.DictWriter(file, rows[0])
        sheet.writeheader()
        sheet.writerows(rows)


def _record_results():
    for run_id in starts_of("."):
        where = f"--store store --run-id {run_id}"
        succeed(f"report {where}")
        succeed(f"export {where} --scores --out expected/exports/{run_id}")
    succeed("tune --store store --run-id precision --out expected/strata.yaml")
    labels = "--labels golden-labels.json"
    succeed(f"calibrate {SUITE} golden.jsonl {labels} --out expected/calibration.json")
    votes = ["new,base,left", "new,base,tie", "base,weak,left", "weak,new,right", "weak,base,left"]
    Path("expected/ranking.csv").write_text("\n".join(["left,right,winner", *votes * 4]) + "\n")
    # The first audit pays, so that the recorded one is answered from the store.
    result_of(RESULTS, "audit.json", "expected")
    write_results(RESULTS)


def record(folder):
    with recording(folder, policy, chat) as server:
        _record_runs(server)
        _record_labels()
        _record_results()


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
