"""The composer and the reference, in a browser."""

import json
import os
import re
import shutil
import subprocess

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


def test_a_post_is_written_by_keyboard_and_is_still_there_on_back(page, served_root, start_api):
    url, sent = str(start_api(served_root, token="secret").base_url), []
    page.on("request", lambda request: sent.append(request))
    page.goto(url)
    post, options = page.get_by_label("Post", exact=True), page.get_by_role("option")
    expect(page.get_by_role("status")).to_have_text("This server needs its token.")
    page.get_by_label("Token").fill("secret")
    page.get_by_label("Author").fill("writer1")
    post.fill(text_about(4))
    expect(options.first).to_contain_text("#Topic4")
    expect(options.first).to_contain_text("recent authors")
    expect(page.locator("footer")).to_contain_text("2021-W01 to 2021-W02. Later weeks are missing.")

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(post).to_have_value(f"{text_about(4)} #Topic4 ")
    page.keyboard.type("#EX")
    expect(page.get_by_role("status")).to_have_text("Completing #EX")
    second = options.nth(1).locator("bdi").inner_text()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(post).to_have_value(written := f"{text_about(4)} #Topic4 {second} ")
    assert second.startswith("#extra")
    completion = {
        "texts": [f"{text_about(4)} #Topic4 "],
        "authors": ["writer1"],
        "prefixes": ["EX"],
    }
    assert completion in [request.post_data_json for request in sent]

    page.get_by_role("link", name="API reference").click()
    expect(page.get_by_role("heading", name="POST /suggest")).to_be_visible()
    page.go_back()
    expect(post).to_have_value(written)
    expect(page.get_by_label("Author")).to_have_value("writer1")
    expect(page.get_by_label("Token")).to_have_value("secret")
    assert all(request.url.startswith(url) and "secret" not in request.url for request in sent)


def test_a_tap_completes_in_the_middle_of_a_post_on_a_phone(browser, api):
    screen = {"width": 360, "height": 400}  # what its keyboard leaves
    with browser.new_page(viewport=screen, is_mobile=True, has_touch=True) as page:
        page.goto(str(api.base_url))
        post = page.get_by_label("Post", exact=True)
        post.fill(f"#tozzz, {text_about(2)}")
        post.evaluate("post => post.setSelectionRange(3, 3)")
        expect(page.get_by_role("status")).to_have_text("Completing #to")
        expect(first := page.get_by_role("option").first).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        first.tap()
        expect(post).to_have_value(f"#Topic2, {text_about(2)}")
        expect(post).to_be_focused()
        page.keyboard.press("Control+z")
        expect(post).to_have_value(f"#tozzz, {text_about(2)}")


def test_enter_takes_no_completion_that_is_late_or_closed(page, api):
    page.goto(str(api.base_url))
    post, status, held = page.get_by_label("Post", exact=True), page.get_by_role("status"), []
    post.fill("#top")
    expect(status).to_have_text("Completing #top")
    page.keyboard.press("Escape")
    page.keyboard.type("\n#t")
    expect(status).to_have_text("Completing #t")
    page.route("**/suggest", lambda route: held.append(route))
    page.keyboard.type("ea")
    expect(page.locator("#answer")).to_have_attribute("aria-busy", "true")
    page.keyboard.press("Enter")
    expect(post).to_have_value("#top\n#tea\n")


def test_it_says_when_nothing_fits_and_a_guess_stays_text(page, api, monkeypatch):
    guess = Suggestion("<b>bold</b>", 0.5, reason="<i>why</i>")
    monkeypatch.setattr(
        Answerer,
        "answer",
        lambda _, asked, *more: [[guess] * (one.min_score == 0) for one in asked],
    )
    page.goto(str(api.base_url))
    page.get_by_label("Post", exact=True).fill("ba")
    expect(page.get_by_role("status")).to_have_text("Nothing fits this post.")
    page.get_by_role("button", name="Guess anyway").click()
    expect(page.get_by_role("option")).to_contain_text("#<b>bold</b>50%<i>why</i>")
    expect(page.get_by_label("Token")).to_be_hidden()


@pytest.mark.parametrize(
    ("rule", "shown", "added"), [("weibo", "#Topic4#", " #Topic4# "), ("labels", "Topic4", "")]
)
def test_a_hashtag_is_written_by_the_workspace_s_rule(
    page, served_root, start_api, tagdrift_command, monkeypatch, rule, shown, added
):
    monkeypatch.setattr("tagdrift.serving.loaded_window.hashtag_rule", lambda files: rule)
    page.goto(str(start_api(served_root).base_url))
    (post := page.get_by_label("Post", exact=True)).fill(text_about(4))
    page.get_by_text(shown, exact=True).click()
    expect(post).to_have_value(text_about(4) + added)
    assert tagdrift_command("-w", served_root, "suggest", text_about(4)).out.split()[1] == shown


def test_each_failure_gets_its_true_cause(page, served_root, start_api):
    page.goto(str(start_api(served_root, token="secret").base_url))
    token, status = page.get_by_label("Token"), page.get_by_role("status")
    token.fill("secret\u200b")
    expect(status).to_contain_text("Character 7 of the token is U+200B")
    token.fill("secrets")
    expect(status).to_have_text("That token is wrong.")

    page.route("**/suggest", lambda route: route.abort())
    token.fill(" secret ")
    expect(status).to_contain_text("cannot be reached")
    page.route("**/suggest", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.get_by_label("Post", exact=True).fill(text_about(4))
    expect(status).to_contain_text("A proxy in front of tagdrift answered 502")
    page.unroute("**/suggest")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("option").first).to_contain_text("#Topic4")


def test_the_reference_shows_every_route_and_a_request_that_works(page, changing, start_api):
    client = start_api(changing.root, token="secret")
    page.goto(f"{client.base_url}/docs")
    limits = "list (at most 1,000 items) of string (at most 25,000 characters) · required"
    expect(page.get_by_role("row", name="texts The posts")).to_contain_text(limits)
    expect(page.get_by_role("row", name="reason Why")).to_contain_text(
        "results[].suggestions[].reason"
    )
    assert not re.search("object Object|undefined", page.inner_text("body"))

    environment = os.environ | {"TOKEN": "secret", "no_proxy": "*"}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            section = page.get_by_role("region", name=f"{method.upper()} {path}", exact=True)
            command = f"{section.locator('figure pre').inner_text()} --silent --fail-with-body"
            answer = subprocess.check_output(command, shell=True, env=environment, text=True)
            if path == "/erasures":
                environment["ID"] = json.loads(answer)["id"]


def test_every_field_is_described(api):
    schemas = api.get("/openapi.json").json()["components"]["schemas"]
    assert not [
        f"{name}.{field}"
        for name, schema in schemas.items()
        for field, about in schema.get("properties", {}).items()
        if "description" not in about and "ValidationError" not in name  # which is never sent
    ]
