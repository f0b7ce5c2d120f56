"""report.html in a browser. The tests share one browser, and each report is built once."""

import json
import re
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from quorum.core.languages import EUROPEAN
from quorum.reporting.publish import write_reports
from tests.support.browser import (
    DESKTOP,
    PHONE,
    accessibility_faults,
    beside_browser,
    chromium,
    firefox,
)
from tests.support.labelling import graded_run
from tests.support.pages import (
    ARABIC,
    CODE,
    MARKDOWN,
    dialogue_run,
    early_panel_run,
    panel_run,
    spans_run,
    systems_run,
)
from tests.support.reports import HOSTILE, fair, hostile_run, scripted_run
from tests.support.runs import stored_run
from tests.support.sweeps import noisy_judge, sweep_rows

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
# A4 within its margins.
PAPER = {"width": 688, "height": 1017}


def sweep_run(folder):
    judges = {name: noisy_judge(name) for name in ("first", "second")}
    return stored_run(folder, sweep_rows(26, 4), judges, stages=("pairwise",))


def round_robin_run(folder):
    """Ten models in one language, each against all. A later one always wins."""
    outputs = {f"m{n}": [f"text {item} grade {n}" for item in range(2)] for n in range(10)}
    return graded_run(folder, outputs=outputs, anchors=())


def wide_run(folder):
    """Nineteen models against an anchor, in two languages."""
    rows = sweep_rows(2, 1, quality={f"a-long-model-name-{n}": n for n in range(20)})
    return stored_run(folder, rows, {"judge": noisy_judge("judge")}, stages=("pairwise",))


@pytest.fixture(scope="module")
def address_of(tmp_path_factory):
    @cache
    def build(run):
        store = beside_browser(run, tmp_path_factory.mktemp("report"))
        write_reports(store)
        return Path(store.locate("report.html")).as_uri()

    return build


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, address_of):
    """Opens a run's page. It must ask for nothing but itself, log nothing and run no text."""
    others, pages = [], []

    def open_page(run, view="", viewport=DESKTOP):
        address = address_of(run)
        pages.append(page := stack.enter_context(browser.new_page(viewport=viewport)))
        page.on("request", lambda r: r.url.partition("#")[0] == address or others.append(r.url))
        page.on("console", lambda message: others.append(message.text))
        page.on("pageerror", lambda error: others.append(error))
        page.goto(address + view)
        count(page)
        return page

    with ExitStack() as stack:
        yield open_page
        assert not any(page.evaluate("window.broken") for page in pages)
    assert others == []


def count(page):
    """How many items the browser finds."""
    page.locator("#cards[aria-busy=false]").wait_for(state="attached")
    found = re.search(r"of (\d+)", page.inner_text("#count"))
    return int(found[1]) if found else 0


def matching(page, search="", **menus):
    page.locator("#clear").dispatch_event("click")
    for name, value in menus.items():
        page.select_option(f"#filters [name={name}]", value)
    if search:
        page.fill("#search", search)
        page.keyboard.press("Enter")
    return count(page)


def chosen(page):
    script = "(all) => all.filter((c) => c.value).map((c) => [c.name, c.value])"
    return dict(page.locator("#filters :is(select, input)").evaluate_all(script))


def headers(page):
    return page.locator(".item header").all_text_contents()


@pytest.mark.parametrize("run", [spans_run, panel_run])
def test_a_language_in_several_chunks_shows_the_same_cards(opened, monkeypatch, run):
    whole = opened(run)
    monkeypatch.setattr("quorum.reporting.page.embedded._CHUNK_ITEMS", 2)
    parts = opened(lambda folder: run(folder))
    assert parts.locator("[id^=chunk-]").count() > whole.locator("[id^=chunk-]").count()
    for search in ("", "e", "3"):
        assert matching(parts, search) == matching(whole, search) > 0
        assert parts.inner_html("#cards") == whole.inner_html("#cards")


