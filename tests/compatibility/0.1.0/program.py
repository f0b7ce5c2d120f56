"""A user's program, written against 0.1.0. It runs in a copy of this folder, with keys set."""

import json
import subprocess
import sys
from pathlib import Path

import quorum

WHERE = ["--store", "store", "--run-id", "judged"]


def command(*arguments, status=0):
    program = Path(sys.executable).with_name("quorum")
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert result.returncode == status, (arguments, result.stdout, result.stderr)
    return result.stdout


assert quorum.__version__
value, low, high = quorum.wilson_interval(30, 68, z=1.96)
assert [round(number, 3) for number in (value, low, high)] == [0.306, 0.224, 0.403]
assert quorum.wilson_interval(wins=0, losses=0) is None
assert quorum.cohen_kappa(["a", "b", "b", "a"], ["a", "b", "a", "a"]).value == 0.5
votes = [("x", "y", "left")] * 30 + [("x", "y", "right")] * 10
best, anchor = quorum.bradley_terry(votes, anchors=["y"], seed=0)
assert (best.model, round(best.rating), round(anchor.rating)) == ("x", 300, 100)
assert best.ci_low < best.rating < best.ci_high
assert (best.rank_low, best.rank_high, best.note) == (1, 1, None)

stored = quorum.open_run("store", "judged")
assert (stored.run_id, stored.complete) == ("judged", True)
assert stored.table("items").num_rows == 2 * 12 * 3
assert set(stored.to_pandas("comparisons")["provider"]) == {"anthropic", "gemini", "chrf"}
try:
    quorum.open_run("store", "absent")
except quorum.QuorumError:
    pass
else:
    raise AssertionError("an unknown run was opened")

# Both resume stored runs, so they are answered from the store.
resumed = quorum.run(
    "stop=all",
    "judge.gemini.batch=true",
    store="store",
    run_id="judged",
    dataset={"path": "items.csv"},
    models=["a", "b"],
    judges=["anthropic", "gemini", "chrf"],
    judge={"anthropic": {"model": "claude-sonnet-5-6"}, "gemini": {"model": "gemini-3.8-flash"}},
    pointwise_items=4,
)
assert isinstance(resumed, quorum.Run)
assert resumed.report["comparisons"] == stored.report["comparisons"]
generated = [
    *("store=store", "dataset=file", "dataset.path=items.csv", "dataset.systems=[]", "language=de"),
    *("max_items=4", "models=[hosted,shouting]", "judges=[openai]", "stop=decide", "seed=0"),
    "model.hosted.endpoint={provider: openai, model: gpt-6-luna}",
    "model.shouting.engine=tests.support.engines:Scripted",
    *("task=translation", "anchor=null", "pairs=all", "samples=1", "pack=20", "stop.cap=150"),
    *("stop.scope=language", "stop.half_width=0.08", "stages=[generate,pointwise,pairwise]"),
    *("judge.openai.model=gpt-6.1-terra", "judge.openai.rpm=600", "judge.openai.concurrency=8"),
]
command("run", *generated, "run_id=generated")
# A new run finds every output and judgment by its key.
plan = json.loads(command("plan", "--json", "--multirun", *generated))
assert plan["total"]["calls"] == [0, 0]
assert [model["to_generate"] for model in plan["models"]] == [0, 0]

command("report", *WHERE)
assert len(json.loads(command("runs", "--store", "store", "--json"))) == 2
json.loads(command("compare", "judged", "generated", "--store", "store", "--json"))
command("export", *WHERE, "--out", "exported", "--scores")
record = json.loads(Path("exported/pairwise.jsonl").read_text().splitlines()[0])
assert {"swap_run", "output_a_model", "winner_model", "reasoning", "error"} <= record.keys()
command("tune", *WHERE, "--half-width", "0.1", "--out", "strata.yaml")
command("plan", "dataset.path=items.csv", "stop.strata=strata.yaml")
assert len(json.loads(command("rank", "votes.csv", "--json", "--anchor", "a", "--seed", "1"))) == 2
command("labels", "import", "votes.csv", "--random-sample", *WHERE)
command("gate", *WHERE, "--model", "a", "--margin", "0.05", status=1)

check = {"type": "contains", "value": "24", "blocking": True}
Path("suite.json").write_text(json.dumps({"cases": [{"id": "1", "input": "?", "checks": [check]}]}))
for output, status in (("24 hours", 0), ("never", 2)):
    Path("outputs.jsonl").write_text(json.dumps({"case_id": "1", "output": output}))
    command(
        "gate",
        "--suite",
        "suite.json",
        "--outputs",
        "outputs.jsonl",
        "--out",
        "gate",
        status=status,
    )
command("gate", "--suite", "absent.json", status=3)
