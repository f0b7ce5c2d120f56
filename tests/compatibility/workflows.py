"""Records error spans, nightly gates, cheaper runs, hosted candidates and plug-ins.

    python -m tests.compatibility.workflows FOLDER

FOLDER holds `runs.yaml` and the plug-ins. The tables and results go into its `recorded.tar.xz`.
"""

import sys
import zlib
from pathlib import Path

from quorum.annotate.forms import FilledForm
from quorum.store import Store
from tests.compatibility.recording import (
    recording,
    start,
    starts_of,
    succeed,
    write_results,
)
from tests.support.labelling import queues, write_csv
from tests.support.server import Inject

CUT_SHORT = {"cut-gate", "cut-endpoints"}
WITH_SPANS = ("mqm", "esa")
# By file in `expected/`: the command that prints or writes it, and its exit status.
RESULTS = {
    "gate-tuesday/gate.json": ("gate --store store --run-id tuesday --out OUT", 0),
    "gate-wednesday/gate.json": ("gate --store store --run-id wednesday --out OUT", 2),
    "gate-renewed/gate.json": ("gate --store store --run-id renewed --out OUT", 0),
    "gate-cut/gate.json": ("gate --store store --run-id cut-gate --out OUT", 1),
    "gate-file/gate.json": (
        "gate --store fresh --run-id friday --calibration calibration.json --out OUT",
        0,
    ),
    "history.json": ("history --store store --judge anthropic --json", 0),
}
SENTENCES = {
    "german": "Der Zug nach Bremen fährt heute um {} Minuten später ab",
    "french": "Le train pour Rennes partira ce soir avec {} minutes de retard",
}
# A flaw is a word that the scripted judges and people object to.
FLAW = {"german": "halt", "french": "bof"}
ERRORS = [
    {"category": "fluency/grammar", "severity": "minor"},
    {"category": "accuracy/mistranslation", "severity": "major"},
    {"category": "accuracy/addition", "severity": "critical"},
]


def noise(*parts):
    return zlib.crc32(repr(parts).encode()) // 7


def flaws(text):
    return [word for word in text.rstrip(".").split() if word in FLAW.values()]


def policy(item, call):
    """Prefers fewer flaws, and now and then sees one that is not there."""

    def seen(text):
        return flaws(text) + ["nirgends"] * (noise(call.provider, text) % 9 == 0)

    if "output" not in item:
        a, b = len(seen(item["a"])), len(seen(item["b"]))
        return "tie" if a == b else "A" if a < b else "B"
    found = seen(item["output"])
    if not {"errors", "score"} & {*call.layout[1]}:
        return max(1, 5 - len(found))
    errors = [{"span": word} | ERRORS[n % 3] for n, word in enumerate(found)]
    return {"errors": errors, "score": max(0, 95 - 15 * len(found))}


def chat(call):
    return f"Antwort {noise(call.prompt) % 1000}{' halt' * (noise(call.model, call.prompt) % 3)}."


def _outputs(minutes, n_flaws):
    """`n_flaws` gives for each system a function of the language and the item."""
    return [
        {
            "item_id": n,
            "language": language,
            "source": f"The train leaves {late} minutes late today.",
            "reference": f"{sentence.format(late)}.",
            "system": system,
            "output": f"{sentence.format(late)}{f' {FLAW[language]}' * count(language, n)}.",
        }
        for language, sentence in SENTENCES.items()
        for n, late in enumerate(minutes)
        for system, count in n_flaws.items()
    ]


def _up_to(most, seed):
    return lambda language, n: noise(seed, language, n) % (most + 1)


def _write_tables():
    most = {"alpha": 1, "beta": 2, "gamma": 3, "delta": 6}
    rows = _outputs(range(2, 26), {system: _up_to(n, system) for system, n in most.items()})
    write_csv(Path("systems.csv"), [row | {"doc_id": f"d{row['item_id'] // 2}"} for row in rows])
    keys = ("item_id", "language", "system")
    penalties = [{key: r[key] for key in keys} | {"score": len(r["output"]) / 10} for r in rows]
    write_csv(Path("penalties.csv"), penalties)
    marked = [
        {key: row[key] for key in keys} | {"annotator": "first"} | error
        for row in rows
        if row["language"] == "german"
        for error in [{"span": w} | ERRORS[1] for w in flaws(row["output"])[:1]]
        or [{"span": "", "category": "no-error", "severity": "no-error"}]
    ]
    write_csv(Path("ratings.csv"), marked)
    nights = {
        "monday": _up_to(4, "monday"),
        "tuesday": _up_to(3, "tuesday"),
        "wednesday": lambda language, n: 5 if language == "french" else n % 3,
    }
    for night, checkpoint in nights.items():
        models = {"production": _up_to(4, "production"), "checkpoint": checkpoint}
        rows = _outputs(range(30, 80), models)
        # Each night's checkpoint writes its own texts, so that no label is about a later one.
        for row in rows[1::2]:
            row["output"] = f"{night[0].upper()}: {row['output']}"
        write_csv(Path(f"{night}.csv"), rows)
    votes = [
        {"item_id": n, "language": language, "system_a": "checkpoint", "system_b": "production"}
        | {"winner": "tie" if not gap else "ab"[(gap > 0) != (n % 11 == 0)], "annotator": "first"}
        for language in SENTENCES
        for n in range(50)
        for gap in [nights["monday"](language, n) - _up_to(4, "production")(language, n)]
    ]
    write_csv(Path("votes.csv"), votes)


def _mark_spans_on_the_page():
    """Two people mark the run `esa`, and each takes one answer back."""
    store = Store.open("store").for_run("esa")
    for queue in queues(store, "second", "third", spans=True, size=5, overlap=0.6):
        answered = 0
        while unit := queue.state()["next"]:
            (text,) = unit["outputs"]
            at = text.find("bof")
            errors = [{"start": at, "end": at + 3, "severity": "major"}] if at >= 0 else []
            queue.vote(unit["id"], FilledForm(score=90 - 20 * len(flaws(text)), errors=errors))
            if (answered := answered + 1) == 2:
                queue.undo(unit["id"])


def _record_runs(server):
    afterwards = {
        "mqm": ["labels import ratings.csv"],
        "monday": ["labels import votes.csv --random-sample", "calibrate --out calibration.json"],
        "renewed": ["calibrate --renew --budget-usd 5"],
    }
    runs = starts_of(".")
    for run_id, arguments in runs.items():
        if run_id == "cut-endpoints":
            server.chat = _refusing_after(3, server)
        result = start(run_id, arguments, server)
        assert result.returncode == (run_id in CUT_SHORT), result
        for step in afterwards.get(run_id, ()):
            succeed(f"{step} --store store --run-id {run_id}")
    server.faults = []
    _mark_spans_on_the_page()
    succeed(f"run {runs['tuesday']} store=fresh run_id=friday")


def _refusing_after(calls, server):
    """A chat after whose first answers of the unpinned model its key is refused."""
    answered = []

    def answer(call):
        answered.append(call.provider)
        if answered.count("anthropic") == calls:
            server.faults = [Inject("bad_key", provider="anthropic")]
        return chat(call)

    return answer


def _record_results():
    for run_id in starts_of("."):
        succeed(f"report --store store --run-id {run_id}")
    for run_id in WITH_SPANS:
        succeed(f"export --store store --run-id {run_id} --scores --out expected/{run_id}")
    write_results(RESULTS)


def record(folder):
    with recording(folder, policy, chat) as server:
        _write_tables()
        _record_runs(server)
        _record_results()
        for derived in Path().glob("*/runs/*/items.parquet"):
            derived.unlink()


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
