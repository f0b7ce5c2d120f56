"""The answer claims no more than the rows, and says what would change a reader's decision."""

import json
import random
import re
from html import unescape

import pytest

from quorum.analysis.build import analyse, build_report
from quorum.analysis.caveats import caveats_of
from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.task import Rubric, Sampling
from quorum.gate.runs.gating import gate_run
from quorum.records.judgments import Stopped
from quorum.replay.run import load_run
from quorum.reporting.escaping import markdown
from quorum.reporting.first_screen import print_first_screen
from quorum.reporting.publish import write_reports
from tests.support.labelling import graded, graded_run, import_rows
from tests.support.reports import EVERY_ITEM, change_plan, fair, scripted, scripted_run
from tests.support.runs import RUBRIC, TASK, stored_run

PAIRWISE = {"stages": ("pairwise",)}
BEST = {"stop": {"rule": "best", "scope": "language"}, "pairs": "all", **PAIRWISE}
LANGUAGES = ["german", "french", "czech", "polish", "dutch"]
OPPOSITE = str.maketrans("wl", "lw")


def contrary(question):
    verdict = fair(question)
    return {"A": "B", "B": "A"}[verdict] if verdict in ("A", "B") else verdict


def refused(question):
    return Stopped("The key was refused.")


def report_of(store):
    return build_report(analyse(load_run(store)))


def vote(store, folder, letters, model="ours", **options):
    """People's votes on the model against "theirs", a letter per item and language."""
    by_language = {"german": letters} if isinstance(letters, str) else letters
    rows = [
        {"item_id": item, "language": language, "system_a": model, "system_b": "theirs"}
        | {"winner": {"w": "a", "l": "b", "t": "tie"}[letter]}
        for language, votes in by_language.items()
        for item, letter in enumerate(votes)
        if letter in "wlt"
    ]
    import_rows(store, folder, rows, **options)
    return report_of(store)


def alerts(report):
    return {caveat.code: caveat.text for caveat in report.caveats if caveat.topic == "alert"}


def printed(report, capsys):
    capsys.readouterr()
    print_first_screen(report)
    return capsys.readouterr().out


def test_an_incomplete_answer_counts_the_languages_that_it_rests_on(tmp_path):
    def only_german(question):
        return fair(question) if question.language == "German" else Stopped("Out of money.")

    results = dict.fromkeys(LANGUAGES[:3], "w" * 20)
    report = report_of(scripted_run(tmp_path, results, {"j": only_german}, **PAIRWISE))
    assert (report.answer.complete, report.answer.n_languages_judged) == (False, 1)
    assert "incomplete" in report.answer.text
    assert "1 of 3 languages" in report.answer.text
    summary = report.language_summary[0]
    assert (summary.undecided, summary.unjudged) == ((), ("french", "czech"))
    assert "Not judged: French and Czech." in alerts(report)["incomplete"]


def test_a_language_that_could_not_be_loaded_is_absent_from_the_answer(tmp_path):
    store = scripted_run(tmp_path, "w" * 20, **PAIRWISE)
    change_plan(store, unloaded=(("translation", "irish"),))
    report = report_of(store)
    assert "1 of 2 languages" in report.answer.text
    assert "Irish" in alerts(report)["incomplete"]


def test_a_model_that_lacks_a_language_is_named_and_the_language_still_counts(tmp_path):
    outputs = {
        "german": scripted("w" * 30) | scripted("l" * 30, "two"),
        "czech-ukrainian": scripted("w" * 30),
        "french": scripted("w" * 30),
    }
    report = report_of(stored_run(tmp_path, outputs, {"j": fair}, stop=EVERY_ITEM, **PAIRWISE))
    assert (report.answer.complete, report.answer.n_languages_judged) == (True, 3)
    assert report.answer.text.endswith("across 3 languages, which not every model covers.")
    absent = "two is not compared in Czech to Ukrainian and English to French"
    assert alerts(report)["absent_models"].startswith(absent)


