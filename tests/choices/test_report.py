import shutil

import pytest
from playwright.sync_api import sync_playwright

import anyorder as ao
from tests.support.data import Planted, row

MARKUP = (
    '<script>window.ran = 1</script><img src="planted.png" onerror="window.ran = 1">{{ 7 * 7 }}[red]\x1b[31m'
)


@pytest.fixture(scope="module")
def result():
    reader = Planted(slope=1.5, tangle=1)
    reader.__name__ = "model " + MARKUP
    batch = [
        row([MARKUP, "b" * 300, "c", "d"], k % 4, name=f"{k}{MARKUP}", state=MARKUP, question=MARKUP)
        for k in range(20)
    ]
    return ao.evaluate(batch, reader)


def test_users_text_is_escaped_in_html_and_in_the_terminal(result):
    assert "<script" not in result.to_html()
    assert "<img" not in result.to_html()
    assert "[red]\\x1b[31m" in str(result)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_in_a_browser(result, tmp_path, width):
    browser_path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if browser_path is None:
        pytest.skip("needs Chromium on the PATH")
    result.save(tmp_path)
    address, requests, messages = (tmp_path / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page(
            viewport={"width": width, "height": 800}
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(address)
        assert (requests, messages, page.evaluate("window.ran")) == ([address], [], None)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        captions = " ".join(page.locator("figure:has(svg) figcaption").all_inner_texts())
        for plot in (
            "Flip rates",
            "prior over places",
            "Reliability of ijev",
            "against cost",
            "against coverage",
        ):
            assert plot in captions
        assert MARKUP in page.locator("article").first.text_content()
        first, second, *_ = (
            each.bounding_box() for each in page.locator("article >> nth=0 >> .listing").all()
        )
        assert (first["y"] == second["y"]) == (width > 600)
