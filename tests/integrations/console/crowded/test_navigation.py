import pytest
from playwright.sync_api import expect

from tests.integrations.console.conftest import press
from tests.integrations.console.crowded.conftest import row

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True}


def test_back_returns_to_the_same_place_and_closes_the_dialog(visit):
    page = visit("#/targets", **PHONE)
    last = page.locator(".row").nth(20)
    last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    assert place > 500
    last.tap()
    press(page, "Hold")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(last).to_be_in_viewport()
    assert page.evaluate("scrollY") == place
    page.reload()
    expect(last).to_be_in_viewport()


@pytest.mark.parametrize("act", ["Hold", "Silence", "Reset"])
def test_two_taps_open_one_dialog(visit, act):
    page = visit("#/targets/service-1", **PHONE)
    button = page.get_by_role("button", name=act, exact=True)
    button.evaluate("button => { button.click(); button.click(); }")
    press(page.get_by_role("dialog"), "Cancel")
    expect(page.locator("dialog")).to_have_count(0)


def test_a_bad_filter_is_explained_in_words(stack, visit):
    page = visit()
    for path, said in {
        "incidents?status=broken": "'broken' is not one of OPEN, NEW",
        "incidents?after=01ABC": "check that all of it was copied",
        "incidents?component=a%09b": "must not hold a control character",
        "targets?state=ill": "'ill' is not one of trouble, halted",
    }.items():
        page.goto(f"{stack.url}/#/{path}")
        expect(page.locator(".notice")).to_contain_text(said)
        expect(page.locator("main")).not_to_contain_text("^")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(".row")).to_have_count(25)


def test_search_forgives_spaces_takes_phrases_and_finds_what_was_healed(stack, visit):
    page = visit("#/incidents?component=shop%20")
    expect(page.locator(".row")).to_have_count(1)
    page.get_by_label("Component").fill("")
    page.get_by_label("Target").fill("service-5 ")
    expect(page.locator(".row")).to_contain_text(["service-5"])
    for words, count in {
        "\"'customer' KeyError\"": 0,
        "\"KeyError: 'customer'\" ": 1,
        "“customer keyerror”": 0,
        "“keyerror: 'cust": 1,
    }.items():
        page.get_by_label("Search").fill(words)
        expect(page.locator(".row")).to_have_count(count)
    page.goto(f"{stack.url}/#/incidents")
    for status, count in {"Healed": 10, "Unverified": 4}.items():
        page.get_by_label("Status").select_option(label=status)
        expect(page.locator(".row .badge")).to_have_text([status] * count)


# Lists the words that a line break has split. Longer ones than these may have to be.
SPLIT_WORDS = """selector => [...document.querySelectorAll(selector)].flatMap((cell) => {
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), split = [];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\b\\w{2,12}\\b/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((part) => part.top)).size > 1) {
        split.push(word[0]);
      }
    }
  }
  return split;
})"""


@pytest.mark.parametrize("font", [16, 32])
def test_every_page_fits_a_small_phone_and_breaks_no_word(stack, visit, font):
    def set_font(page):
        sizes = {"fontSizes": {"standard": font}}
        page.context.new_cdp_session(page).send("Page.setFontSizes", sizes)

    page = visit(before=set_font, **PHONE)
    assert page.locator("h1").evaluate("h => parseInt(getComputedStyle(h).fontSize)") > font
    for path, heading in {
        **{"incidents": "Incidents", "targets": "Targets", "targets/database": "database"},
        **{"hosts": "Hosts", "silences": "Silences", "system": "itself", "audit": "operators"},
        "trends?period=7d": "Trends",
    }.items():
        page.goto(f"{stack.url}/#/{path}")
        expect(page.locator("h1")).to_contain_text(heading)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
        assert page.evaluate(SPLIT_WORDS, "header, main") == [], path
        for link in page.get_by_role("navigation", name="Pages").get_by_role("link").all():
            expect(link).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("cell").first).to_be_visible()


def test_text_from_right_to_left_keeps_its_beginning(visit):
    page = visit("#/incidents?target=mailer-1&q=فشل", **PHONE)
    line = row(page, "mailer-1").locator(".line")
    first, box = line.evaluate("""(line) => {
      const range = new Range();
      range.setStart(line.firstChild, 0);
      range.setEnd(line.firstChild, 3);
      return [range, line].map((each) => each.getBoundingClientRect().toJSON());
    }""")
    assert line.evaluate("line => line.scrollWidth > line.clientWidth")
    assert box["left"] <= first["left"] and first["right"] <= box["right"] + 1
