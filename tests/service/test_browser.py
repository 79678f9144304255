"""What an operator does, in Chromium at 1280 px, on one `up`. The tests follow one another."""

import re
import shutil
import threading
from base64 import b64encode
from datetime import UTC, datetime
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import httpx
import pytest
from playwright.sync_api import expect
from support.browser import chromium, drawn_curves, follow, new_profile, overflowing, submit
from support.forensics import files_with
from support.invented_posts import invent_posts, write_posts
from support.isolation import CLEAN_ENVIRONMENT
from support.running import PATIENCE, eventually, is_gone, running_up, webhook
from support.tiny_models import save_tiny_masked_lm

from tagdrift.flows.deployments import DEPLOYED
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

LAST = Week.of(datetime.now(UTC)).shifted(-1)
WEEKS = LAST.shifted(-3).through(LAST)
EARLIER, LATER = span(WEEKS[:2]), span(WEEKS[2:])
POSTS = invent_posts(span(WEEKS))
TOKEN = "a-token-for-the-erasure"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("browser") / "workspace"


@pytest.fixture(scope="module")
def alerts():
    with webhook() as hook:
        yield hook


@pytest.fixture(scope="module")
def settings(model, alerts, tmp_path_factory):
    """Each run is a process, so these spare most of them torch and the learned ranker."""
    values = {
        "ENCODER__MODEL": f"static:{model}",
        "KNN__RANKER": "weighted",
        "CLASSIFIER__MODEL": model,
        "CLASSIFIER__EPOCHS": 1,
        "ADAPT__MODEL": save_tiny_masked_lm(tmp_path_factory.mktemp("masked-lm")),
        "ADAPT__STEPS": 2,
        "STUDY__NEIGHBOURS": [],
        "UP__SCHEDULE": "* * * * *",
        "COMPLIANCE__SCHEDULE": "0 0 29 2 *",
        "ALERTS__WEBHOOK": alerts.address,
        "API__TOKEN": TOKEN,
    }
    return {f"TAGDRIFT_{name}": str(value) for name, value in values.items()}


@pytest.fixture(scope="module")
def up(root, settings):
    with running_up(root, CLEAN_ENVIRONMENT | settings | {"HF_HUB_OFFLINE": "1"}) as up:
        yield up
        family = up.descendants()
        up.process.terminate()
        assert up.process.wait(PATIENCE) == 0
        eventually(lambda: all(map(is_gone, family)))
        assert "Traceback" not in up.output.read_text()


@pytest.fixture(scope="module")
def scheduled(up, root):
    """The run of `weekly` that built a file from the inbox. The schedule is then paused."""
    uis = up.uis
    write_posts(root / "posts.csv", POSTS).rename(root / "inbox/posts.csv")
    built = eventually(lambda: uis.flow_runs(name={"any_": [WEEKS[0]]}))[-1]
    pause = f"{uis.prefect}/api/deployments/{uis.deployment('weekly')['id']}/pause_deployment"
    httpx.post(pause, auth=uis.auth, timeout=PATIENCE).raise_for_status()
    run = uis.ended(
        {"id": uis.ask_prefect(f"/task_runs/{built['parent_task_run_id']}")["flow_run_id"]}
    )
    eventually(lambda: not uis.flow_runs(state={"type": {"any_": ["PENDING", "RUNNING"]}}))
    return run


@pytest.fixture(scope="module")
def page(up):
    """In a new profile, which has signed in to Prefect and has never seen MLflow."""
    with chromium() as browser:
        yield new_profile(browser, up.uis)


@pytest.fixture
def recalls(root, settings, monkeypatch):
    """Each method's recall@5 as the workspace has it, by the Monday of its week."""
    for name, value in settings.items():
        monkeypatch.setenv(name, value)

    def read():
        state, found = WorkspaceState(Workspace.open(root)), {}
        for week in state.weeks:
            for method, scored in scores_of(state, week).items():
                found.setdefault(method, {})[f"{week.start:%F}"] = scored.metrics["recall_at_5"]
        return {method: pytest.approx(points) for method, points in found.items()}

    return read


