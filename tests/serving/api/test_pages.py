import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.invented_posts import text_about

from tagdrift.serving.answering import Answerer
from tagdrift.serving.suggestions import Suggestion


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


def test_a_typed_post_gets_hashtags_once_the_token_is_given(page, served_root, start_api):
    url, fetched = str(start_api(served_root, token="secret").base_url), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(url)
    expect(page.get_by_text("needs its token")).to_be_visible()
    page.get_by_label("Type a post").fill(text_about(4))
    page.get_by_label("Token").fill("secret")
    expect(page.get_by_role("row").first).to_contain_text("#Topic4")
    expect(page.locator("footer")).to_contain_text("2021-W01 to 2021-W02. Later weeks are missing.")

    page.get_by_role("link", name="API reference").click()
    expect(page.get_by_role("heading", name="POST /suggest")).to_be_visible()
    expect(page.get_by_text("at most 25,000 characters")).to_be_visible()
    expect(page.get_by_role("row", name="When the posts will appear")).to_contain_text(
        "string or list of [string or null] or null"
    )
    assert all(address.startswith(url) and "secret" not in address for address in fetched)


def test_a_hashtag_stays_text(page, api, monkeypatch):
    monkeypatch.setattr(Answerer, "answer", lambda *_: [[Suggestion("<b>bold</b>", 0.5)]])
    page.goto(str(api.base_url))
    page.get_by_label("Type a post").fill("ba")
    expect(page.get_by_role("row")).to_contain_text("#<b>bold</b>")
    expect(page.get_by_label("Token")).to_be_hidden()
