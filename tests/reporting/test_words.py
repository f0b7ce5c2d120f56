import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from quorum.records.judgments import Stopped
from quorum.reporting.document import Table
from quorum.reporting.escaping import markdown, plain
from quorum.reporting.first_screen import print_first_screen
from quorum.reporting.markdown import render_markdown
from quorum.reporting.publish import write_reports
from tests.support.labelling import graded, graded_run, import_rows, sound, true_votes
from tests.support.reports import (
    CHRF,
    EVERY_ITEM,
    HOSTILE,
    change_plan,
    fair,
    hostile_run,
    metric,
    scripted,
    scripted_run,
)
from tests.support.runs import stored_run
from tests.support.sweeps import stored_sweep

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def first_screen(capsys):
    def printed(store):
        print_first_screen(write_reports(store))
        return capsys.readouterr().out

    return printed


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ("w" * 20, "ours is better than theirs in German."),
        ("l" * 20, "theirs is better than ours in German."),
        ("w" * 24 + "l" * 16, "ours and theirs are too close to call in German."),
        ("w" * 24 + "l" * 16, "more items may settle it"),
        ("wl" * 20, "The gap is too small to settle"),
        ("www", "There is too little evidence to choose between ours and theirs in German."),
        ("wl" * 250, "ours and theirs are equivalent"),
        ("t" * 20, "tie on every item"),
        ("m" * 20, "have no verdict"),
        ("w" * 15 + "m" * 5, "too many missing verdicts"),
        ({"german": "w" * 20, "french": "wwwl" * 5}, "overall, across 2 languages."),
        ({"german": "w" * 11 + "l" * 9, "french": "wl" * 10}, "more items per language"),
    ],
)
def test_the_summary_says_who_won_in_words(tmp_path, first_screen, results, words):
    assert words in first_screen(scripted_run(tmp_path, results, stages=("pairwise",)))


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("w" * 30, "l" * 30, "one ranks first of 3 models"),
        ("l" * 30, "l" * 30, "theirs beats the 2 other models"),
        ("wwwl" * 10, "wwlw" * 10, "one and two are too close to call for first place"),
    ],
)
def test_the_headline_names_a_best_model_only_if_there_is_one(
    tmp_path, first_screen, first, second, words
):
    outputs = {"german": scripted(first, "one") | scripted(second, "two")}
    assert words in first_screen(stored_run(tmp_path, outputs, {"j": fair}, stop=EVERY_ITEM))


def test_the_headline_counts_models_not_pairs(tmp_path, first_screen):
    outputs = {"german": scripted("w" * 30, "one") | scripted("l" * 30, "two")}
    store = stored_run(tmp_path, outputs, {"j": fair}, anchors=(), stop=EVERY_ITEM)
    assert "one beats the 2 other models" in first_screen(store)


def test_a_dead_judge_does_not_hide_the_answer_of_the_others(tmp_path, first_screen):
    judges = {"dead": lambda q: Stopped("Out of quota."), "judge": fair}
    printed = first_screen(scripted_run(tmp_path, "w" * 15 + "l" * 5, judges))
    assert "ours is better than theirs" in printed
    assert "Out of quota." in printed


def test_a_calibrated_judge_outweighs_one_that_nobody_vouches_for(tmp_path, first_screen):
    outputs = graded()
    outputs["omega"] = [f"{text[:-1]}5" for text in outputs["omega"]]
    judges = {"coin": lambda question: "A", "sound": sound}
    store = graded_run(tmp_path / "store", judges, outputs)
    assert "The judges disagree on omega and alpha" in (said := first_screen(store))
    assert "by sound. coin gave only ties." in said
    # People must prefer each model somewhere, or agreeing with them shows nothing.
    outputs["omega"][:20] = [f"{text[:-1]}1" for text in outputs["omega"][:20]]
    store = graded_run(tmp_path / "store", judges, outputs, run_id="labelled")
    import_rows(store, tmp_path, true_votes(outputs))
    assert "omega is better than alpha in German.\n" in first_screen(store)


