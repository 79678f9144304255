"""What an operator does, in Chromium. SCREENSHOTS=docs/images makes the docs' pictures again."""

import os
import re
import shutil
import threading
from base64 import b64encode
from datetime import UTC, datetime
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support.isolation import CLEAN_ENVIRONMENT
from support.running import PATIENCE, eventually, is_gone, running_up

from tagdrift.flows.deployments import DEPLOYED
from tagdrift.operations.demo import sample_csv
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

# The browser can reach nothing but this machine, which also goes by another site's name.
ONLY_HERE = "--host-resolver-rules=MAP other.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("browser") / "workspace"


@pytest.fixture(scope="module")
def up(root, model):
    environment = CLEAN_ENVIRONMENT | {
        "HF_HUB_OFFLINE": "1",
        "TAGDRIFT_ENCODER__MODEL": str(model),
        "TAGDRIFT_UP__SCHEDULE": "* * * * *",
        "TAGDRIFT_COMPLIANCE__SCHEDULE": "0 0 29 2 *",
    }
    with running_up(root, environment) as up:
        yield up
        family = up.descendants()
        up.process.terminate()
        assert up.process.wait(PATIENCE) == 0
        eventually(lambda: all(map(is_gone, family)))
        assert "Traceback" not in up.output.read_text()


@pytest.fixture
def page(up):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[ONLY_HERE]
        )
        user, password = up.uis.auth
        context = browser.new_context(
            viewport={"width": 1200, "height": 720},
            http_credentials={"username": user, "password": password, "origin": up.uis.mlflow},
        )
        context.set_default_timeout(PATIENCE * 1000 / 3)
        expect.set_options(timeout=PATIENCE * 1000 / 3)
        # Or MLflow opens a side panel on the first visit.
        context.add_init_script(
            "localStorage['mlflow.assistant.fab.autoOpenedOnFirstLoad_v1']=true"
        )
        page = context.new_page()
        page.goto(up.uis.prefect)
        page.locator("input[type=password]").fill(f"{user}:{password}")
        page.get_by_role("button", name="Login").click()
        expect(page.get_by_role("link", name="Deployments")).to_be_visible()
        yield page
        browser.close()