def test_a_model_without_verdicts_may_still_be_the_best(tmp_path):
    outputs = {"german": scripted("w" * 40) | scripted("m" * 40, "two")}
    store = stored_run(tmp_path, outputs, {"j": fair}, **BEST)
    answer = report_of(store).answer
    assert (answer.code, answer.winner) == ("contenders", None)
    assert answer.text.startswith("Of 3 models, ours and two may")


def test_each_languages_best_is_named_where_that_was_asked_for(tmp_path):
    results = {"german": "w" * 40, "french": "l" * 40, "czech": "w" * 40, "dutch": "wl" * 20}
    report = report_of(scripted_run(tmp_path, results, **BEST))
    assert alerts(report)["best_by_language"] == (
        "The best by language: ours in German and Czech; theirs in French; "
        "one of ours and theirs in Dutch."
    )


def test_leaders_on_a_few_items_are_not_called_close(tmp_path):
    outputs = {"german": scripted("wwl") | scripted("wll", "two")}
    report = report_of(stored_run(tmp_path, outputs, {"j": fair}, stop=EVERY_ITEM, **PAIRWISE))
    assert report.answer.code == "shared_first"
    assert report.answer.text.startswith("There is too little evidence")


@pytest.mark.parametrize(
    ("results", "rates"), [("w" * 20, "100% .* by a and 0% .* by b"), ("wl" * 10, "50%")]
)
def test_judges_that_cancel_out_are_no_tie(tmp_path, results, rates):
    answer = report_of(
        scripted_run(tmp_path, results, {"a": fair, "b": contrary}, **PAIRWISE)
    ).answer
    assert answer.code == "judges_disagree"
    assert answer.text.startswith("The judges disagree")
    assert re.search(rates, answer.basis)


def test_an_outvoted_judge_and_a_silent_one_are_named(tmp_path):
    judges = {"a": fair, "b": fair, "c": contrary, "d": refused}
    report = report_of(scripted_run(tmp_path, "w" * 20, judges, **PAIRWISE))
    assert "the majority of a, b and c" in report.answer.basis
    assert alerts(report)["judge_silent"].startswith("d gave no verdict")
    assert alerts(report)["judge_contradicts"].startswith("c would pick theirs")


def test_a_failed_judge_is_named_first_and_people_decide(tmp_path):
    results = "wwwl" * 25
    store = scripted_run(tmp_path, results, **PAIRWISE)
    # Votes that somebody picked show the judge to be wrong, but not who is better.
    report = vote(store, tmp_path, results.translate(OPPOSITE)[:40])
    assert report.answer.text.startswith("judge failed its check against people (kappa -0.60).")
    assert (report.answer.code, report.answer.winner) == ("judge_failed", None)
    assert "no random sample" in alerts(report)["people_differ"]
    write_reports(store)
    page = store.get("report.html").decode()
    assert "spot-checked" not in page[: page.index('<section id="leaderboard"')]

    report = vote(store, tmp_path, results.translate(OPPOSITE)[:40], random_sample=True)
    assert report.answer.text.startswith("judge failed")
    assert report.answer.text.endswith("theirs is better than ours in German, by people's votes.")
    assert (report.answer.winner, report.answer.provider) == ("theirs", "(people)")
    assert "people_contradict" in alerts(report)


def test_a_judge_that_agrees_with_people_on_a_one_sided_pair_has_not_failed(tmp_path):
    report = vote(scripted_run(tmp_path, "w" * 40, **PAIRWISE), tmp_path, "w" * 40)
    assert (report.judges[0].kappa, report.answer.winner, alerts(report)) == (0, "ours", {})


def test_the_gate_does_not_pass_a_model_that_people_find_worse(tmp_path):
    """The judge agrees with people where it decides, and ties what they give to the anchor."""
    store = scripted_run(tmp_path, "w" * 40 + "l" * 10 + "t" * 100, **PAIRWISE)
    report = vote(store, tmp_path, "w" * 40 + "l" * 110)
    assert (report.judges[0].calibrated, report.answer.winner) == (True, "theirs")
    gate = gate_run(store)
    assert (gate.verdict, gate.answer) == ("DEGRADED", report.answer.text)
    assert "people's votes find it worse" in gate.doubts[0]


