"""The first screen says what to do, what could change that, and the next step."""

import re
from html import unescape

import pytest

from quorum.analysis.build import analyse, build_report
from quorum.analysis.caveats import caveats_of
from quorum.analysis.rows import Caveat
from quorum.config.task import Task
from quorum.records.judgments import Stopped
from quorum.replay.run import load_run
from quorum.reporting.first_screen import first_screen, print_first_screen
from quorum.reporting.markdown import render_markdown
from quorum.reporting.publish import write_reports
from tests.support.reports import EVERY_ITEM, change_plan, fair, scripted, scripted_run
from tests.support.runs import RUBRIC, by_score, stored_run

PAIRWISE = {"stages": ("pairwise",)}
COMMAND = "quorum run dataset.path=x.csv store=kept stop.cap=50 run_id=run"
GATE = {"rule": "gate", "margin": 0.3, "harm": None}


def report_of(store):
    return build_report(analyse(load_run(store)))


@pytest.fixture
def printed(capsys):
    def lines(report):
        capsys.readouterr()
        print_first_screen(report, "report.html", COMMAND)
        return capsys.readouterr().out.strip().splitlines()

    return lines


@pytest.mark.parametrize(
    ("results", "stop", "action", "step"),
    [
        ("l" * 20, EVERY_ITEM, "Use theirs.", "quorum labels serve --run-id run --store kept"),
        ("w" * 12 + "l" * 8, EVERY_ITEM, "Do not choose yet.", "more items may settle it"),
        ("wt" * 30, GATE, "Accept ours if the gate agrees.", "quorum gate --run-id run"),
        ("l" * 60, GATE, "Keep theirs.", "quorum gate --run-id run"),
        (
            "wll" * 50,
            GATE | {"margin": 0.15, "cap": 30},
            "Keep theirs for now.",
            "quorum gate --run-id run",
        ),
    ],
)
def test_it_opens_with_what_to_do(tmp_path, printed, results, stop, action, step):
    lines = printed(report_of(scripted_run(tmp_path, results, stop=stop, **PAIRWISE)))
    assert lines[0] == action
    assert step in "\n".join(lines)
    assert "not checked against people" in lines[2]


def test_good_news_is_no_alert(tmp_path):
    results = {"german": "wt" * 30, "french": "l" * 60}
    report = report_of(scripted_run(tmp_path, results, stop=GATE, **PAIRWISE))
    topics = {caveat.code: caveat.topic for caveat in report.caveats}
    assert topics["no_worse"] == "certainty"
    assert [code for code, topic in topics.items() if topic == "alert"] == ["worse_than_margin"]


def test_a_run_cut_short_is_to_be_finished(tmp_path, printed):
    judge = {"j": lambda q: fair(q) if q.language == "German" else Stopped("Out of money.")}
    store = scripted_run(tmp_path, dict.fromkeys(["german", "czech"], "w" * 9), judge, **PAIRWISE)
    change_plan(store, command=COMMAND)
    lines = printed(report_of(store))
    assert lines[0] == "Finish the run before you decide."
    assert {"Out of money.", f"To resume: {COMMAND}"} <= {*lines}


def test_resuming_has_the_price_of_the_verdicts_that_are_left(tmp_path, printed):
    judge = {"j": lambda q: fair(q) if q.language == "German" else Stopped("Out of money.")}
    store = scripted_run(tmp_path, {"german": "w" * 10, "czech": "w" * 30}, judge, **PAIRWISE)
    change_plan(store, command=COMMAND)
    report = report_of(store)
    cost = [row.model_copy(update={"calls": 20, "usd": 0.1}) for row in report.cost]
    lines = printed(report.model_copy(update={"cost": cost}))
    assert f"The remaining verdicts cost up to about $0.30. To resume: {COMMAND}" in lines