def photograph(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        path = Path(folder) / f"{name}.png"
        page.mouse.move(0, 0)
        page.wait_for_timeout(3000)
        page.screenshot(path=path)
        small = Image.open(path).convert("RGB").quantize(128, dither=Image.Dither.NONE)
        small.save(path, optimize=True)


def follow(page, name):
    """Clicks a link, which may open a tab, and returns the page that it leads to."""
    link = page.get_by_role("link", name=name)
    if link.get_attribute("target") != "_blank":
        link.click()
        return page
    with page.expect_popup() as opened:
        link.click()
    return opened.value


def drawn_curve(page, curves):
    """The points of `knn` in the chart of recall@5."""
    page.goto(curves)
    page.reload()
    page.get_by_placeholder("Search metric charts").fill("^recall_at_5$")
    expect(page.locator("[data-component-id=fullscreen_button_chartcard]")).to_have_count(1)
    expect(page.get_by_role("link", name="knn", exact=True)).to_have_count(1)
    page.locator("[data-component-id=fullscreen_button_chartcard]").click()
    trace = """() => document.querySelector('[role=dialog] .js-plotly-plot')
        ?.data?.find(trace => trace.name === 'knn' && trace.x.length > 1)"""
    drawn = page.wait_for_function(trace).evaluate("trace => [trace.x, trace.y]")
    return list(zip(*drawn, strict=True))


def knn_recalls(root):
    state = WorkspaceState(Workspace.open(root))
    scored = [scores_of(state, week).get("knn") for week in state.weeks]
    return [score.metrics["recall_at_5"] for score in scored if score]


def test_from_an_empty_workspace_to_a_retriggered_week(up, root, page, model, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_ENCODER__MODEL", str(model))
    uis, last = up.uis, Week.of(datetime.now(UTC)).shifted(-1)
    assert not Workspace.open(root).weeks()
    page.goto(f"{uis.prefect}/deployments")
    expect(page.get_by_text("Ready")).to_have_count(len(DEPLOYED))
    photograph(page, "prefect-deployments")

    # A file lands in the inbox, less the posts of one week that come late.
    week = last.shifted(-1)
    header, *rows = sample_csv(last).splitlines(keepends=True)
    of_week = [row for row in rows if Week.of(datetime.fromisoformat(row.split(",")[1])) == week]
    late = set(of_week[::2])
    (root / "posts.csv").write_text(header + "".join(row for row in rows if row not in late))
    (root / "posts.csv").rename(root / "inbox/posts.csv")

    # The schedule builds it, and the operator pauses the schedule.
    (built,) = eventually(lambda: uis.flow_runs(name={"any_": [last.shifted(-7)]}))[-1:]
    weekly = uis.deployment("weekly")
    pause = f"{uis.prefect}/api/deployments/{weekly['id']}/pause_deployment"
    httpx.post(pause, auth=uis.auth).raise_for_status()
    parent = uis.ask_prefect(f"/task_runs/{built['parent_task_run_id']}")["flow_run_id"]
    scheduled = uis.ended({"id": parent})
    assert (scheduled["name"], scheduled["deployment_id"]) == (f"weekly {last}", weekly["id"])
    page.goto(f"{uis.prefect}/runs/flow-run/{parent}?tab=Logs")
    expect(page.get_by_text("Completed", exact=True).first).to_be_visible()
    expect(page.get_by_text(f"] {last.shifted(-7)}: ")).to_be_attached()
    photograph(page, "prefect-weekly-run")
    eventually(lambda: not uis.flow_runs(state={"type": {"any_": ["PENDING", "RUNNING"]}}))
    experiment = uis.mlflow_runs("tagdrift-curves")[0]["experiment_id"]
    curves = f"{uis.mlflow}/#/experiments/{experiment}/runs"
    curves += "?compareRunsMode=CHART&workflowType=machine_learning"
    before = drawn_curve(page, curves)
    assert [value for _, value in before] == pytest.approx(knn_recalls(root))

    # The late posts come, and the week is retriggered from the form.
    (root / "inbox/late.csv").write_text(header + "".join(sorted(late)))
    page.goto(f"{uis.prefect}/deployments/deployment/{uis.deployment('backfill')['id']}")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Custom run").click()
    page.get_by_role("textbox", name="weeks").fill("last week")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("does not match").first).to_be_visible()
    page.reload()
    page.get_by_role("textbox", name="weeks").fill(week)
    photograph(page, "prefect-backfill-form")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("scheduled to start now")).to_be_visible()
    (backfill,) = eventually(lambda: uis.flow_runs(name={"any_": [f"backfill {week}"]}))
    assert uis.ended(backfill)["state_name"] == "Completed"

    after = drawn_curve(page, curves)
    assert [step for step, _ in after] == sorted({step for step, _ in before})
    assert [value for _, value in after] == pytest.approx(knn_recalls(root))
    assert after != before
    photograph(page, "mlflow-refreshed-curve")

    # From the week's artifact to its run in MLflow, its plots, and back.
    newest = {"artifacts": {"key": {"any_": [f"week-{week.lower()}"]}}, "sort": "CREATED_DESC"}
    artifact = uis.ask_prefect("/artifacts/filter", newest)[0]
    artifact_page = f"{uis.prefect}/artifacts/artifact/{artifact['id']}"
    page.goto(artifact_page)
    expect(page.get_by_role("cell", name="rows in")).to_be_visible()
    photograph(page, "prefect-week-artifact")
    found = follow(page, "its current run")
    expect(found.get_by_role("link", name=re.compile(r"^\d{4}-W\d\d$"))).to_have_text([week])
    page.goto(artifact_page)
    run = follow(page, "This week in MLflow")
    run.get_by_role("tab", name="Artifacts").click()
    run.get_by_text("plots", exact=True).click()
    run.get_by_text("rising-hashtags.svg").click()
    run.wait_for_function(
        "[...document.images].some(i => i.src.startsWith('blob') && i.naturalWidth)"
    )
    photograph(run, "mlflow-week-plots")
    run.get_by_role("tab", name="Overview").click()
    back = follow(run, "this Prefect run")
    expect(back.get_by_role("link", name=f"backfill {week}").first).to_be_visible()


@pytest.fixture
def other_page(page, tmp_path):
    """An empty page on another port of this machine."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}")
        yield page
        page.close()
        server.shutdown()


def test_a_page_of_another_origin_can_neither_read_nor_start_anything(up, other_page):
    uis, page = up.uis, other_page
    # It is given the password, so that only its origin stands in its way.
    headers = {"Authorization": "Basic " + b64encode(":".join(uis.auth).encode()).decode()}
    read = "([address, headers]) => fetch(address, {headers}).then(got => got.ok, () => false)"
    post = """([address, headers, body]) =>
        fetch(address, {method: 'POST', headers, body: JSON.stringify(body)}).catch(() => {})"""
    connect = """address => new Promise(done => {
        const socket = new WebSocket(address, 'prefect');
        socket.onopen = () => done(true);
        socket.onerror = () => done(false);
    })"""
    version = f"{uis.prefect}/api/admin/version"
    experiment = f"{uis.mlflow}/api/2.0/mlflow/experiments/get?experiment_id=0"
    events = f"{uis.prefect.replace('http', 'ws')}/api/events/out"
    start = f"{uis.prefect}/api/deployments/{uis.deployment('backfill')['id']}/create_flow_run"
    wanted = {
        "name": "planted",
        "parameters": {"weeks": "2021-W01"},
        "state": {"type": "CANCELLED"},
    }

    def tries():
        page.evaluate(post, [start, headers | {"Content-Type": "application/json"}, wanted])
        started = bool(uis.flow_runs(name={"any_": ["planted"]}))
        return [page.evaluate(read, [version, headers]), page.evaluate(connect, events), started]

    assert tries() == [False] * 3
    assert not page.evaluate(read, [experiment, headers])
    assert page.goto(experiment).status == 200
    assert page.goto(version.replace("127.0.0.1", "other.test")).status == 401
    page.goto(version)
    assert tries() == [True] * 3  # from Prefect's own origin, so the attempts above were real