def test_rates_side_by_side_treat_ties_alike(tmp_path, capsys):
    results = "w" * 30 + "l" * 10 + "t" * 60
    report = vote(
        scripted_run(tmp_path, results, **PAIRWISE), tmp_path, results, random_sample=True
    )
    assert re.search(
        r"With ties as half, it is 60% \S+, and 60% \S+ corrected", report.answer.basis
    )
    assert report.answer.basis in printed(report, capsys)
    assert not alerts(report)


def test_people_get_rows_a_leaderboard_and_a_pooled_correction(tmp_path):
    results = {"german": "wwwl" * 10, "french": "wl" * 20}
    store = scripted_run(tmp_path, results, **PAIRWISE)
    report = vote(store, tmp_path, {"german": results["german"]}, random_sample=True)
    assert report.overall[0].human_win_rate is None
    report = vote(store, tmp_path, results, random_sample=True)
    assert {row.language: row.win_rate for row in report.people} == pytest.approx(
        {"german": 0.75, "french": 0.5, "all": 0.625}
    )
    assert [row.model for row in report.pooled_ratings("translation", "(people)")] == [
        "ours",
        "theirs",
    ]
    pooled, french = report.overall[0], report.comparisons[1]
    assert (pooled.human_win_rate, pooled.n_human_labels) == (pytest.approx(0.625), 80)
    assert pooled.human_ci_high - pooled.human_ci_low < french.human_ci_high - french.human_ci_low


def test_people_correct_rotating_judges_over_languages(tmp_path):
    results = dict.fromkeys(LANGUAGES[:2], "wwwl" * 15)
    store = scripted_run(tmp_path, results, {"a": fair, "b": fair}, panel="rotate", **PAIRWISE)
    report = vote(store, tmp_path, dict.fromkeys(results, "wwwl" * 10), random_sample=True)
    corrected = {row.provider: row.human_win_rate for row in report.overall}
    assert corrected == pytest.approx(dict.fromkeys(("a", "b", "panel"), 0.75), abs=0.05)


def test_people_alone_can_give_the_answer(tmp_path):
    report = vote(scripted_run(tmp_path, "w" * 20, {}), tmp_path, "l" * 20)
    assert report.answer.text == "theirs is better than ours in German, by people's votes."


@pytest.mark.parametrize("rated", [["overall"], ["fluency"], ["fluency", "adequacy"]])
def test_a_tier_covers_only_the_dimensions_that_people_rated(tmp_path, rated):
    outputs = graded(40)
    store = graded_run(tmp_path, outputs=outputs, stages=("pairwise", "pointwise"))
    rows = [
        {"item_id": item, "system": model} | dict.fromkeys(rated, text[-1])
        for model, texts in outputs.items()
        for item, text in enumerate(texts)
    ]
    import_rows(store, tmp_path, rows)
    report = report_of(store)
    assert {row.dimension for row in report.scores if row.tier != "JUDGE_ONLY"} == set(rated)
    assert (report.comparisons[0].tier == "JUDGE_ONLY") == ("overall" not in rated)


@pytest.mark.parametrize(
    ("french", "code", "words"),
    [
        ("l" * 27 + "w" * 13, "may_lose_language", "ours may be worse than theirs in French"),
        ("l" * 40, "loses_language", "ours is worse than theirs in French."),
    ],
)
def test_a_lost_language_is_a_fact_only_if_it_survives_the_correction(
    tmp_path, french, code, words
):
    results = dict.fromkeys(LANGUAGES[:3], "w" * 40) | {"french": french}
    results |= {"polish": "wl" * 20, "dutch": "lw" * 20, "danish": "w" * 40}
    results |= {"czech": "wl" * 20, "greek": "lw" * 20}
    report = report_of(scripted_run(tmp_path, results, **PAIRWISE))
    assert report.answer.winner == "ours"
    assert list(alerts(report)) == [code]
    assert words in alerts(report)[code]