def test_items_are_found_by_a_word_or_their_id(opened):
    page = opened(spans_run)
    assert matching(page, "день") == 1
    assert matching(page, "VETA cislo") == 8
    assert matching(page, "стіл купив") == 1
    assert matching(page, '"стіл купив"') == 0
    assert matching(page, "seg-3", language="arabic") == 1
    assert matching(page, "news.1") == 4
    assert matching(page, ".*") == 0

    page = opened(panel_run)
    page.type("#search", "1")
    page.wait_for_url("**search=1")
    # Every output of ours holds a 1, so the items of that id come first.
    assert count(page) == 20
    assert [text[:7] for text in headers(page)[:2]] == ["Item 1t"] * 2


def hits(page):
    return page.evaluate("[...CSS.highlights.get('hit')].map(String)")


def test_a_search_forgives_apostrophes_and_open_quotes_and_marks_its_hits(opened):
    page = opened(systems_run)
    pair = {"model": "s0", "against": "s1"}
    for search in ("I'm", "i\u2019m", "\"I'm", "I'm\"", "I'm \""):
        assert (matching(page, search, **pair), sorted(hits(page))) == (2, ["I'm", "I\u2019m"])
    # The hit crosses the end of an error's mark.
    assert (matching(page, '"so tired', **pair), hits(page)) == (1, ["so  tired"])
    assert (matching(page, **pair), hits(page)) == (18, [])


def test_a_panels_figure_opens_only_the_items_that_it_counts(opened):
    page = opened(early_panel_run)
    row = page.locator("#rates .stacks tr", has_text="panel").first
    n_counted = int(row.locator("[data-label=Wins]").inner_text())
    row.locator("a").click()
    assert count(page) == n_counted
    assert "not counted" not in page.inner_text("#cards")
    n_others = matching(page, judge="panel", verdict="WLTM")
    assert 0 < n_others == matching(page, judge="j0") - n_counted
    assert matching(page, judge="panel", verdict="WLTM")
    expect(page.locator(".item").first).to_contain_text("panel: ours wins (not counted")


def test_an_error_count_among_many_systems_opens_each_output_once(opened):
    page = opened(systems_run, viewport=PHONE)
    assert "anchor" not in page.inner_text("#errors") + page.inner_text("#scores")
    row = page.locator(".profile:visible tbody tr")
    row.locator("td").last.evaluate("(cell) => cell.scrollIntoView({ inline: 'end' })")
    assert page.locator(".scroll:has(.profile)").first.evaluate("(box) => box.scrollLeft") > 0
    expect(row.locator("th")).to_be_in_viewport(ratio=0.99)
    row.locator("a").click()
    assert (count(page), page.locator(".side h3 bdi").all_inner_texts()) == (2, ["s0", "s0"])
    page.select_option("#filters [name=against]", "s2")
    assert (count(page), page.locator(".side").count()) == (2, 4)


def test_a_collapse_leads_to_its_faulty_outputs_flagged(opened):
    page = opened(systems_run)
    page.locator("#answer li", has_text="s0 collapses in Irish and Welsh").locator("a").click()
    assert count(page) == 10
    assert page.locator(".side h3").all_inner_texts() == ["s0 Empty"] * 10
    assert page.locator("#filters [name=language] :checked").text_content() == "Irish, Welsh"
    assert matching(page, fault="truncated") == 0


def test_a_phone_shows_each_result_with_its_interval_and_next_below_the_cards(opened):
    page = opened(panel_run, viewport=PHONE)
    shown = page.locator(":is(#answer, #leaderboard, #rates) :is(td, tbody th):visible")
    ends = shown.evaluate_all("(all) => all.map((cell) => cell.getBoundingClientRect().right)")
    assert max(ends) <= PHONE["width"]
    for name in ("Interval", "Result"):
        expect(page.locator(f"#rates [data-label={name}]").first).to_be_visible()
    page.locator("#below").get_by_role("button", name="Next").click()
    expect(page.locator("#count")).to_have_text("11–20 of 20")
    expect(page.locator(".item header").first).to_be_in_viewport()


