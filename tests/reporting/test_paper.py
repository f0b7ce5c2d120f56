"""`quorum export --paper`: the system table and the charts."""

import shutil
import subprocess
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import quorum
from quorum.stats.significance import rank_range, significance_clusters
from tests.support.commands import ROOT, command, report_of
from tests.support.server import Server

ODD = r"=a_b & 5% {c}--<d> \e ~#$^|"
# How many of an output's ten words are wrong, on average. The first two are equal.
WRONG = {"good": 1, ODD: 1, "fair": 4, "poor": 7}


def judge(item, call):
    if "output" not in item:
        a, b = (item[side].count("falsch") for side in "ab")
        return "A" if a < b else "B" if b < a else "tie"
    error = {"span": "falsch", "category": "accuracy/mistranslation", "severity": "minor"}
    return {"errors": [error] * item["output"].count("falsch")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the data, and a run under a judge that marks errors and one that compares."""
    folder, rng, rows = tmp_path_factory.mktemp("paper"), np.random.default_rng(0), []
    for language in ("german", "czech"):
        for item in range(24):
            words = [f"wort{item}x{place}" for place in range(10)]
            shared = {"item_id": item, "language": language, "source": f"Line {item}"}
            for system, mean in WRONG.items():
                n = rng.binomial(10, mean / 10)
                texts = {
                    "reference": " ".join(words),
                    "output": " ".join(words[n:] + n * ["falsch"]),
                }
                rows.append(shared | texts | {"system": system, "wrong": n})
    pd.DataFrame(rows).to_pickle(folder / "rows")
    pd.DataFrame(rows).drop(columns="wrong").to_csv(folder / "data.csv", index=False)
    with Server(judge) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.env.items():
            patch.setenv(name, value)
        quorum.run(
            *(f"dataset.path={folder}/data.csv", f"store={folder}/store", "run_id=r", "stop=all"),
            *("judges=[openai,local,chrf]", "judge.openai.protocol=mqm", "stages=[pairwise]"),
            *(f"judge.local.base_url={server.base_url('local')}", "metrics=[bleu,chrf,ter]"),
        )
    assert export(folder, "out", "--by", "mqm").returncode == 0
    return folder


def export(folder, out, *flags):
    where = ["--store", folder / "store", "--run-id", "r", "--out", folder / out]
    return command("export", *where, "--paper", *flags)


def read(path):
    table = pd.read_csv(path)
    return table.set_index(table["system"].str.removeprefix("'"))


def test_clusters_end_only_where_all_above_beat_all_below():
    wins = {("a", "c"), ("a", "d"), ("b", "d"), ("c", "d")}
    assert significance_clusters("abcd", wins) == [1, 1, 1, 2]
    assert significance_clusters("abcd", wins | {("b", "c")}) == [1, 1, 2, 3]
    assert [rank_range(name, "abcd", wins) for name in "abcd"] == [(1, 2), (1, 3), (2, 3), (4, 4)]


def test_the_table_has_the_reports_figures_and_scipys_clusters(folder):
    table = read(folder / "out/systems-german.csv")
    data = pd.read_pickle(folder / "rows").query("language == 'german'")
    scores = -data.pivot(index="item_id", columns="system", values="wrong")
    order = list(scores.mean().sort_values(ascending=False).index)
    assert list(table.index) == order
    assert list(table["MQM (openai)"]) == pytest.approx(list(scores.mean()[order]))
    wins = {p for p in combinations(order, 2) if ttest_rel(*(scores[m] for m in p)).pvalue < 0.05}
    assert list(table["cluster"]) == significance_clusters(order, wins) == [1, 1, 2, 3]
    assert list(table["rank_high"]) == [2, 2, 3, 4]

    report = quorum.open_run(folder / "store", "r").report
    labels = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}
    rows = [row for row in report["metrics"] if row["language"] == "german"]
    assert len(rows) == 12
    for row in rows:
        cells = table.loc[row["model"], [labels[row["metric"]] + end for end in ("", " low", " n")]]
        assert list(cells) == pytest.approx([row["score"], row["ci_low"], row["n"]])
    assert list(table["Rating (local) cluster"]) == [1, 1, 2, 3]
    assert not any("chrf" in column for column in table)


def test_ratings_are_shown_as_the_summarys_elo_and_the_csv_has_both_scales(folder):
    board = quorum.open_run(folder / "store", "r").report["leaderboard"]
    rows = [r for r in board if (r["language"], r["provider"]) == ("german", "local")]
    table = read(folder / "out/systems-german.csv")
    assert len(rows) == 4
    for row in rows:
        cells = table.loc[row["model"], ["Rating (local)", "Elo (local)", "Elo (local) low"]]
        assert list(cells) == pytest.approx([row["rating"], row["elo"], row["elo_ci_low"]])
    for name in ("systems-german.md", "systems-german.tex", "scores-german-local.svg"):
        text = (folder / "out" / name).read_text()
        assert "Elo (local)" in text and "Rating" not in text
        assert all(f"{row['elo']:,.0f}" in text for row in rows)


def test_by_names_the_measure_that_orders_the_table(folder):
    assert export(folder, "ter", "--by", "TER").returncode == 0
    table = read(folder / "ter/systems-czech.csv")
    assert table["TER"].is_monotonic_increasing
    assert list(table["cluster"]) == [1, 1, 2, 3]
    refused = export(folder, "none", "--by", "meteor")
    assert refused.returncode == 2
    assert "bleu" in refused.stderr
    assert not (folder / "none").exists()


def test_a_systems_name_stays_text_in_every_format(folder):
    files = {path.name: path.read_text() for path in (folder / "out").iterdir()}
    assert f"'{ODD}" in files["systems-german.csv"]
    assert r"=a_b \& 5% {c}--\<d\> \\e \~\#\$^\|" in files["systems-german.md"]
    assert r"=a\_b \& 5\% \{c\}-{}-\textless{}d" in files["systems-german.tex"]
    assert files["systems-german.tex"].count(r"\midrule") == 3
    charts = {name: text for name, text in files.items() if name.endswith(".svg")}
    kinds = {name.split("-")[0] for name in charts}
    assert kinds == {"scores", "win", "narrowing", "errors", "languages.svg"}
    for name, text in charts.items():
        assert ODD in "".join(ElementTree.fromstring(text).itertext()), name


def test_a_chart_places_each_score_on_one_scale(folder):
    table = read(folder / "out/systems-german.csv").sort_values("BLEU", ascending=False)
    dots = ElementTree.parse(folder / "out/scores-german-bleu.svg").findall(".//{*}circle")
    assert np.corrcoef([float(dot.get("cx")) for dot in dots], table["BLEU"])[0, 1] > 0.9999


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_sets_the_table(folder):
    body = r"\usepackage{booktabs}\begin{document}\input{out/systems-german}\end{document}"
    Path(folder, "paper.tex").write_text(r"\documentclass{article}" + body)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-draftmode", "paper"], cwd=folder, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()


def test_the_guide_shows_the_table_of_its_example(tmp_path):
    quorum.run(
        f"dataset.path={ROOT}/examples/wmt", "judges=[]", f"store={tmp_path}/store", "run_id=r"
    )
    assert "scored by corpus metrics" in report_of(tmp_path / "store", "r")["answer"]["text"]
    assert export(tmp_path, "out").returncode == 0
    table = (tmp_path / "out/systems-german.md").read_text().partition("\n\n")[0]
    assert "| BLEU | chrF |" in table
    assert table in (ROOT / "docs/guide-wmt.md").read_text()


def test_a_single_document_sets_no_system_apart_and_the_caption_says_why(folder, tmp_path):
    rows = pd.read_csv(folder / "data.csv").query("language == 'german'")
    rows.assign(doc_id="only").to_csv(tmp_path / "data.csv", index=False)
    quorum.run(
        f"dataset.path={tmp_path}/data.csv", "judges=[]", f"store={tmp_path}/store", "run_id=r"
    )
    assert export(tmp_path, "out").returncode == 0
    assert set(read(tmp_path / "out/systems-german.csv")["cluster"]) == {1}
    assert "too few documents" in (tmp_path / "out/systems-german.md").read_text()
