"""The HTML dump in headless Chromium, which `.ci/run` installs."""

import shutil

import pytest

import tiny
from harness import command
from test_dump import dumped, renamed

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))

    def opened(model):
        assert command("dump", model, "--format", "html", "-o", tmp_path / "page.html").exit_code == 0
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    page.close()
    assert not problems


def test_folding_search_and_details(write, show):
    page = show(write(tiny.Model("qwen3next", layers=8)))
    assert page.locator(".heading").all_text_contents() == [
        f"▾ {x}" for x in ("input", "layer 0", "layer 1", "layer 7", "head")
    ]
    assert "layer 2 to layer 6" in page.locator(".folded").text_content()
    page.fill("#search", "blk.4.delta_net")
    assert page.locator(".folded.match").count() == 1
    page.press("#search", "Enter")
    assert "GATED_DELTA_NET" in page.locator(".node.selected").text_content()
    assert page.locator(".node.selected").bounding_box()["y"] < page.viewport_size["height"]
    details = page.locator("#panel").inner_text()
    assert "strides" in details and "n_tokens" in details and "Loop" in details
    colours = {
        page.locator(".node", has_text=text).first.locator("rect").get_attribute("fill")
        for text in ("input_ids", "recurrent", "MUL_MAT")
    }
    assert len(colours) == 3


def test_thousands_of_nodes_all_unfold(write, show):
    page = show(write(tiny.Model("qwen3", layers=70, width=32, ff=32)))
    assert page.locator(".node").count() < 200
    page.click("#unfold")
    assert page.locator(".node").count() > 3000


def test_names_are_text_whatever_they_hold(write, show):
    name = '</script><img src=x onerror="document.title=1">/*DATA*/'
    page = show(renamed(dumped(write(tiny.Model("llama", layers=1))), name))
    page.fill("#search", "rope")
    page.press("#search", "Enter")
    assert name in page.locator("#panel h2").first.text_content()
    assert page.locator("img").count() == 0
