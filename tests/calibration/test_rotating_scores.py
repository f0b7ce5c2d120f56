"""Judges that rotate score different items, so a gap between their means may be chance."""

from quorum.analysis.build import analyse, build_report
from quorum.replay.run import load_run
from tests.support.runs import by_score, stored_run


def tiers(folder, n_items, first, second):
    outputs = {"german": {"only": [f"text {n}" for n in range(n_items)]}}
    judges = {"a": by_score(first), "b": by_score(second)}
    store = stored_run(folder, outputs, judges, panel="rotate", stages=("pointwise",))
    rows = [r for r in build_report(analyse(load_run(store))).scores if r.dimension == "overall"]
    assert abs(rows[0].mean - rows[1].mean) > 1
    return {row.tier for row in rows}


def test_judges_that_score_alike_have_not_diverged(tmp_path):
    def score(source, text):
        return 1 if text in ("text 0", "text 1", "text 2") else 5

    assert tiers(tmp_path, 6, score, score) == {"JUDGE_ONLY"}


def test_a_strict_judge_and_a_lenient_one_have(tmp_path):
    found = tiers(tmp_path, 40, lambda source, text: 1, lambda source, text: 5)
    assert found == {"MULTI_JUDGE_DIVERGED_UNRESOLVED"}