def test_a_pooled_winner_among_several_pairs_is_corrected_for_their_number(tmp_path):
    results = {"clear": "w" * 35 + "l" * 5, "narrow": "w" * 27 + "l" * 13, "level": "wl" * 20}
    results["even"] = "lw" * 20
    outputs = {}
    for model, letters in results.items():
        outputs |= scripted(letters, model)
    store = stored_run(tmp_path, dict.fromkeys(LANGUAGES[:2], outputs), {"j": fair}, **PAIRWISE)
    found = {
        row.model: (row.winner, row.winner_survives_correction) for row in report_of(store).pairs()
    }
    assert found.pop("even") == found.pop("level") == (None, None)
    assert found == {"clear": ("clear", True), "narrow": ("narrow", False)}


def test_a_winner_at_the_cap_is_never_called_inconclusive(tmp_path):
    store = scripted_run(tmp_path, "wwwl" * 10, stop={"cap": 40}, **PAIRWISE)
    assert write_reports(store).comparisons[0].status == "inconclusive_at_cap"
    for name in ("report.md", "report.html"):
        text = store.get(name).decode().partition('<script type="application')[0]
        assert "better, size uncertain" in text
        assert "inconclusive" not in text


def test_a_collapse_is_named_with_its_fault_for_each_task_alone(tmp_path, capsys):
    outputs = {language: scripted("w" * 10) for language in LANGUAGES}
    outputs["polish"]["ours"] = [""] * 10
    store = stored_run(tmp_path, outputs, {"j": lambda question: "tie"}, **PAIRWISE)
    figures = report_of(store)
    assert "ours collapses in Polish. Of 10 outputs: 10 empty." in printed(figures, capsys)

    twice = [*figures.outputs, *(row.model_copy(update={"task": "two"}) for row in figures.outputs)]
    found = caveats_of(figures.model_copy(update={"outputs": twice}))
    assert [(c.task, c.text[-24:]) for c in found if c.code == "collapse"] == [
        (task, "Of 10 outputs: 10 empty.") for task in ("translation", "two")
    ]


def test_for_many_systems_the_terminal_leads_with_the_ranking(tmp_path, capsys):
    outputs = {
        f"m{n}": [f"{i} {n} {'ltw'[(i + n) % 3 if n else 2]}" for i in range(9)] for n in range(5)
    }
    store = stored_run(tmp_path, {"german": outputs}, {"j": fair}, anchors=(), **PAIRWISE)
    said = printed(report_of(store), capsys)
    assert re.search(r"Rank +Model +Elo.*\n.*\n\S+ +m0 ", said)
    assert "Against" not in said


def test_runs_that_measure_differently_have_different_signatures(tmp_path):
    def judge(**settings):
        config = JudgeConfig(**{"name": "j", "provider": "openai", "model": "m", **settings})
        return {"judges": {config: fair}}

    def task(**changes):
        return {"definition": TASK.model_copy(update=changes)}

    reordered = Rubric(dimensions=dict(reversed(RUBRIC.dimensions.items())))
    variants = [
        judge(),
        judge(effort="high"),
        judge(temperature=0.7),
        judge(provider="local", base_url="http://127.0.0.1:1/v1"),
        judge(provider="local", base_url="http://127.0.0.1:2/v1"),
        judge() | task(show_reference=True),
        judge() | task(sampling=Sampling(temperature=1)),
        judge() | task(rubric=reordered),
        judge() | {"dataset": DatasetConfig(name="sample", split="dev")},
    ]
    signatures = {
        report_of(scripted_run(tmp_path, "wl", run_id=f"r{n}", **PAIRWISE, **v))
        .overall[0]
        .signature
        for n, v in enumerate(variants)
    }
    assert len(signatures) == len(variants)
    assert reordered.fingerprint == RUBRIC.fingerprint