def test_an_unfinished_run_gives_means_on_the_items_that_all_models_have(tmp_path):
    """The two models are equal on each item, and the judge got further with one of them."""

    def judge(question):
        model, item = question.a.split()
        if model == "late" and int(item) % 2:
            return Stopped("Out of money.")
        return dict.fromkeys(question.rubric.dimensions, 1.0 + int(item) % 2 + int(item) % 3)

    outputs = {model: [f"{model} {n}" for n in range(12)] for model in ("early", "late")}
    store = stored_run(tmp_path, {"german": outputs}, {"j": judge}, stages=("pointwise",))
    report = report_of(store)
    assert len({row.mean for row in report.overall_scores}) == 2
    first, second = (row for row in report.summary if row.language == "all")
    assert (first.score, first.n) == (second.score, second.n)


def test_an_answer_that_names_a_collapse_links_to_the_faulty_outputs(tmp_path):
    outputs = {"german": {"theirs": [f"{n} t" for n in range(60)], "ours": [""] * 60}}
    store = stored_run(tmp_path, outputs, {"j": lambda question: "tie"}, stop=GATE, **PAIRWISE)
    assert write_reports(store).answer.code == "collapsed"
    page = unescape(store.get("report.html").decode())
    assert re.search(r"it collapses in German\. *<a [^>]*model=ours&fault=faulty", page)


def test_an_open_question_gets_the_command_that_settles_it_and_its_price(tmp_path, printed):
    stop = {"rule": "decide", "cap": 50}
    store = scripted_run(tmp_path, "wwwll" * 400, stop=stop, **PAIRWISE)
    report = report_of(store)
    more = report.overall[0].more_items_needed
    # A cent for each of the 50 verdicts.
    cost = [row.model_copy(update={"calls": 100, "usd": 0.5}) for row in report.cost]
    assert (
        f"About {more} more items may settle it, for about ${more / 100:.2f}: "
        f"quorum run dataset.path=x.csv store=kept run_id=run stop.cap={50 + more}"
    ) in printed(report.model_copy(update={"cost": cost}))


@pytest.mark.parametrize(("liked", "action"), [("off", "Check the judge"), ("near", "Use near.")])
def test_an_unchecked_judge_that_every_metric_contradicts_is_an_alert(
    tmp_path, printed, liked, action
):
    reference = "Der Zug nach Berlin fährt heute um {} Uhr vom ersten Gleis ab."
    off = "Wir nehmen morgen lieber den Bus um {} Uhr nach Hause."
    outputs = {"near": reference.replace("heute", "nun"), "off": off}
    rows = [
        {"item_id": n, "language": "german", "source": f"At {n}.", "system": model}
        | {"reference": reference.format(n), "output": output.format(n)}
        for n in range(20)
        for model, output in outputs.items()
    ]
    judge = by_score(lambda source, text: 5 if text[:3] == outputs[liked][:3] else 1)
    report = report_of(stored_run(tmp_path, rows, {"j": judge}, stop=EVERY_ITEM, **PAIRWISE))
    alert = "Every metric (BLEU and chrF) puts off below near, against the unchecked word of j."
    assert report.lines("alert") == [alert] * (liked == "off")
    assert printed(report)[0].startswith(action)


@pytest.fixture(scope="module")
def seven(tmp_path_factory):
    """The best of seven models collapses in Irish. So does the worst, which has lost anyway."""
    outputs = {}
    for language in ("german", "french", "irish"):
        outputs[language] = scripted("l" * 12, "worst") | scripted("w" * 12, "best")
        for n in range(4):
            outputs[language] |= scripted("llt" * 4, f"m{n}")
    outputs["irish"]["worst"] = [""] * 12
    outputs["irish"]["best"][:5] = [""] * 5
    judge = by_score(lambda source, text: "ltw".index(text[-1:] or "l"))
    folder = tmp_path_factory.mktemp("seven")
    return stored_run(folder, outputs, {"j": judge}, stop=EVERY_ITEM, **PAIRWISE)


