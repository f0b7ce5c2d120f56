"""Intervals, winners and `compare` on real texts, documents and MQM scores, by the commands.

NTREX has no systems' outputs, so a system here is the reference with a share of its words dropped.
"""

import json
import random
import re
from itertools import combinations

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

from tests.support.commands import command, report_of
from tests.support.labelling import read_rows, write_csv

pytestmark = pytest.mark.slow

BY_CHRF = "anchor=base", "judges=[chrf]", "stages=[generate,pairwise]", "task.checks=[]"
# The share of words that each system drops.
DROPS = {"base": 0.2, "equal": 0.2, "close": 0.19, "good": 0.17, "better": 0.158, "best": 0.141}


def run(folder, run_id, rows, *settings):
    path = write_csv(folder / f"{run_id}.csv", rows)
    where = f"dataset.path={path}", f"store={folder}", f"run_id={run_id}"
    result = command("run", *where, "executor=local", "metrics=[]", *settings)
    assert result.returncode == 0, result
    return report_of(folder, run_id)


def compared(folder, **wanted):
    figures = json.loads(command("compare", "before", "after", "--store", folder, "--json").stdout)
    (found,) = (figure for figure in figures["figures"] if wanted.items() <= figure.items())
    return found


def ntrex(recorded):
    return pq.read_table(recorded / "parallel/ntrex/ntrex.parquet").to_pylist()


def output_row(sentence, language, system, output):
    item = {"item_id": sentence["id"], "doc_id": sentence["doc_id"], "source": sentence["eng"]}
    return item | {"language": language, "system": system, "output": output}


def on_11_documents(recorded, drops, n_languages=26):
    """A system that drops a larger share loses the same words, and some more."""
    sentences, rows = ntrex(recorded)[:160], []
    assert len({sentence["doc_id"] for sentence in sentences}) == 11
    for language in read_rows(recorded / "schemas/languages.csv")[:n_languages]:
        for sentence in sentences:
            reference = sentence[language["ntrex_column"]]
            for system, share in drops.items():
                rng, words = random.Random(system + reference), reference.split()
                kept = " ".join([word for word in words if rng.random() >= share] or words[:1])
                row = output_row(sentence, language["name"], system, kept)
                rows.append(row | {"reference": reference})
    return rows