def test_each_task_of_a_sweep_has_its_own_answer(tmp_path, first_screen):
    store = scripted_run(tmp_path, "w" * 20, task="translation[seed=0]")
    first = store.plan()
    # Two starts of one run are made to look like one start with two tasks.
    change_plan(store, strata=(), unloaded=(("translation[seed=1]", "german"),))
    store = scripted_run(tmp_path, "l" * 20, task="translation[seed=1]")
    change_plan(store, strata=(*first.strata, *store.plan().strata))
    printed = first_screen(store)
    assert "No model is shown to be the best over 2 seeds." in printed
    assert re.search(r"ours is better than .*seed=0.*\ntheirs is better than .*seed=1", printed)


def test_chrf_is_always_called_a_metric(tmp_path, first_screen):
    printed = first_screen(scripted_run(tmp_path, "w" * 20, {CHRF: metric}))
    lines = [line for line in printed.splitlines() if "chrf" in line]
    assert len(lines) >= 2
    assert all("metric" in line for line in lines)


def test_a_run_without_pairs_shows_its_scores(tmp_path, first_screen):
    printed = first_screen(scripted_run(tmp_path, "w" * 20, stages=("pointwise",)))
    assert "No pair was compared" in printed
    assert re.search(r"ours +4.00 .*\ntheirs +3.00 ", printed)


@pytest.mark.slow
def test_the_summary_of_26_languages_is_short(tmp_path, first_screen):
    printed = first_screen(stored_sweep(tmp_path, n_languages=26, n_items=3, stages=("pairwise",)))
    assert len(printed.splitlines()) < 30


def test_a_narrow_terminal_breaks_no_name(tmp_path, first_screen, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "50"}.items():
        monkeypatch.setenv(name, value)
    one, two = "an-organisation/a-long-name-one", "an-organisation/a-long-name-two"
    outputs = {"german": scripted("wl" * 5, one) | scripted("lww" * 3 + "t", two)}
    lines = first_screen(stored_run(tmp_path, outputs, {"j": fair})).splitlines()
    assert {one, two} <= {line.split(" ")[0] for line in lines[2:]}


def test_the_terminal_shows_markup_as_typed_and_passes_on_no_escape(tmp_path, first_screen):
    store = hostile_run(tmp_path)
    change_plan(store, problems=("\x1b[2J\x9b31m\u202e",))
    printed = first_screen(store)
    assert all(text in printed for text in HOSTILE)
    assert "\\x1b[2J\\x9b31m\\u202e" in printed


def inline_texts(source):
    """The text of each paragraph or cell, which must hold no markup."""
    blocks = [token for token in PARSER.parse(source) if token.type == "inline"]
    assert {child.type for block in blocks for child in block.children} <= {"text"}
    return ["".join(child.content for child in block.children) for block in blocks]


@given(st.text("ab1_*`\\|<>[]()!#&;:~=+-. \n", min_size=1) | st.sampled_from(HOSTILE))
@example("1. first")
@example("---")
@example("ends in \\")
def test_markdown_shows_any_text_as_typed(text):
    typed = plain(text).strip()
    table = render_markdown([Table(["h", "i"], [[text, "x"]])])
    assert inline_texts(table) == ["h", "i", typed, "x"]
    assert inline_texts(markdown(text)) == ([typed] if typed else [])


def test_report_md_holds_no_markup_from_users_or_models(tmp_path):
    store = hostile_run(tmp_path)
    write_reports(store)
    tokens = PARSER.parse(store.get("report.md").decode())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert "html_block" not in {token.type for token in tokens}
    assert set(HOSTILE) <= {child.content for child in inline}
    assert f"``` {HOSTILE[1]}\n" in [token.content for token in tokens if token.type == "fence"]