def test_the_winners_collapse_leads_and_links_to_its_outputs(seven, printed):
    report = write_reports(seven)
    assert printed(report)[0] == "Use best, except in Irish."
    assert [c.models for c in caveats_of(report) if c.code == "collapse"] == [("best",), ("worst",)]
    page = unescape(seven.get("report.html").decode())
    assert re.search(r"best collapses in Irish[^<]*<a [^>]*language=irish&model=best&fault=", page)


def test_seven_models_fit_a_terminal_and_the_page_keeps_every_caveat(seven, printed):
    report = report_of(seven)
    many = [
        Caveat(code=f"{topic}{n}", topic=topic, text=f"Caveat {topic} {n} {'word ' * 15}ends.")
        for topic in ("alert", "warning", "note", "certainty", "judges")
        for n in range(5)
    ]
    report = report.model_copy(update={"caveats": [*report.caveats, *many]})
    lines = printed(report)
    assert len(lines) < 24 and len(" ".join(lines).split()) <= 180
    assert sum(line.startswith("! ") for line in lines) == 3
    assert re.match(
        r"Full report, with \d+ more alerts, 5 more warnings and 5 more notes", lines[-1]
    )
    screen, _, method = render_markdown(first_screen(report)).partition("# How this was measured")
    assert screen.count("\n- ") == 3
    assert all(caveat.text in screen + method for caveat in many)


def test_a_passed_check_is_not_named_for_its_fault_and_rates_are_in_percent(tmp_path, printed):
    german = "Das Paket ist unterwegs und kommt wahrscheinlich schon morgen früh bei Ihnen an."
    task = Task(name="quiz", kind="instruction", checks=[{"type": "wrong_language"}])
    store = stored_run(tmp_path, {"german": {"x": [german] * 10}}, {}, definition=task)
    lines = printed(write_reports(store))
    assert lines[0] == "Expect about 100% from x."
    written = store.get("report.md").decode()
    assert "| right language | 100.0% " in written
    assert "1.000" not in written


def test_a_gate_with_two_anchors_shows_the_win_rates_that_it_tests(tmp_path, printed):
    outputs = {
        language: scripted(results) | scripted(results, anchor="old")
        for language, results in (("german", "wt" * 30), ("french", "l" * 60))
    }
    settings = {"anchors": ("theirs", "old"), "stop": GATE, **PAIRWISE}
    lines = printed(report_of(stored_run(tmp_path, outputs, {"j": fair}, **settings)))
    assert "within the margin of theirs and old in only 1 of 2 languages." in lines[1]
    for anchor in ("theirs", "old"):
        assert re.search(rf"^ours against {anchor} .*%▲ +0%▼", "\n".join(lines), re.MULTILINE)


@pytest.mark.parametrize(("results", "winner"), [("w" * 20, "ours"), ("l" * 20, "theirs")])
def test_of_two_models_without_an_anchor_the_winner_has_the_row(tmp_path, printed, results, winner):
    lines = printed(report_of(scripted_run(tmp_path, results, anchors=(), **PAIRWISE)))
    assert re.search(rf"^{winner} +100% \(.*\) +better", "\n".join(lines), re.MULTILINE)


@pytest.mark.parametrize(
    ("n_in_german", "action"),
    [(0, "Use ours, except in French."), (8, "Read the outputs of ours before you use it.")],
)
def test_a_check_that_only_repeats_a_collapse_is_no_alert(tmp_path, printed, n_in_german, action):
    english = "The parcel is on its way and will probably reach you early tomorrow morning."
    outputs = {language: scripted("w" * 60) for language in ("german", "french")}
    for language, n in (("german", n_in_german), ("french", 20)):
        outputs[language]["ours"][:n] = [f"{english} {item} w" for item in range(n)]
    task = Task(name="t", kind="translation", rubric=RUBRIC, checks=[{"type": "wrong_language"}])
    store = stored_run(tmp_path, outputs, {"j": fair}, definition=task, stop=EVERY_ITEM, **PAIRWISE)
    lines = printed(report_of(store))
    assert lines[0] == action
    assert ("on right language 77% against 100%" in " ".join(lines)) == bool(n_in_german)
