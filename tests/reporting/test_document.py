"""One document, as the terminal, Markdown and the page set it."""

import re
from html import unescape

from quorum.config.task import Task
from quorum.reporting import sections
from quorum.reporting.document import Bullets, Chart, Code, Paragraph, Section, Table
from quorum.reporting.markdown import render_markdown
from quorum.reporting.publish import write_reports
from quorum.reporting.terminal import show
from tests.support.reports import HOSTILE, scripted_run
from tests.support.runs import stored_run


def test_a_section_with_nothing_to_say_is_left_out_with_its_title_and_lede(capsys):
    nothing = [Paragraph(""), Bullets([]), Code("", "Run:"), Table(["A"], []), Chart("heat", [1])]
    blocks = [Section("Empty", [Section("Too", nothing)], lede="Lede"), Paragraph("End")]
    show(blocks)
    assert capsys.readouterr().out == render_markdown(blocks) == "End\n"


def test_only_a_terminal_cuts_a_long_list(capsys):
    blocks = [Section("Outer", [Section("Inner", [Bullets(list("abcd"), "warning", most=3)])])]
    show(blocks)
    assert capsys.readouterr().out.splitlines()[2:] == [
        "Warning: a",
        "Warning: b",
        "Warning: The full report has 2 more of these.",
    ]
    assert render_markdown(blocks) == "# Outer\n\n## Inner\n\n- a\n- b\n- c\n- d\n"


def test_markdown_has_every_section_of_the_page_that_is_more_than_a_chart(tmp_path):
    store = scripted_run(tmp_path, "wwlt")
    write_reports(store)
    titles = re.findall(r"<h2>(.*?)</h2>", store.get("report.html").decode())
    written = re.findall(r"(?m)^## (.*)", store.get("report.md").decode())
    assert len(written) > 5
    assert [title for title in titles if title not in written] == [
        "How each interval narrowed",
        "Items",
    ]


def test_each_kind_of_block_stays_text_on_the_page(tmp_path, monkeypatch):
    text = HOSTILE[1]
    blocks = [Paragraph(text), Bullets([text]), Code(text, text), Table([text], [[text]])]
    monkeypatch.setattr(sections, "first_screen", lambda *_: [Section(text, blocks, lede=text)])
    store = scripted_run(tmp_path, "wl")
    write_reports(store)
    page = store.get("report.html").decode()
    assert text not in page
    # The section's title also names the table's region.
    assert unescape(page).count(text) == 9


def test_checks_and_faults_are_shown_pooled_and_by_slice(tmp_path):
    rows = [
        {"item_id": str(n), "language": language, "source": f"We sold {100 + n} apples."}
        | {"domain": "news" if n % 2 else "chat", "system": model}
        | {"output": "" if model == "x" and n % 2 else f"{100 + n}"}
        for language in ("german", "dutch")
        for model in ("base", "x")
        for n in range(20)
    ]
    task = Task(name="translation", kind="translation", checks=[{"type": "numbers"}])
    store = stored_run(tmp_path, rows, {}, definition=task, slices=("domain",))
    write_reports(store)
    written = store.get("report.md").decode()
    for start in (
        r"All \| x \| numbers \| 50.0% \(.*?\) \| -50.0 \(",
        r"\| x \| empty \| 50.0% \(.*?\) \| \+50.0 \(",
        r"Dutch \| x \| domain: news \| numbers \| 0.0% ",
    ):
        assert re.search(start, written), start
    assert "| truncated |" not in written
    assert "Checks by slice" in store.get("report.html").decode()
