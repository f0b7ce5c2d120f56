"""One judge is good in Czech, and another in Finnish."""

import pytest

from quorum.analysis.build import analyse, build_report
from quorum.analysis.systems import system_tables
from quorum.config.judge import JudgeConfig
from quorum.gate.runs.gating import gate_run
from quorum.replay.run import load_run
from tests.support.labelling import EVERY_ITEM, import_rows, quality, true_votes
from tests.support.runs import by_score, stored_run

LANGUAGES = {"cs": "czech", "fi": "finnish"}
# omega is better on four items of five.
OUTPUTS = {
    "alpha": [f"first {item} grade 3" for item in range(50)],
    "omega": [f"second {item} grade {4 if item % 5 else 2}" for item in range(50)],
}


def good_in(language):
    right, wrong = by_score(lambda _, t: quality(t)), by_score(lambda _, t: -quality(t))
    return lambda question: (right if question.language.lower() == language else wrong)(question)


def labelled_run(folder, judges, **settings):
    outputs = dict.fromkeys(LANGUAGES.values(), OUTPUTS)
    settings = {"stop": EVERY_ITEM, "stages": ("pairwise",), **settings}
    store = stored_run(folder, outputs, judges, **settings)
    votes = true_votes(OUTPUTS, range(40))
    import_rows(store, folder, [v | {"language": name} for name in outputs for v in votes])
    return store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    judges = {name: good_in(language) for name, language in LANGUAGES.items()}
    return labelled_run(tmp_path_factory.mktemp("store"), judges)


def test_the_report_and_the_paper_follow_the_calibrated_judge_of_each_language(store):
    run = load_run(store)
    report = build_report(analyse(run))
    (pooled,) = report.pairs()
    assert (pooled.win_rate, pooled.tier) == (pytest.approx(0.8), "HUMAN_CALIBRATED")
    assert report.answer.text == "omega is better than alpha overall, across 2 languages."
    assert "by cs in Czech, and by fi in Finnish, calibrated against" in report.answer.basis
    assert {c.code for c in report.caveats if c.topic == "alert"} == {"judge_failed"}
    assert [(t.leading.first.provider, t.models[0]) for t in system_tables(run, report)] == [
        ("cs", "omega"),
        ("fi", "omega"),
    ]


def test_the_gate_hears_each_judge_in_its_language_and_both_in_the_pool(store):
    gated = gate_run(store, "omega")
    voters = {p.language: [r.judge for r in p.readings if r.counts] for p in gated.matchups}
    assert voters == {"czech": ["cs"], "finnish": ["fi"], "all": ["panel"]}
    assert gated.verdict == "PASS"


def test_a_judge_of_one_language_has_no_word_on_the_pool(tmp_path):
    judges = {
        JudgeConfig(name=name, provider="openai", model=name, languages=name): good_in(language)
        for name, language in (("cs", "czech"), ("fi", "czech"))
    }
    store = labelled_run(tmp_path, judges, anchors=("omega",))
    gated = gate_run(store)
    voters = {p.language: [r.judge for r in p.readings if r.counts] for p in gated.matchups}
    assert voters == {"czech": ["cs"], "finnish": []}
    assert all(pair.required for pair in gated.matchups)
