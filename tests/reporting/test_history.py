import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from quorum.config.judge import JudgeConfig
from quorum.config.task import Task
from quorum.reporting.publish import write_reports
from tests.support.commands import command, report_of
from tests.support.reports import EVERY_ITEM, HOSTILE, fair, hostile_run, scripted
from tests.support.runs import RUBRIC, stored_run

FIELDS = ("task", "language", "model", "anchor_model", "provider", "win_rate", "ci_low", "ci_high")
# Not in the order of their names. Each has a new checkpoint, and the last another judge model.
NIGHTS = {"wed": "w" * 10 + "l" * 10, "thu": "w" * 18 + "l" * 2, "fri": "w" * 4 + "l" * 16}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    for night, results in NIGHTS.items():
        judge = JudgeConfig(name="judge", provider="openai", model="b" if night == "fri" else "a")
        outputs = {
            "german": scripted(results, model=f"step-{night}"),
            "cs-uk": scripted("wl" * 10, model=f"step-{night}"),
        }
        write_reports(stored_run(folder, outputs, {judge: fair}, run_id=night, stop=EVERY_ITEM))
    return folder


def history(store, *flags):
    result = command("history", "--store", store, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def picked(rows, fields):
    return [[row[field] for field in fields] for row in rows]


def reported(store, section):
    reports = [report_of(store, night) for night in NIGHTS]
    return [report | row for report in reports for row in report[section]]


@pytest.mark.parametrize(
    ("flags", "section", "fields"),
    [
        ([], "comparisons", FIELDS),
        (["--pooled"], "overall", FIELDS),
        (["--show", "scores", "--pooled"], "overall_scores", ("model", "dimension", "mean")),
        (["--show", "scores"], "scores", ("language", "model", "dimension", "mean", "ci_low")),
    ],
)
def test_the_rows_are_those_of_the_reports_oldest_first(store, flags, section, fields):
    fields = ("run_id", "started_at", "source_language", *fields)
    expected = [row for row in reported(store, section) if row["provider"] == "judge"]
    rows = history(store, *flags)
    assert list(dict.fromkeys(row["run_id"] for row in rows)) == list(NIGHTS)
    assert sorted(picked(rows, fields)) == sorted(picked(expected, fields))


def test_a_checkpoint_continues_the_last_one_and_a_changed_judge_is_named(store):
    rows = history(store, "--language", "de")
    assert picked(rows, ("previous_run_id", "change", "changed_settings")) == [
        [None, None, []],
        ["wed", pytest.approx(0.4), []],
        ["thu", pytest.approx(-0.7), ["judge", "judge_version"]],
    ]
    text = command("history", "--store", store).stdout
    assert re.search(r"German .* fri .* 20% .* -70 pts .* changed: judge and judge version", text)
    assert "Czech to Ukrainian" in text


def test_runs_and_languages_can_be_chosen(store):
    rows = history(store, "--last", 2, "--language", "cs-uk", "--judge", "judge")
    assert picked(rows, ("run_id", "source_language")) == [["thu", "czech"], ["fri", "czech"]]
    for flags in (["--language", "french"], ["--judge", "juge"], ["--task", "chat"]):
        result = command("history", "--store", store, *flags)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert repr(flags[1]) in result.stderr


@pytest.mark.parametrize("content", [None, "", "[]", '{"panel": [1]}'])
def test_a_run_without_a_readable_report_is_named_and_left_out(store, tmp_path, caplog, content):
    copy = shutil.copytree(store, tmp_path / "store")
    report = copy / "runs" / "fri" / "report.json"
    report.unlink() if content is None else report.write_text(content)
    assert {row["run_id"] for row in history(copy, "--last", 2)} == {"wed", "thu"}
    assert "'fri'" in caplog.text


def test_the_page_draws_each_language_and_dots_the_line_to_another_judge(store, tmp_path):
    page = tmp_path / "new" / "history.html"
    assert command("history", "--store", store, "--out", page).returncode == 0
    rates = page.read_text().partition('id="win_rates"')[2].partition("</section>")[0]
    charts = dict(re.findall(r"<figcaption><strong>(.*?)<(.*?)</figure>", rates, re.DOTALL))
    assert list(charts) == ["All languages", "Czech to Ukrainian", "German"]
    # The plot is 90 high, with 100% at the top.
    assert re.findall(r'cy="(.*?)"', charts["German"]) == ["45.0", "9.0", "72.0"]
    assert re.findall(r'class="(step.*?)"', charts["German"]) == ["step", "step changed"]


def test_names_stay_text_on_a_page_that_loads_nothing(tmp_path):
    write_reports(hostile_run(tmp_path))
    command("history", "--store", tmp_path, "--out", tmp_path / "history.html")
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed((tmp_path / "history.html").read_text())
    assert HOSTILE[0] in texts
    assert not {"script", "img", "b"} & {name for name, _ in tags}
    links = [v for _, pairs in tags for name, v in pairs if name in ("href", "src")]
    assert links and all(link.startswith(("#", "data:")) for link in links)


def test_the_reports_of_the_first_release_are_read():
    store = Path(__file__).parents[1] / "compatibility" / "0.1.0" / "store"
    expected = picked(report_of(store, "judged")["comparisons"], FIELDS)
    rows = [row for row in history(store) if row["run_id"] == "judged"]
    assert expected and picked(rows, FIELDS)[: len(expected)] == expected


def test_a_night_that_fell_on_a_check_alone_is_named(tmp_path):
    checks = [{"type": "contains", "value": "ja"}]
    task = Task(name="quiz", kind="instruction", rubric=RUBRIC, checks=checks)
    for night, n_right in (("mon", 30), ("tue", 29), ("wed", 15)):
        outputs = {"old": ["ja"] * 30, night: ["ja"] * n_right + ["nein"] * (30 - n_right)}
        settings = {"run_id": night, "definition": task, "stages": ("pairwise",)}
        write_reports(stored_run(tmp_path, {"german": outputs}, {"j": lambda _: "tie"}, **settings))
    page = tmp_path / "history.html"
    said = command("history", "--store", tmp_path, "--show", "checks", "--out", page).stdout
    assert re.search(r"wed .* 50% \(\d+–\d+%\) .* worse than old on contains", said)
    # Under the win rate, and under the check.
    assert re.findall(r"Fell in (\w+)\.", page.read_text()) == ["wed", "wed"]


@pytest.mark.parametrize(
    ("blocking", "bad", "defects"),
    [
        (True, ["nein"], ["fails the blocking check contains"]),
        (False, [""] * 12, ["worse than old on contains", "more empty outputs than old"]),
        (
            False,
            [""] * 15,
            ["collapses", "worse than old on contains", "more empty outputs than old"],
        ),
    ],
)
def test_a_night_that_fails_without_its_judge_is_marked(tmp_path, blocking, bad, defects):
    checks = [{"type": "contains", "value": "ja", "blocking": blocking}]
    task = Task(name="quiz", kind="instruction", rubric=RUBRIC, checks=checks)
    for night, wrong in (("mon", []), ("tue", bad)):
        outputs = {"old": ["ja"] * 60, night: wrong + ["ja!"] * (60 - len(wrong))}
        settings = {"run_id": night, "definition": task, "stages": ("pairwise",)}
        write_reports(stored_run(tmp_path, {"german": outputs}, {"j": lambda _: "tie"}, **settings))
    assert [row["defects"] for row in history(tmp_path)] == [[], defects]
    page = tmp_path / "history.html"
    said = command("history", "--store", tmp_path, "--out", page).stdout
    assert re.search(rf"tue .* {'; '.join(defects)}", said)
    assert set(re.findall(r"Fell in (\w+)\.", page.read_text())) == {"tue"}


def test_history_and_compare_name_a_check_for_what_passes_it(tmp_path):
    task = Task(name="quiz", kind="instruction", checks=[{"type": "wrong_language"}])
    outputs = {"german": {"x": ["Das Paket ist unterwegs und kommt morgen an."] * 5}}
    for night in ("mon", "tue"):
        write_reports(stored_run(tmp_path, outputs, {}, run_id=night, definition=task))
    for arguments in (["history", "--show", "checks"], ["compare", "mon", "tue"]):
        said = command(*arguments, "--store", tmp_path).stdout
        assert re.search("right language .* 100%", said) and "wrong" not in said
