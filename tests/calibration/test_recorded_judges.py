"""Known figures of public data, through the store, the importer and the assessment."""

import pytest

from quorum.analysis.calibration.tiers import Tier
from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.records.judgments import Missing
from tests.support.labelling import (
    EVERY_ITEM,
    assessed,
    caveats,
    human_rates,
    import_rows,
    read_rows,
    wmt22_run,
)
from tests.support.runs import by_score, stored_run

WINNERS = {1: "a", 2: "b", 0: "tie"}


def pairs_run(location, items, judges):
    rows = [
        {
            "item_id": item["item_id"],
            "language": "english",
            "source": str(item["item_id"]),
            "system": side,
            "output": item[f"output_{side}"],
        }
        for item in items
        for side in "12"
    ]
    return stored_run(location, rows, judges, stop=EVERY_ITEM, stages=("pairwise",))


def votes(items, annotators):
    return [
        {
            "item_id": item["item_id"],
            "system_a": "1",
            "system_b": "2",
            "winner": WINNERS[item[annotator]],
            "annotator": annotator,
        }
        for item in items
        for annotator in annotators
    ]


def test_pandalm_annotators_give_the_published_kappas(recorded, tmp_path):
    items = read_rows(recorded / "pairwise" / "pandalm" / "testset.jsonl.gz")
    store = pairs_run(tmp_path, items, {"j": lambda question: "tie"})
    import_rows(store, tmp_path, votes(items, ["annotator1", "annotator2", "annotator3"]))
    (row,) = assessed(store).judges
    kappas = [pair.kappa_with_ties.value for pair in row.people.pairs]
    assert kappas == pytest.approx([0.8520, 0.8789, 0.8617], abs=5e-5)
    assert row.n_annotators == 3


@pytest.mark.slow
def test_on_wmt22_gpt4_calibrates_and_curie_does_not(recorded, tmp_path):
    store = wmt22_run(tmp_path, recorded)
    ratings = recorded / "mt" / "wmt22_en-de" / "human_ratings.csv"
    import_labels(store, ratings, ImportOptions(random_sample=True))
    assessment = assessed(store)
    gpt4, curie = assessment.judges
    assert (gpt4.agreement, curie.agreement) == pytest.approx((1090 / 1353, 152 / 283))
    assert (gpt4.reading, curie.reading) == ("use with caution", "fix the rubric or the judge")
    assert assessment.panel_judges == {("translation", "german"): ("gpt-4",)}
    assert {(c.judge, evidence.tier) for c, evidence in assessment.evidence.items()} == {
        ("gpt-4", Tier.HUMAN_CALIBRATED),
        ("panel", Tier.HUMAN_CALIBRATED),
        ("curie", Tier.HUMAN_SPOT_CHECKED),
    }
    assert len(human_rates(store)) == 3 * 36


def test_wmt24_chat_ratings_import_as_they_are(recorded, tmp_path):
    folder = recorded / "mt" / "wmt24_chat"
    rows = [
        r for r in read_rows(folder / "outputs.jsonl.gz") if r["system"] in ("baseline", "clteam")
    ]
    judge = by_score(lambda source, text: len(text))
    store = stored_run(tmp_path, rows, {"j": judge}, stages=("pairwise",))
    said = import_labels(store, folder / "human_ratings.csv.gz", ImportOptions())
    assert said[0] == "Read 5,059 rows: 600 new labels, 0 changed, 0 already stored."
    assert [line.partition(", such")[0] for line in said[1:3]] == [
        "Skipped 1,216: item not in the run",
        "Skipped 3,243: system not in the run",
    ]
    assert min(row.n_labels for row in assessed(store).judges) > 100


@pytest.mark.parametrize(
    ("subset", "judge", "right", "consistent", "first_shown", "biased"),
    [
        ("natural", "GPT-4", 95 + 96, 95, 101, False),
        ("natural", "ChatGPT", 80 + 83, 71, 121, True),
        ("neighbor", "GPT-4", 104 + 107, 125, 137, False),
        ("neighbor", "ChatGPT", 30 + 22, 96, 166, True),
        ("neighbor", "LLaMA2", 34 + 32, 104, 142, False),
    ],
)
def test_llmbar_replies_give_their_known_figures(
    recorded, tmp_path, subset, judge, right, consistent, first_shown, biased
):
    folder = recorded / "pairwise" / "llmbar"
    items = {i["item_id"]: i for i in read_rows(folder / "items.jsonl") if i["subset"] == subset}
    winners = {
        (reply["item_id"], reply["swapped"]): reply["winner"]
        for reply in read_rows(folder / "judge_replies.jsonl.gz")
        if (reply["judge"], reply["prompt"]) == (judge, "Vanilla")
    }

    def replay(question):
        swapped = question.a != items[question.source]["output_1"]
        winner = winners[question.source, swapped]
        return Missing("invalid") if winner is None else "AB"[(winner == 2) != swapped]

    store = pairs_run(tmp_path, items.values(), {judge: replay})
    import_rows(store, tmp_path, votes(items.values(), ["gold"]))
    (row,), n = assessed(store).judges, len(items)
    assert row.single_order_agreement.value == pytest.approx(right / (2 * n))
    assert row.swap_consistency.value == pytest.approx(consistent / n)
    assert row.first_position_rate == pytest.approx(first_shown / (2 * n))
    assert row.calibrated == (right > n)
    assert any("shown first" in caveat for caveat in caveats(row)) == biased