def test_a_link_and_the_back_button_restore_the_view(opened):
    page = opened(sweep_run)
    page.select_option("#leaderboard [name=language]", "irish")
    view = {"language": "polish", "model": "good", "against": "anchor", "verdict": "l"}
    assert 0 < matching(page, **view) < 4
    shown = headers(page)
    page.click("nav >> text=Leaderboard")
    page.click("nav >> text=Items")

    sent = opened(sweep_run, "#" + page.url.partition("#")[2])
    assert (chosen(sent), headers(sent)) == (view, shown)
    expect(sent.locator("#filters")).to_be_in_viewport()
    assert sent.locator("#leaderboard .panel:visible .caption").text_content() == "Irish · panel"

    sent.select_option("#filters [name=verdict]", "")
    assert count(sent) == 4
    sent.go_back()
    assert (count(sent), chosen(sent), headers(sent)) == (len(shown), view, shown)
    sent.go_forward()
    assert count(sent) == 4
    sent.goto("about:blank")
    sent.go_back()
    assert (count(sent), chosen(sent).get("verdict")) == (4, None)


def test_the_page_number_is_in_the_address_and_a_stale_link_matches_nothing(opened):
    page = opened(panel_run)
    page.press("#next", "Enter")
    expect(page.locator("#count")).to_have_text("11–20 of 20")
    page.reload()
    expect(page.locator("#count")).to_have_text("11–20 of 20")
    page.goto(page.url.partition("#")[0] + "#items?task=%3Cb%3Egone&page=x&rates.language=gone")
    expect(page.locator("#count")).to_have_text("No item matches.")
    expect(page.locator("#filters [name=task]")).to_be_visible()
    expect(page.locator("#rates .nothing")).to_be_visible()


def test_a_metric_is_no_judge_that_disagrees_and_the_panel_has_a_verdict(opened):
    page = opened(panel_run)
    assert matching(page, disagreement="judges") == 3
    assert matching(page, disagreement="metric") == 16
    page.click("text=Read them.")
    assert (count(page), chosen(page)) == (3, {"disagreement": "opposed"})
    found = [matching(page, judge="panel", verdict=code) for code in ("w", "l", "to", "m")]
    assert found == [9, 4, 6, 1]
    assert matching(page, judge="a", verdict="w") == 12
    assert matching(page, judge="a", verdict="w", model="theirs") == 4
    assert matching(page, tier="MULTI_JUDGE_DIVERGED_UNRESOLVED") == 3
    assert matching(page, disagreement="orders") == 2


def test_peoples_votes_stand_beside_the_judges(opened):
    page = opened(panel_run)
    assert matching(page, disagreement="people") == 2
    page.select_option("#languages [name=provider]", "(people)")
    page.locator("#languages .panel:visible tr", has_text="German").locator("a").click()
    assert count(page) == 3
    page.locator(".item summary", has_text="(people): theirs wins").first.click()
    expect(page.get_by_text("Ana: theirs wins").first).to_be_visible()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_heat_map_keeps_its_headers_and_a_cell_opens_its_items(opened, viewport):
    page = opened(sweep_run, "#languages?languages.provider=second", viewport)
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    heat = page.locator("#languages .panel:visible")
    assert heat.locator("td.cell").count() == 27 * 5
    row, column = heat.locator("tbody th").last, heat.locator("thead th").last
    cell = heat.locator("td a").last
    cell.evaluate("(cell) => cell.scrollIntoView({ block: 'center', inline: 'end' })")
    on_top = """async (header) => {
        await new Promise(requestAnimationFrame);
        const { x, y, width, height } = header.getBoundingClientRect();
        return header.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }"""
    assert (row.evaluate(on_top), column.evaluate(on_top)) == (True, True)

    cell.click()
    view = {"language": row.inner_text().lower(), "model": column.locator("strong").inner_text()}
    view |= {"task": "translation", "against": "anchor", "judge": "second"}
    assert (count(page), chosen(page)) == (4, view)
    expect(page.locator("#filters")).to_be_in_viewport()
    page.go_back()
    expect(cell).to_be_in_viewport()