def open_run(page, uis, run):
    page.goto(f"{uis.prefect}/runs/flow-run/{run['id']}")


def open_artifact(page, uis, run, key="latest-run"):
    page.goto(f"{uis.prefect}/artifacts/artifact/{uis.artifact(run, key)['id']}")


def test_the_schedule_fires_and_its_summary_fits_the_page(up, page, scheduled):
    uis = up.uis
    assert scheduled["auto_scheduled"]
    assert (scheduled["name"], scheduled["state_name"]) == (f"weekly {LAST}", "Completed")
    page.goto(f"{uis.prefect}/deployments")
    expect(page.get_by_text("Ready", exact=True)).to_have_count(len(DEPLOYED))

    open_artifact(page, uis, scheduled)
    expect(page.get_by_role("heading", name=f"weekly {LAST} completed")).to_be_visible()
    expect(page.get_by_role("link", name=re.compile(r"^\d{4}-W\d\d$"))).to_have_text(WEEKS)
    for width in (1440, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert overflowing(page) == []


def test_recall_of_every_method_is_two_clicks_from_mlflows_home(up, page, scheduled, recalls):
    page.goto(up.uis.mlflow)
    follow(page, "tagdrift-curves")
    expect(page.get_by_role("link", name="knn", exact=True)).to_be_visible()
    with follow(page, "Chart recall@5") as chart:
        assert drawn_curves(chart, len(recalls()), points=3) == recalls()

    follow(page, "knn", exact=True)
    show_more = page.get_by_label("Expand description")  # there once MLflow has folded the table
    page.add_locator_handler(show_more, lambda button: button.click(), times=1)
    with follow(page, WEEKS[2]) as week:
        page.remove_locator_handler(show_more)
        expect(week.get_by_role("heading", name=WEEKS[2])).to_be_visible()
        week.get_by_role("tab", name="Artifacts").click()
        week.get_by_text("plots", exact=True).click()
        week.get_by_text("recall-by-method.svg").click()
        is_drawn = "[...document.images].some(i => i.src.startsWith('blob') && i.naturalWidth)"
        week.wait_for_function(is_drawn)
        week.get_by_role("tab", name="Overview").click()
        with follow(week, "this Prefect run") as back:
            expect(back.get_by_role("link", name=f"weekly {LAST}").first).to_be_visible()


def test_a_backfill_by_date_takes_late_posts_and_tells_of_a_refused_file(
    up, root, page, scheduled, recalls, alerts
):
    uis, week, before = up.uis, WEEKS[2], recalls()
    late = [post | {"text": f"{post['text']} #novel"} for post in invent_posts(week, seed=1)]
    write_posts(root / "inbox/late.csv", late)
    (root / "inbox/bad.csv").write_text("id,created_at\na,2021-01-05\n")
    submit(page, uis, "backfill", weeks="last week")
    expect(page.get_by_text("'last week' is not one of ['a week such as").first).to_be_visible()
    submit(page, uis, "backfill", weeks=f"{week.start:%F} \n")
    (run,) = eventually(lambda: uis.flow_runs(name={"any_": [f"backfill {week}"]}))
    assert uis.ended(run)["state_name"] == "Failed"
    (root / "inbox/bad.csv").unlink()

    (alert,) = eventually(lambda: [a for a in alerts.received if a["link"].endswith(run["id"])])
    assert alert["text"] == f"The run “backfill {week}” of backfill has failed."
    (failed,) = eventually(lambda: uis.task_runs(run, state={"type": {"any_": ["FAILED"]}}))
    assert failed["name"].startswith("hydrate")
    open_artifact(page, uis, run)
    expect(page.get_by_role("heading", name=f"backfill {week} failed")).to_be_visible()
    expect(page.get_by_test_id("markdown-display")).to_contain_text("bad.csv")
    follow(page, "Recall of every method")
    assert drawn_curves(page, len(before), points=3) == recalls() != before


def test_change_and_study_lead_to_their_results_in_one_click(up, root, page, scheduled):
    uis = up.uis
    submit(page, uis, "change", earlier=EARLIER.lower(), later=LATER.replace("..", " .. "))
    (change,) = eventually(lambda: uis.flow_runs(name={"any_": [f"change {EARLIER} to {LATER}"]}))
    submit(page, uis, "study", weeks="All")
    (study,) = eventually(lambda: uis.flow_runs(name={"any_": ["study all"]}))
    assert [uis.ended(run)["state_name"] for run in (change, study)] == ["Completed"] * 2

    open_run(page, uis, change)
    with follow(page, "/report-") as report:
        quote = report.locator("mark").first.locator("..").inner_text().partition("#")[0].strip()
        address = report.url
    assert quote in str(POSTS + invent_posts(WEEKS[2], seed=1))
    assert not files_with(root / "state", [quote])
    assert httpx.get(address, timeout=PATIENCE).status_code == 401
    with follow(page, "ranking.json") as ranking:
        expect(ranking.get_by_role("columnheader", name="score")).to_be_visible()
        ranking.get_by_role("tab", name="Overview").click()
        with follow(ranking, "The report") as report:
            expect(report).to_have_url(address)

    open_run(page, uis, study)
    with follow(page, "report.html") as report:
        expect(report.frame_locator("iframe").get_by_text("has the highest recall")).to_be_visible()
    with follow(page, "viewStateShareKey") as chart:
        assert {"knn Tw/A", "knn_paper Tw/A", "linear NT"} <= drawn_curves(
            chart, 15, points=1
        ).keys()


def test_the_other_deployments_run_and_a_deleted_curve_comes_back(up, root, page, scheduled):
    uis = up.uis
    (curve,) = (run for run in uis.mlflow_runs("tagdrift-curves") if run["run_name"] == "knn")
    deletion = f"{uis.mlflow}/api/2.0/mlflow/runs/delete"
    body = {"run_id": curve["run_id"]}
    httpx.post(deletion, json=body, auth=uis.auth, timeout=PATIENCE).raise_for_status()
    eventually(lambda: "knn" in {run["run_name"] for run in uis.mlflow_runs("tagdrift-curves")})

    submit(page, uis, "retrain", weeks=f"{LAST.lower().replace('-w0', '-w')} ")
    runs = {
        "retrain": eventually(lambda: uis.flow_runs(name={"any_": [f"retrain {LAST}"]}))[0],
        "train-encoder": uis.trigger("train-encoder", weeks=EARLIER),
        "adapt": uis.trigger("adapt", earlier=WEEKS[0], later=WEEKS[1], method=None),
        "compliance": uis.trigger("compliance"),
    }
    assert {uis.ended(run)["state_name"] for run in runs.values()} == {"Completed"}
    summaries = {name: uis.artifact(run, "latest-run")["data"] for name, run in runs.items()}
    assert f"| [{LAST}]({uis.mlflow}/" in summaries["retrain"]
    for name in ("train-encoder", "adapt"):
        assert f"[The training curves]({uis.mlflow}/" in summaries[name]
        assert (root / re.search(r"--encoder (\S+)`", summaries[name])[1]).is_dir()

    (report,) = root.glob("studies/change.*/report-*.html")
    signed = {"Authorization": f"Bearer {TOKEN}"}
    asked = {"ids": [POSTS[-1]["id"]]}
    httpx.post(
        f"{up.api}/erasures", json=asked, headers=signed, timeout=PATIENCE
    ).raise_for_status()
    erase = eventually(
        lambda: uis.flow_runs(deployment_id={"any_": [uis.deployment("erase")["id"]]})
    )
    assert uis.ended(erase[-1])["state_name"] == "Completed"
    assert f"Stale from `evaluate`: {LAST}" in uis.artifact(erase[-1], "latest-run")["data"]
    address = f"{uis.mlflow}/{report.relative_to(root)}"
    assert httpx.get(address, auth=uis.auth, timeout=PATIENCE).status_code == 404


@pytest.fixture
def other_page(page, tmp_path):
    """An empty page on another port of this machine."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}")
        yield page
        page.goto("about:blank")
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