SAVINGS = [
    {"orders": "one"},
    {"panel": "rotate"},
    {"orders": "one", "panel": "rotate", "stop": {"rule": "decide", "look": 10}},
    {"stop": {"rule": "gate", "margin": 0.2, "harm": None}},
    {"stop": {"rule": "best", "scope": "pooled"}, "pairs": "all"},
]


def generated_run(rng, folder, saving):
    """One to three challengers, untidy languages, unreliable judges, and maybe people's votes."""
    languages = LANGUAGES[: rng.choice([1, 1, 2, 4])]
    letters = {}
    for model in ["ours", "two", "three"][: rng.choice([1, 1, 3])]:
        mix = rng.choice(["wl", "wwwwlt", "wllllt", "wwwwwwl", "wwwwm", "t"])
        for language in languages:
            own = mix.translate(OPPOSITE) if rng.random() < 0.15 else mix
            n = 2 if language == "polish" else 50
            letters.setdefault(model, {})[language] = "".join(rng.choices(own, k=n))
    outputs = {language: {} for language in languages}
    for model, by_language in letters.items():
        for language, results in by_language.items():
            outputs[language] |= scripted(results, model)

    def short_of_money(question):
        return refused(question) if question.language == "French" else fair(question)

    kinds = rng.choices([fair, fair, fair, contrary, refused, short_of_money], k=rng.randint(1, 3))
    stop = rng.choice([EVERY_ITEM, EVERY_ITEM, {"rule": "decide"}])
    judges = {f"j{n}": kind for n, kind in enumerate(kinds)}
    store = stored_run(folder, outputs, judges, **{"stop": stop, **PAIRWISE, **saving})
    if rng.random() < 0.6:
        table, drawn = rng.choice([{}, {}, OPPOSITE]), rng.random() < 0.7
        for model, by_language in letters.items():
            votes = {
                name: v.translate(table)[:42].replace("m", "t") for name, v in by_language.items()
            }
            vote(store, folder, votes, model, random_sample=drawn)
    return store


def models_in(rows):
    return {row[side] for row in rows for side in ("model", "anchor_model")}


