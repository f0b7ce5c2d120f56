"""Runs and labels for the tests and benchmarks of calibration."""

import csv
import gzip
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from itertools import takewhile

import numpy as np

from quorum.analysis.build import analyse
from quorum.analysis.calibration.assess import assess
from quorum.analysis.caveats import judge_caveats
from quorum.annotate.assignment import LabellingWork, open_queues, parse_annotators
from quorum.annotate.forms import FilledForm
from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.records.judgments import Missing
from quorum.replay.run import load_run
from quorum.stats.ppi import Labelled, corrected_rate
from tests.support.runs import by_score, stored_run

EVERY_ITEM = {"rule": "all", "cap": None}


def quality(text):
    """Outputs of `graded` end in how good they are, from 1 to 5."""
    return int(text[-1])


sound = by_score(lambda source, text: quality(text))


def graded(n=80, models=("alpha", "omega"), seed=0):
    """Outputs by model, which differ on every item and do not name their model."""
    rng = np.random.default_rng(seed)
    return {
        model: [f"text {item} take {index} grade {rng.integers(1, 6)}" for item in range(n)]
        for index, model in enumerate(models)
    }


def graded_run(location, judges=None, outputs=None, **settings):
    settings = {"stop": EVERY_ITEM, "stages": ("pairwise",), **settings}
    return stored_run(location, {"german": outputs or graded()}, judges or {"j": sound}, **settings)


def better(a, b):
    return "tie" if quality(a) == quality(b) else "a" if quality(a) > quality(b) else "b"


def true_answer(unit):
    """What a careful person sends for a unit that the labelling service shows."""
    texts = unit["outputs"]
    if unit["form"] == "vote":
        return {"winner": better(*texts)}
    if unit["form"] == "scores":
        return {"scores": [dict.fromkeys(dict(unit["dimensions"]), quality(t)) for t in texts]}
    grade = {"start": len(texts[0]) - 1, "end": len(texts[0]), "severity": "major"}
    return {"score": 20 * quality(texts[0]), "errors": [grade] if quality(texts[0]) < 4 else []}


def queues(store, *annotators, **settings):
    return open_queues(
        store, load_run(store), LabellingWork(parse_annotators(annotators), **settings)
    )


def work(queue, most=1000):
    """Answers truthfully, and returns what was shown."""
    shown = []
    while (unit := queue.state()["next"]) and len(shown) < most:
        queue.vote(unit["id"], FilledForm(**true_answer(unit)))
        shown.append((unit["language"], unit["source"]))
    return shown


def true_votes(outputs, items=None, annotator="anna", pair=("alpha", "omega")):
    a, b = (outputs[model] for model in pair)
    return [
        {
            "item_id": item,
            "language": "german",
            "system_a": pair[0],
            "system_b": pair[1],
            "winner": better(a[item], b[item]),
            "annotator": annotator,
        }
        for item in (range(len(a)) if items is None else items)
    ]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def import_rows(store, folder, rows, **options):
    return import_labels(store, write_csv(folder / "labels.csv", rows), ImportOptions(**options))


def assessed(store):
    return assess(load_run(store))


def human_rates(store):
    """By comparison, the rows whose win rate people's labels correct."""
    findings = analyse(load_run(store)).findings
    return {f.found.samples[0].comparison: f.row for f in findings if f.row.n_human_labels}


def read_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file) if ".csv" in path.suffixes else map(json.loads, file))


@cache
def wmt22(data):
    """The outputs, and scores by rater ("human" or a judge), item and system."""
    folder = data / "mt" / "wmt22_en-de"
    scores = {}
    for row in read_rows(folder / "human_ratings.csv") + read_rows(folder / "judge_scores.csv.gz"):
        value = float(row["score"]) if row["score"] else np.nan
        scores.setdefault(row.get("judge", "human"), {})[row["item_id"], row["system"]] = value
    return read_rows(folder / "outputs.jsonl.gz"), scores


def wmt22_run(location, data, systems=None, **settings):
    """The items that people rated, with GPT-4's and Curie's recorded scores as the judges."""
    rows, scores = wmt22(data)
    rows = [row for row in rows if (str(row["item_id"]), row["system"]) in scores["human"]]
    rows = [row for row in rows if systems is None or row["system"] in systems]

    def replaying(judge):
        table = {
            (r["source"], r["output"]): scores[judge][str(r["item_id"]), r["system"]] for r in rows
        }
        compare = by_score(lambda source, text: table[source, text])
        return lambda q: (
            Missing("invalid")
            if np.isnan([table[q.source, q.a], table[q.source, q.b]]).any()
            else compare(q)
        )

    judges = {judge: replaying(judge) for judge in ("gpt-4", "curie")}
    settings = {"anchors": (), "stop": EVERY_ITEM, "stages": ("pairwise",), **settings}
    return stored_run(location, rows, judges, **settings)


def wmt22_pair(data, judge, a, b):
    """Over the rated items: people's outcomes, the judge's, and where the outputs are identical."""
    rows, scores = wmt22(data)
    items = sorted({item for item, _ in scores["human"]})
    texts = {(str(row["item_id"]), row["system"]): row["output"] for row in rows}
    same = np.array([texts[item, a] == texts[item, b] for item in items])
    human, judged = (
        0.5 + np.sign([scores[rater][item, a] - scores[rater][item, b] for item in items]) / 2
        for rater in ("human", judge)
    )
    return human, np.where(same, 0.5, judged), same


def simulated_pair(rng, n, rate, copies, bias=0.0, ties=0.2):
    """People's outcomes, and those of a judge that is right on a share `copies` and else guesses.

    It then turns some of its verdicts into wins, so that its rate is `bias` too high.
    """
    chances = [rate - ties / 2, ties, 1 - rate - ties / 2]
    human, guess = rng.choice([1, 0.5, 0], (2, n), p=chances)
    judge = np.where(rng.random(n) < copies, human, guess)
    return human, np.where(rng.random(n) < bias / (1 - rate), 1.0, judge)


def draw_and_correct(rng, human, judge, same=None, n_labels=50):
    """The corrected rate from one random sample of labels, and that of the labels alone."""
    labels = np.full(len(human), np.nan)
    chosen = rng.choice(len(human), n_labels, replace=False)
    labels[chosen] = human[chosen]
    return correct(labels, judge, same), correct(labels, judge * np.nan, same)


def labelled(human, judge, same=None):
    same = np.zeros(len(human), bool) if same is None else same
    return Labelled(human, judge, np.arange(len(human)), same)


def correct(human, judge, same=None):
    return corrected_rate([labelled(human, judge, same)])


@contextmanager
def serving(store, folder, *flags):
    """`quorum labels serve` in a process of its own. Gives it, and each annotator's link."""
    command = [sys.executable, "-c", "from quorum.cli.app import main; main()", "labels", "serve"]
    command += ["--store", store.location, "--run-id", store.run_id, *flags]
    environment = {**os.environ, "XDG_STATE_HOME": str(folder / "state")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = takewhile(lambda line: "http://" in line, process.stdout)
            yield process, {line.split()[0]: line.split()[-1] for line in lines}
        finally:
            process.kill()


def caveats(judge_row):
    return tuple(text for _, text in judge_caveats(judge_row))
