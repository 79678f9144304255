"""Chromium, and the ways through Prefect's and MLflow's pages."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from support.running import PATIENCE

# The browser can reach nothing but this machine, which also goes by another site's name.
ONLY_HERE = "--host-resolver-rules=MAP other.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=[ONLY_HERE])
        yield browser
        browser.close()


def new_profile(browser, uis):
    """A page that has signed in to Prefect, and will answer MLflow's prompt."""
    user, password = uis.auth
    context = browser.new_context(
        viewport={"width": 1280, "height": 800},
        http_credentials={"username": user, "password": password, "origin": uis.mlflow},
        reduced_motion="reduce",
    )
    context.set_default_timeout(PATIENCE * 1000 / 2)
    expect.set_options(timeout=PATIENCE * 1000 / 2)
    page = context.new_page()
    page.goto(uis.prefect)
    page.locator("input[type=password]").fill(f"{user}:{password}")
    page.get_by_role("button", name="Login").click()
    expect(page.get_by_role("link", name="Deployments")).to_be_visible()
    return page


def follow(page, name, exact=False):
    """Clicks a link. One that opens a tab returns it, for a `with` block to close."""
    link = page.get_by_role("link", name=name, exact=exact)
    if link.get_attribute("target") != "_blank":
        return link.click()
    with page.expect_popup() as opened:
        link.click()
    return opened.value


def submit(page, uis, deployment, **fields):
    """Types into the deployment's form, in which no field has tabs for its types."""
    page.goto(f"{uis.prefect}/deployments/deployment/{uis.deployment(deployment)['id']}/run")
    for name, text in fields.items():
        page.get_by_role("textbox", name=name).fill(text)
    assert not {"str", "list", "None"} & set(page.get_by_role("tab").all_inner_texts())
    with page.expect_response("**/create_flow_run"):
        page.get_by_role("button", name="Submit").click()


def drawn_curves(page, count, points):
    """The first chart, once it has so many curves of so many points: their values, by date."""
    traces = """([count, points]) => {
        const traces = document.querySelector('.js-plotly-plot')?.data ?? [];
        const names = new Set(traces.map(trace => trace.name));
        return names.size === count && traces.every(({x}) => x.length === points) && traces;
    }"""
    dated = """traces => traces.map(({name, x, y}) =>
        [name, x.map(time => new Date(time).toISOString().slice(0, 10)), y])"""
    drawn = page.wait_for_function(traces, arg=[count, points]).evaluate(dated)
    expect(page.locator(".js-plotly-plot").first).to_be_in_viewport()
    return {name: dict(zip(dates, values, strict=True)) for name, dates, values in drawn}


def overflowing(page):
    """The table cells whose text leaves them, or that leave the artifact's own column."""
    return page.evaluate("""() => [...document.querySelectorAll('th, td')].filter(cell => {
        const column = cell.closest('[role=tabpanel]').getBoundingClientRect();
        const isOutside = cell.getBoundingClientRect().right > column.right + 1;
        return isOutside || cell.scrollWidth > cell.clientWidth;
    }).map(cell => cell.innerText)""")