def assert_follows_from_the_rows(report):
    """Reads report.json as a user's script would, and shares no code with the answer."""
    answer, n_languages = report["answer"], len(report["strata"])
    codes = {caveat["code"] for caveat in report["caveats"] if caveat["topic"] == "alert"}
    assert ("incomplete" in codes) == (not report["complete"])
    for judge in report["judges"]:
        named = (c["providers"] for c in report["caveats"] if c["code"] == "judge_failed")
        assert not judge["failed"] or [judge["provider"]] in named
    if answer["provider"] is None:
        assert not any(row["n_sampled"] for row in report["overall"])
        return
    winner, by_people = answer["winner"], answer["provider"] == "(people)"
    pooled = report["overall"] + [row for row in report["people"] if row["language"] == "all"]
    rows = [row for row in pooled if row["provider"] == answer["provider"]]
    assert by_people == ("by people's votes" in answer["text"])
    assert answer["complete"] == ("incomplete" not in answer["text"])
    for row in rows:
        sure = row["win_rate"] is not None and not row["ci_low"] <= 0.5 <= row["ci_high"]
        assert sure or not row["winner"]
        assert by_people or answer["complete"] <= (row["status"] != "incomplete")
    if re.search(r"is better than|beats the|ranks first|is the best", answer["text"]):
        assert winner or answer["text"].split()[1] == "failed"
    if f"across {n_languages} languages" in answer["text"]:
        assert by_people or all(row["n_languages_judged"] == n_languages for row in rows)
    if "tie on every item" in answer["text"]:
        members = [row for row in report["overall"] if row["provider"] in rows[0]["judges"]]
        assert not any(row["n_wins"] or row["n_losses"] for row in members)

    if answer["code"] in ("better", "beats_all"):
        assert re.search(f"{winner} (is better than|beats)", answer["text"])
        key = "human_winner" if by_people else "winner"
        won = (row for row in (pooled if by_people else rows) if row[key] == winner)
        assert models_in(won) == models_in(rows)
    if answer["code"] == "no_worse":
        parts = report["comparisons"] + report["panel"]
        found = [row["margin_finding"] for row in parts if row["provider"] == answer["provider"]]
        assert found == ["no_worse"] * n_languages and not winner
    if answer["code"] == "sole_contender":
        beaten = {m for row in rows if row["winner"] for m in models_in([row]) - {row["winner"]}}
        assert models_in(rows) - beaten == {winner}
    if answer["code"] == "ranks_first":
        board = report["people_leaderboard" if by_people else "leaderboard"]
        first = [r for r in board if (r["language"], r["rank_low"]) == ("all", 1)]
        assert [r["model"] for r in first if r["provider"] == answer["provider"]] == [winner]
    if winner and not by_people:
        own = [row for row in rows if winner in (row["model"], row["anchor_model"])]
        assert all(row["human_winner"] in (None, winner) for row in own)
        pairs = [models_in([row]) for row in own if row["winner"] == winner]
        judged = [row for row in report["overall"] if models_in([row]) in pairs]
        if any(
            row["winner"] not in (None, winner) and row["provider"] != "panel" for row in judged
        ):
            assert codes & {"judge_contradicts", "rotating_judges_differ"}
        for row in report["comparisons"] + report["panel"] if n_languages > 1 else ():
            lost = (row["human_winner"] or row["winner"]) not in (None, winner)
            lost = lost and (row["human_winner"] or not row["margin_finding"])
            if lost and row["provider"] == answer["provider"] and models_in([row]) in pairs:
                assert codes & {"loses_language", "may_lose_language"}
    for caveat in report["caveats"]:
        for language in caveat["languages"] if caveat["code"] == "loses_language" else ():
            parts = report["comparisons"] + report["panel"] + report["people"]
            assert any(r["language"] == language and r["winner_survives_correction"] for r in parts)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 55))]
)
def test_the_answer_follows_from_the_rows_and_is_the_same_everywhere(tmp_path, capsys, seed):
    saving = SAVINGS[seed % len(SAVINGS)] if seed >= 40 else {}
    store = generated_run(random.Random(seed), tmp_path, saving)
    report = write_reports(store)
    assert_follows_from_the_rows(json.loads(store.get("report.json")))

    terminal, page = printed(report, capsys), unescape(store.get("report.html").decode())
    by_margin = report.strata[0].stop_rule == "gate"
    answer = report.answer.text, report.answer.basis
    for line in (*(() if by_margin else answer), *report.lines("alert")[:1]):
        assert line in terminal
    for line in (*answer, *(caveat.text for caveat in report.caveats)):
        assert line in page
        assert markdown(line) in store.get("report.md").decode()

    gate = gate_run(store)
    assert gate.answer == (None if by_margin else report.answer.text)
    results = (*report.comparisons, *report.overall)
    rows = {(r.language, frozenset(r.pair), r.provider): r for r in results}
    for pair in gate.matchups:
        for gated in pair.readings:
            row = rows[pair.language, frozenset((pair.model, pair.anchor)), gated.judge]
            row, passes = row.seen_from(pair.model), gate.verdict == "PASS" and pair.required
            assert not passes or row.human_winner != pair.anchor
            if pair.margin is None:
                figures = (gated.win_rate, gated.ci_low, gated.ci_high)
                assert figures == (row.win_rate, row.ci_low, row.ci_high)
                assert not (passes and gated.counts) or row.winner != pair.anchor
            else:
                assert gated.win_rate == pytest.approx(row.win_rate_with_ties)
                assert not (passes and gated.counts) or row.margin_finding == "no_worse"
    if gate.verdict == "FAIL":
        anchors = {pair.anchor for pair in gate.matchups}
        assert any(row.winner in anchors or row.too_much_missing for row in rows.values())