def test_many_pairs_in_one_language_make_a_grid_and_scroll_in_their_place(opened):
    page = opened(round_robin_run)
    heat = page.locator(".heat")
    assert (heat.locator("tbody tr").count(), heat.locator("td.cell").count()) == (9, 45)
    cell = heat.locator("tbody tr", has_text="m2").locator("a").nth(2)
    assert (heat.locator("thead strong").nth(2).inner_text(), cell.inner_text()) == ("m7", "? 100%")
    cell.click()
    assert (count(page), chosen(page)["model"], chosen(page)["against"]) == (2, "m7", "m2")

    boxes = [page.get_by_role("region", name=n, exact=True) for n in ("Win rates", "Intervals")]
    assert all(box.bounding_box()["height"] < DESKTOP["height"] for box in boxes)
    page.emulate_media(media="print")
    assert all(box.evaluate("(box) => box.scrollHeight === box.clientHeight") for box in boxes)


def test_corpus_metrics_are_shown_for_each_direction(opened, address_of):
    page = opened(spans_run, "#metrics?metrics.language=arabic")
    with urlopen(address_of(spans_run).replace("report.html", "report.json")) as file:
        rows = [row for row in json.load(file)["metrics"] if row["language"] == "arabic"]
    panel = page.locator("#metrics .panel:visible")
    shown = [line.lower().split()[:3] for line in panel.locator("tbody tr").all_inner_texts()]
    assert len(shown) == 4
    assert sorted(shown) == sorted([r["metric"], r["model"], f"{r['score']:.2f}"] for r in rows)
    assert all(row["signature"] in panel.text_content() for row in rows)


def test_many_languages_are_printed_in_the_heat_map_on_a_few_pages(opened):
    page = opened(sweep_run, "#rates?rates.language=irish&leaderboard.provider=second")
    page.emulate_media(media="print")
    languages = {"All languages", *(language.name.title() for language in EUROPEAN)}
    assert set(page.locator(".heat:visible tbody th").all_inner_texts()) == languages
    assert page.locator("#rates h3.caption:visible").all_inner_texts() == ["Irish"]
    assert page.inner_text("#leaderboard h3.caption:visible") == "All languages · second"
    expect(page.locator("#rates .abridged")).to_be_visible()
    assert 0 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 10


def test_each_of_a_few_short_languages_is_printed(opened):
    page = opened(panel_run, viewport=PAPER)
    page.emulate_media(media="print")
    assert page.locator("#rates h3.caption:visible").count() == 3
    expect(page.locator("#rates .abridged")).to_be_hidden()


def test_nineteen_pairs_are_printed_with_every_column_on_a_few_pages(opened):
    page = opened(wide_run, viewport=PAPER)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#rates .pair:visible").count() == 19
    expect(page.locator("#rates .abridged")).to_be_visible()
    assert len(set(page.locator(".heat:visible thead strong").all_inner_texts())) == 19
    assert page.locator(".heat:visible td.cell").count() == 3 * 19
    assert page.evaluate("document.documentElement.scrollWidth") == PAPER["width"]
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".heat:visible").count() == 1
    assert 0 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8


def test_errors_are_marked_where_they_are(opened):
    page = opened(spans_run, "#items?search=купив")
    marks = page.locator(".side .typed mark").evaluate_all(
        "(all) => all.map((mark) => [mark.textContent, mark.className])"
    )
    assert marks == [["старий ", "error major"], ["стіл", "error critical"]]
    listed = page.locator(".errors li").all_inner_texts()
    assert listed[2:] == [
        "minor accuracy/omission: something is left out",
        "minor other: misquoted, which is not in the output",
    ]
    assert matching(page, "день") == 1
    assert page.locator(".side .typed mark").all_inner_texts() == ["ДЕНЬ"]
    expect(page.locator(".rating", has_text="Ana (person)")).to_contain_text("fluency/spelling")


def test_the_error_profile_slices_and_documents_lead_to_their_items(opened):
    page = opened(spans_run, "#errors?errors.language=czech-ukrainian")
    figure = page.locator(".profile:visible tr", has_text="fluency/grammar").locator("a")
    assert figure.inner_text() == "25.0"
    figure.click()
    assert count(page) == 1
    assert headers(page) == ["Item seg-0 · document news.1translation · Czech to Ukrainian"]
    page.click(".item header a")
    assert count(page) == 2
    second = page.locator(".item", has_text="seg-1")
    assert "Věta číslo 0." in second.locator(".context").inner_text()

    page.locator("#slices tr:visible", has_text="onerror").locator("a").click()
    assert (count(page), chosen(page)["slice"]) == (4, f"domain: {HOSTILE[1]}")
    assert "English to Arabic" in page.inner_text("#languages")


