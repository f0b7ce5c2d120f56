"""Records a release's store: python -m tests.compatibility.record FOLDER"""

import sys
from pathlib import Path

from tests.support.commands import quorum
from tests.support.server import Inject, Server

RUN = ["store=store", "dataset.path=items.csv", "stop=all", "pointwise_items=4", "budget_usd=5"]
HOSTED = "endpoint={provider: openai, model: %s, price: {input: 1, output: 1}}"
SCRIPTED = "{engine: tests.support.engines:Scripted, cpus: 1}"
RUNS = {
    "judged": [*RUN, "models=[a,b]", "judges=[anthropic,gemini,chrf]", "judge.gemini.batch=true"],
    "generated": [
        *("store=store", "dataset.path=items.csv", "dataset.systems=[]", "language=de"),
        *("max_items=4", "models=[hosted,shouting]", "judges=[openai]", "stop=decide"),
        *(f"model.hosted.{HOSTED % 'gpt-6-luna'}", f"model.shouting={SCRIPTED}"),
    ],
}


def write_inputs(folder):
    rows = ["item_id,language,source,reference,system,output"]
    votes = ["item_id,language,system_a,system_b,winner,annotator"]
    for language in ("german", "french"):
        for n in range(12):
            for system, length in (("a", n % 4 + 1), ("b", n % 3)):
                rows.append(
                    f"{n},{language},Line {n},Zeile {n} ja,{system},Zeile {n}{' ja' * length}"
                )
            votes.append(f"{n},{language},a,b,{'ab'[n % 5 == 0]},scripted")
    (folder / "items.csv").write_text("\n".join(rows) + "\n")
    (folder / "votes.csv").write_text("\n".join(votes) + "\n")


def record(folder):
    folder.mkdir(parents=True, exist_ok=True)
    write_inputs(folder)
    with Server(faults=[Inject("overload", provider="anthropic", times=1)]) as server:
        env = server.env | {"PYTHONPATH": str(Path.cwd())}
        commands = [["run", *arguments, f"run_id={name}"] for name, arguments in RUNS.items()]
        where = ["--store", "store", "--run-id", "judged"]
        commands += [
            ["labels", "import", "votes.csv", "--random-sample", *where],
            ["report", *where],
        ]
        for command in commands:
            result = quorum(*command, env=env, cwd=folder)
            if result.returncode:
                sys.exit(result.stdout + result.stderr)
    for derived in ("report.html", "report.md", "items.parquet", "ray.log"):
        for path in folder.glob(f"store/runs/*/{derived}"):
            path.unlink()


if __name__ == "__main__":
    record(Path(sys.argv[1]))
