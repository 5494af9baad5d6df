import pytest

from tests.support.browser import MARKUP
from tests.support.judges import answers, planted, run


@pytest.mark.slow
@pytest.mark.parametrize("width", [375, 1200])
def test_the_page_is_legible_and_keeps_users_text_as_text(browse, tmp_path, width):
    def reply(question, first, second, call):
        return "" if question == "Question 0" else MARKUP + planted(lean=1)(question, first, second, call)

    report = run(answers({"plain": 0, "better": 1, MARKUP: 0.5}, 8), reply)
    report.save(tmp_path)
    page = browse(tmp_path / "report.html", width)
    assert report.verdict in page.locator(".verdict").inner_text()
    assert {"Split pairs", "Failed pairs"} <= set(page.locator("h2").all_inner_texts())
    one, other = (page.locator(".listing").nth(k).bounding_box() for k in (0, 1))
    assert (one["y"] == other["y"]) == (width > 1000)