def test_right_to_left_text_runs_from_the_right_even_after_a_latin_word(opened):
    page = opened(spans_run, "#items?search=iphone")
    output = page.locator(".side .typed", has_text=ARABIC)
    edges = """(box) => {
        const word = new Range();
        word.setStart(box.firstChild, 0);
        word.setEnd(box.firstChild, "iPhone".length);
        return [word, box].map((part) => Math.round(part.getBoundingClientRect().right));
    }"""
    first_word, box = output.evaluate(edges)
    assert first_word == box
    assert output.get_attribute("lang") == "ar"
    expect(page.locator(".typed", has_text="Věta")).to_have_css("direction", "ltr")


def test_a_dialogue_shows_its_markdown_and_code_turn_by_turn(opened):
    page = opened(dialogue_run, viewport=PHONE)
    side = page.locator(".side", has_text="Steps")
    assert side.locator(".speaker").all_inner_texts()[2:] == ["User, turn 2", "Assistant, turn 2"]
    assert side.locator("li strong, td").all_inner_texts() == ["Mix", "hot", "20"]
    assert side.locator("pre").last.inner_text() == CODE
    assert MARKDOWN.rpartition("\n")[2] in side.inner_text()
    assert page.locator(".item :is(img, a, script, b)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert MARKDOWN not in side.inner_text()
    side.get_by_role("button", name="Raw text").click()
    assert MARKDOWN in side.inner_text()


def test_markup_in_names_texts_spans_metadata_and_slices_appears_as_typed(opened):
    page = opened(hostile_run)
    assert page.locator("main img, main b").count() == 0
    assert HOSTILE[0] in page.inner_text("h1 + p")
    for place in (".side > .text", ".item > .text", ".item > details > .text"):
        assert set(HOSTILE) <= set(page.locator(f"{place} > .typed").all_text_contents()), place
    assert set(HOSTILE) <= set(page.locator("#answer details li").all_text_contents())

    page = opened(spans_run)
    assert page.locator("main :is(img, b, script)").count() == 0
    for place, text in {
        ".typed mark": HOSTILE[1],
        ".profile th": HOSTILE[0],
        ".item header a": HOSTILE[0],
        ".metadata dt": HOSTILE[0],
        ".metadata dd": HOSTILE[2],
        "#slices td": f"domain: {HOSTILE[1]}",
    }.items():
        assert text in page.locator(place).all_text_contents(), place


@pytest.mark.parametrize(
    ("run", "view", "parts"),
    [
        (panel_run, "language=french&disagreement=judges", "html"),
        # The checker is slow, so the others add only what the first lacks.
        (spans_run, "search=news.1&language=czech-ukrainian", "#slices, #scores, #errors, #items"),
        (dialogue_run, "", "#cards"),
    ],
    ids=["panel", "spans", "dialogue"],
)
def test_an_accessibility_checker_finds_no_serious_fault(opened, run, view, parts):
    page = opened(run, f"#items?{view}")
    assert count(page)
    page.locator("details").evaluate_all("(all) => all.forEach((part) => { part.open = true; })")
    assert accessibility_faults(page, parts) == []


@pytest.mark.parametrize("judges", [{}, {"judge": fair}], ids=["checked", "scored"])
def test_without_pairs_each_output_is_a_card(opened, judges):
    page = opened(lambda folder: scripted_run(folder, "wlm", judges, stages=("pointwise",)))
    assert page.locator(".item .side").count() == 6


def test_firefox_follows_a_link_searches_and_goes_back(address_of):
    def browse(address):
        with firefox() as browser, browser.new_page() as page:
            page.goto(f"{address}#items?language=arabic")
            found = [count(page)]
            page.fill("#search", "iphone")
            page.keyboard.press("Enter")
            found += [count(page), page.inner_text(".typed mark"), hits(page)]
            page.evaluate("history.back()")
            expect(page.locator("#search")).to_have_value("")
            return [*found, count(page)]

    assert beside_browser(browse, address_of(spans_run)) == [4, 1, "الهاتف", ["iPhone"] * 2, 4]
