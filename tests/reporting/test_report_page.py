import re
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from quorum.reporting.page import embedded
from quorum.reporting.publish import write_reports
from tests.support.browser import DESKTOP, PHONE, chromium
from tests.support.reports import HOSTILE, fair, hostile_run, scripted_run
from tests.support.sweeps import stored_sweep


@contextmanager
def opened(store, viewport=DESKTOP):
    """The report's page. It must ask for nothing but itself, and log nothing."""
    from playwright.sync_api import expect

    write_reports(store)
    address, requests, messages = Path(store.locate("report.html")).as_uri(), [], []
    with chromium() as browser, browser.new_page(viewport=viewport) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", messages.append)
        page.goto(address)
        expect(page.locator("#count")).not_to_be_empty(timeout=30_000)
        yield page
    assert (requests, messages) == ([address], [])


def matching(page, **filters):
    """How many items the browser finds."""
    page.evaluate("document.getElementById('count').textContent = ''")
    for menu in page.locator("#filters select:visible").all():
        menu.select_option(filters.get(menu.get_attribute("name"), ""))
    page.locator("#count:not(:empty)").wait_for()
    found = re.search(r"of (\d+)", page.inner_text("#count"))
    return int(found[1]) if found else 0


def test_hostile_text_never_reaches_the_page_as_markup(tmp_path):
    store = hostile_run(tmp_path)
    write_reports(store)
    page = store.get("report.html").decode()
    assert "<img" not in page
    assert "<script>window" not in page
    assert "default-src &#39;none&#39;" in page


def test_items_past_the_limit_are_left_to_the_parquet_file(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "MOST_CHARACTERS", 700)
    store = scripted_run(tmp_path, "wl" * 20)
    write_reports(store)
    found = re.search(r"holds the first (\d+) of up to 40 items", store.get("report.html").decode())
    assert 0 < int(found[1]) < 40
    assert pq.read_metadata(store.locate("items.parquet")).num_rows == 40


@pytest.mark.slow
def test_hostile_text_appears_as_typed(tmp_path):
    with opened(hostile_run(tmp_path)) as page:
        assert page.evaluate("window.broken") is None
        assert page.locator("main img, main b").count() == 0
        assert HOSTILE[0] in page.inner_text("h1")
        for selector in (".side > .text", ".item > .text", ".item > details > .text", ".notes li"):
            assert set(HOSTILE) <= set(page.locator(selector).all_text_contents()), selector


@pytest.mark.slow
def test_the_item_browser_filters_and_pages(tmp_path):
    def wayward(question):
        return "A" if question.a[-1] == "t" == question.b[-1] else "AB"[question.a[-1] != "t"]

    def second(question):
        return fair(question) if question.language == "German" else wayward(question)

    results = {"german": "w" * 9 + "l" * 4 + "tm", "french": "wwwtt"}
    store = scripted_run(tmp_path, results, {"a": fair, "b": second}, stages=("pairwise",))
    with opened(store) as page:
        assert matching(page) == 20
        page.focus("#next")
        page.keyboard.press("Enter")
        page.get_by_text("11–20 of 20").wait_for()
        assert matching(page, language="French") == 5
        assert matching(page, verdict="w", judge="a") == 12
        assert matching(page, verdict="w", judge="a", model="theirs") == 4
        assert matching(page, verdict="m") == 1
        assert matching(page, tier="MULTI_JUDGE_DIVERGED_UNRESOLVED") == 3
        assert matching(page, disagreement="opposed") == 3
        assert matching(page, disagreement="orders") == 2
        assert matching(page, disagreement="orders", language="German") == 0


@pytest.mark.slow
@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_a_sweep_fits_the_screen_and_its_menus_switch_panels(tmp_path, viewport):
    with opened(stored_sweep(tmp_path, n_languages=26, n_items=12), viewport) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
        assert page.locator("#languages td.cell:visible").count() == 27 * 5
        page.select_option("#leaderboard [name=language]", "irish")
        page.select_option("#leaderboard [name=provider]", "gemini")
        shown = page.locator("#leaderboard .panel:visible")
        assert shown.locator(".caption").text_content() == "Irish · gemini"


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"judges": {}}, {"stages": ("pointwise",)}])
def test_without_pairs_each_output_is_a_card(tmp_path, settings):
    with opened(scripted_run(tmp_path, "wlm", **settings)) as page:
        assert page.locator(".item .side").count() == 6