@pytest.fixture(scope="module")
def challengers(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ntrex")
    return run(folder, "run", on_11_documents(recorded, DROPS, n_languages=13), *BY_CHRF)


def test_on_11_documents_a_rating_has_its_rates_interval_and_the_best_is_named(challengers):
    rates = {row["model"]: row for row in challengers["overall"]}
    board = {r["model"]: r for r in challengers["leaderboard"] if r["language"] == "all"}
    good = rates["good"]
    assert (good["ci_low"], good["ci_high"]) == pytest.approx((0.536, 0.610), abs=0.001)
    assert rates["best"]["win_rate"] == pytest.approx(0.678, abs=0.001)
    assert len(rates) == 5
    for model, rate in rates.items():
        for end in ("ci_low", "ci_high"):
            rating = board[model][end]
            assert rating / (100 + rating) == pytest.approx(rate[f"with_ties_{end}"])
    assert challengers["answer"]["winner"] == "best"


def test_most_real_winners_survive_the_correction_and_the_false_ones_are_counted(challengers):
    rows = challengers["comparisons"]
    winners = [row for row in rows if row["winner"]]
    kept = [row for row in winners if row["winner_survives_correction"]]
    # Holm's correction would keep 1.
    assert (len(rows), len(winners), len(kept)) == (65, 25, 18)
    assert all(DROPS[row["winner"]] < DROPS["base"] for row in kept)
    (text,) = (c["text"] for c in challengers["caveats"] if c["code"] == "winners_named")
    assert "Of the 18 that survive the correction, at most 0.9 are false on average." in text


def test_a_run_that_is_3_points_worse_on_11_documents_is_beyond_noise(recorded, tmp_path):
    for run_id, share in (("before", 0.17), ("after", 0.181)):
        rows = on_11_documents(recorded, {"base": 0.2, "good": share})
        run(tmp_path, run_id, rows, *BY_CHRF, "stop.cap=40")
    found = compared(tmp_path, kind="win_rate", language="all")
    assert found["difference"] == pytest.approx(-0.03, abs=0.003)
    assert found["beyond_noise"]


def test_35_new_wrong_numbers_in_24_documents_are_beyond_noise(recorded, tmp_path):
    sentences, by_document = ntrex(recorded), {}
    for sentence in sentences:
        numbers = [re.findall(r"\d+", sentence[column]) for column in ("eng", "deu")]
        if len(numbers[0]) == 1 and numbers[0] == numbers[1]:
            by_document.setdefault(sentence["doc_id"], []).append(sentence["id"])
    documents = list(by_document.values())[:24]
    wrong = [ids[0] for ids in documents] + [ids[1] for ids in documents if ids[1:]][:11]
    assert len(wrong) == 35
    for run_id, changed in (("before", []), ("after", wrong)):
        rows = [output_row(sentence, "german", "x", sentence["deu"]) for sentence in sentences]
        for row in rows:
            if row["item_id"] in changed:
                row["output"] = re.sub(r"\d+", lambda n: str(int(n[0]) + 137), row["output"])
        run(tmp_path, run_id, rows, "judges=[]", "stop=all")
    found = compared(tmp_path, kind="check", about="numbers")
    assert found["difference"] == pytest.approx(-35 / 1012)
    assert (found["n_shared_items"], found["beyond_noise"]) == (1012, True)


@pytest.fixture(scope="module")
def mqm(recorded):
    """The documents of WMT23's first 997 Chinese sentences, and each system's MQM scores."""
    rows = read_rows(recorded / "scores/wmt23_zh-en.csv.gz")
    documents = dict(sorted({int(row["item_id"]): row["doc_id"] for row in rows}.items())[:997])
    scores = {(row["system"], int(row["item_id"])): float(row["human_mqm"]) for row in rows}
    systems = sorted({system for system, _ in scores})
    by_system = {s: np.array([scores[s, item] for item in documents]) for s in systems}
    return np.array(list(documents.values())), by_system


def scored_run(folder, run_id, documents, scores, *settings):
    """The scores come without their texts, so these stand in for them."""
    items = [
        {"item_id": item, "system": system, "score": score}
        for system, own in scores.items()
        for item, score in enumerate(own)
    ]
    rows = [
        output_row(
            {"id": i["item_id"], "doc_id": documents[i["item_id"]], "eng": f"Line {i['item_id']}"},
            *("german", i["system"], f"Zeile {i['item_id']} von {i['system']}"),
        )
        for i in items
    ]
    table = write_csv(folder / f"{run_id}-scores.csv", items)
    judge = "judges=[scores]", f"judge.scores.path={table}"
    return run(folder, run_id, rows, *judge, "stop=all", "task.checks=[]", *settings)


def textbook_interval(gaps, documents):
    """Leaves out one document at a time, with Student's t on their plain number."""
    means = np.array([gaps[documents != document].mean() for document in np.unique(documents)])
    n = len(means)
    error = np.sqrt((n - 1) / n * np.sum((means - gaps.mean()) ** 2))
    return stats.t.interval(0.95, n - 1, gaps.mean(), error)


def test_one_outlier_among_997_mqm_differences_leaves_the_interval_narrow(mqm, tmp_path):
    documents, scores = mqm
    gaps = np.sign(scores["ONLINE-Y"] - scores["ONLINE-M"])
    outlier = gaps.copy()
    outlier[gaps.argmax()] = 25
    given = {"base": 0 * gaps, "plain": gaps, "outlier": outlier}
    report = scored_run(tmp_path, "run", documents, given, "anchor=base")
    rows = {row["model"]: row for row in report["scores"]}
    for model, expected in (("plain", (0.168, 0.295)), ("outlier", (0.176, 0.336))):
        interval = rows[model]["difference_ci_low"], rows[model]["difference_ci_high"]
        assert interval == pytest.approx(expected, abs=0.001)
        assert interval == pytest.approx(textbook_interval(given[model], documents), abs=0.001)


def test_mqm_separates_the_pairs_of_systems_that_a_textbook_jackknife_does(mqm, tmp_path):
    documents, scores = mqm
    best = sorted(scores, key=lambda system: -scores[system].mean())[:8]
    scored_run(tmp_path, "run", documents, {s: scores[s] for s in best}, f"anchor={best[0]}")
    command("export", "--store", tmp_path, "--run-id", "run", "--out", tmp_path / "out", "--paper")
    table = read_rows(tmp_path / "out/systems-german.csv")
    beaten_by = dict.fromkeys(best, 0)
    for better, worse in combinations(best, 2):
        beaten_by[worse] += int(textbook_interval(scores[better] - scores[worse], documents)[0] > 0)
    assert {row["system"]: int(row["rank_low"]) - 1 for row in table} == beaten_by
    assert sum(beaten_by.values()) == 20
