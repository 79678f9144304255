import subprocess
import sys
from collections import Counter

import pytest
from prefect import get_client
from prefect.blocks.system import Secret
from prefect.logging.handlers import APILogWorker
from support.id_lists import deliver_ids, look_up, stored_ids, stored_texts
from support.invented_posts import invent_posts
from support.stand_ins import TOKEN, x_ids, x_refusal
from support.workspaces import configure, deliver

from tagdrift.platforms.budget import Budget
from tagdrift.weeks import Week

WEEK, NEXT = Week("2021-W08"), Week("2021-W09")
IDS = x_ids(WEEK, 120)


def no_prefect(monkeypatch):
    monkeypatch.setattr("tagdrift.service.runtime.prefect_for", lambda _: pytest.fail("it started"))


def test_from_a_list_to_scores(orchestrated, server, tagdrift_command, tmp_path, monkeypatch):
    configure(orchestrated, platforms__x__max_spend=0, platforms__x__secret_block="planted")
    Secret(value=TOKEN).save("planted", overwrite=True)
    server.x_errors[IDS[0]] = "resource-not-found"
    ids = tmp_path / "ids.txt"
    ids.write_text("\n".join([*IDS, *x_ids(NEXT, 30)]))

    described = tagdrift_command("read", ids)
    assert "would look up 150 on X, of 2021-W08..2021-W09" in described.err
    unpaid = tagdrift_command("run", ids)
    assert unpaid.status == 1
    assert "150 ids on X would cost at most $0.75, and no ceiling is set" in unpaid.err
    assert not server.connections

    first = tagdrift_command("run", "--weeks", WEEK, "--max-spend", 0.75)
    assert first.err.startswith("Looking up 120 ids on X would cost at most $0.60"), first.err
    assert server.asked == IDS
    assert "30 ids not tried" in tagdrift_command("status").out
    second = tagdrift_command("backfill", NEXT, "--json")
    assert [(week["state"], week["posts"]) for week in second.rows] == [("scored", 30)]

    counts = tagdrift_command("lookups", "--json").rows
    assert [(group["found"], group["gone"]) for group in counts] == [(119, 1), (30, 0)]
    assert tagdrift_command("lookups", "--outcome", "gone").out == f"{IDS[0]}\n"
    assert "at most $0.745" in tagdrift_command("lookups").out

    no_prefect(monkeypatch)
    assert tagdrift_command("run", ids).err.startswith("Everything is up to date.\n")
    assert len(server.asked) == 150

    APILogWorker.drain_all(timeout=10)
    with get_client(sync_client=True) as client:
        logs = "".join(
            entry.message for entry in client.read_logs(limit=200, sort="TIMESTAMP_DESC")
        )
    assert "Looking up 30 ids" in logs
    assert not [mark for mark in (TOKEN, *IDS) if mark in logs + first.err + second.err]
    files = (path for path in orchestrated.root.rglob("*") if path.is_file())
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_a_stop_ends_the_asking_and_holds_up_no_week(
    orchestrated, server, tagdrift_command, monkeypatch
):
    monkeypatch.setenv("TAGDRIFT_X_TOKEN", TOKEN)
    deliver_ids(orchestrated, [*IDS, *x_ids(NEXT, 30), *x_ids("2021-W11", 5)])
    deliver(orchestrated, invent_posts("2021-W10"))
    server.script = [None, x_refusal(402, "credits", "CreditsDepleted")]
    stopped = tagdrift_command("run")
    assert stopped.status == 1
    assert "credits are spent" in stopped.err.splitlines()[-2]
    assert len(server.requests) == 2
    weeks = tagdrift_command("status", "--json").rows
    assert [(week["state"], week["posts"], week["dropped"].get("not_tried")) for week in weeks] == [
        ("no earlier week", 100, 20),
        ("no posts", 0, 30),
        ("scored", 40, None),
        ("no posts", 0, 5),
    ]


def test_a_week_whose_posts_are_all_gone_is_done(
    orchestrated, server, tagdrift_command, monkeypatch
):
    deliver_ids(orchestrated, IDS[:3])
    server.x_errors = dict.fromkeys(IDS, "resource-not-found")
    assert "X needs a token" in tagdrift_command("run").err
    monkeypatch.setenv("TAGDRIFT_X_TOKEN", TOKEN)
    assert [week["dropped"] for week in tagdrift_command("run", "--json").rows] == [{"gone": 3}]
    assert tagdrift_command("run").err.startswith("Everything is up to date.\n")


@pytest.mark.parametrize("ceiling", ["-1", "nan", "inf", "5"])
def test_a_ceiling_that_would_not_hold_is_refused(
    workspace, server, tagdrift_command, monkeypatch, ceiling
):
    deliver_ids(workspace, IDS)
    if ceiling == "5":
        monkeypatch.setenv("TAGDRIFT_PLATFORMS__X__MAX_SPEND", "500")
    refused = tagdrift_command("-w", workspace.root, "run", "--max-spend", ceiling)
    assert refused.status != 0
    assert len(refused.err.splitlines()) == 2
    assert not server.connections


LOOK_UP = """
import sys
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.intake.id_lists.look_up import look_up_ids
from tagdrift.storage.workspace import Workspace

workspace = Workspace.open(sys.argv[1])
hydrate_sources(workspace)
look_up_ids(workspace, sys.argv[2], lambda: sys.argv[3])
"""


def test_a_kill_loses_no_id_and_repeats_only_the_batch_in_flight(workspace, server, environment):
    ids = x_ids(WEEK, 450)
    deliver_ids(workspace, ids)
    server.script = [None, None, lambda: (child.kill(), child.wait())]
    child = subprocess.Popen(
        [sys.executable, "-c", LOOK_UP, workspace.root, WEEK, TOKEN], env=environment
    )
    assert child.wait(60) == -9
    look_up(workspace)
    assert stored_ids(workspace, WEEK) == ids
    assert [post_id for post_id, times in Counter(server.billed).items() if times > 1] == ids[
        200:300
    ]
    assert Budget(workspace).spent == len(server.billed) * Budget(workspace).price
    assert len(stored_texts(workspace)) == 450
