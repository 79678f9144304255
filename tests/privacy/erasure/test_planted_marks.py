"""Marked posts go through every feature with the servers up, and are then looked for everywhere.

A feature that stores anything of a post belongs in `use_every_feature`.
"""

import json
import subprocess
from datetime import timedelta

import httpx
from support.commands import TAGDRIFT
from support.drifting_posts import run_study
from support.erasing import TEXT
from support.forensics import draft_vectors_of, files_with, vectors_of
from support.id_lists import deliver_ids
from support.invented_posts import WORDS, invent_posts
from support.running import eventually, running_up
from support.stand_ins import TOKEN, settings_for, x_ids, x_post
from support.tiny_models import save_tiny_encoder, save_tiny_seq2seq
from support.workspaces import build, configure, deliver

from tagdrift.operations.backup import back_up
from tagdrift.pipeline.stages.evaluate import EVALUATE, scores_of
from tagdrift.pipeline.stages.retrain import RETRAIN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.platforms import collector
from tagdrift.platforms.clients import jetstream
from tagdrift.platforms.options import TOKEN_VARIABLE
from tagdrift.research.change.run import WordsRequest, change_hashtags, change_words
from tagdrift.research.change.timeline import change_timeline
from tagdrift.weeks import Week

MARKED, LAST = Week("2021-W02"), Week("2021-W04")
(LISTED,) = x_ids(MARKED, 1)
# So many that their hashtag is a trend, and is named in plots and reports.
AUTHORS = [f"zuqmarkwriter{number}" for number in range(24)]
DID = "did:plc:zuqmarkaccount"


def marked(word):
    return f"{TEXT} #ZuqMarkTag {word}"  # inside it, so that it has a draft


def plant(workspace, server, stream, monkeypatch):
    rows = [
        {
            "id": f"zuqmarkid{n}",
            "created_at": "2021-01-12",
            "author": AUTHORS[n],
            "text": marked(word),
        }
        for n, word in enumerate(WORDS[:24])
    ]
    deliver(workspace, invent_posts(f"2021-W01..{LAST}") + rows)
    server.x_posts[LISTED] = x_post(LISTED, text=marked("listed"))
    deliver_ids(workspace, [LISTED, *x_ids(LAST, 2)])
    moment = MARKED.start + timedelta(days=1)
    stream.delete(moment, DID, "earlier")
    stream.post(moment, DID, "first", marked("collected"))

    def until_the_last(options, cursor):
        for event in jetstream.follow(options, cursor):
            yield event
            if event and event.cursor == stream.events[-1]["time_us"]:
                raise KeyboardInterrupt

    monkeypatch.setattr(collector, "follow", until_the_last)
    collector.collect(workspace, {})


def use_every_feature(workspace, command, stream, folder):
    served = workspace.settings.encoder.model
    other = save_tiny_encoder(folder / "other", seed=1)
    build(configure(workspace, encoder__model=str(other)))
    workspace = configure(workspace, encoder__model=served)
    command("run")
    command("compare", "--encoder", save_tiny_encoder(folder / "candidate", seed=2))
    deliver(workspace, invent_posts(MARKED, per_week=3, seed=1), "late.csv")  # retires runs
    build(workspace)
    RETRAIN.run(workspace, LAST, methods=["classifier", "seq2seq"])
    EVALUATE.run(workspace, LAST, False, ["classifier", "seq2seq"])
    train_encoder(workspace, [Week("2021-W01"), MARKED])
    run_study(workspace, ["classifier"])
    change_hashtags(workspace, "2021-W01", MARKED)
    change_timeline(workspace, WORDS[:1])
    change_words(workspace, WordsRequest(("2021-W01", MARKED)))
    command("run")
    back_up(workspace, folder / "backup")
    stream.post(LAST.start, DID, "second", marked("spooled"))
    collector.collect(workspace, {})


def test_no_mark_is_left_in_any_file(
    tracked, model, server, stream, environment, tmp_path, monkeypatch
):
    workspace = configure(
        tracked,
        platforms=settings_for(server, stream),
        classifier={"model": str(model), "epochs": 1},
        seq2seq={"model": str(save_tiny_seq2seq(tmp_path / "bart")), "epochs": 1},
        change={"model": str(model)},
        study={"held_out": 0.2, "neighbours": [3]},
    )
    workspace = configure(workspace, platforms__x__max_spend=1, up__schedule="0 0 29 2 *")
    environment |= {TOKEN_VARIABLE: TOKEN}

    def command(*arguments):
        line = [*TAGDRIFT, "--workspace", workspace.root, *arguments]
        done = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    plant(workspace, server, stream, monkeypatch)
    with running_up(workspace.root, environment) as up:

        def suggested():
            body = {"texts": [TEXT], "top": 50, "min_score": 0}
            answer = httpx.post(f"{up.api}/suggest", json=body, timeout=60)
            return answer.status_code == 200 and answer.text

        use_every_feature(workspace, command, stream, tmp_path)
        assert "ZuqMarkTag" in eventually(suggested)
        words, vectors = ["zuqmark", LISTED], vectors_of(workspace, TEXT)
        before = files_with(workspace.root, words, vectors)
        for kind in [
            *("sources/", "platforms/lookups/", "platforms/collected/", "catalog.duckdb"),
            *("/posts-", "/vectors-", "/shard-", "trends.json", "studies/"),
            *("/written-", "/drafts-", "/draft-vectors-"),
            *("models/linear", "models/classifier", "models/seq2seq", "models/encoder"),
            *("artifacts/plots/rising-hashtags.svg", "artifacts/report.html"),
            *("studies/change.words", "studies/change.hashtags", "artifacts/ranking.json"),
        ]:
            assert any(kind in path for path in before), kind
        in_drafts = draft_vectors_of(workspace, TEXT)
        assert len(files_with(workspace.root, [], in_drafts)) >= 3  # under each encoder
        assert sum("rising-hashtags" in path for path in before) > 1  # a retired run's too
        assert not files_with(workspace.state("prefect"), words)
        assert files_with(workspace.state("prefect"), [MARKED])  # so the search can see into it

        authors = [part for name in [*AUTHORS, DID] for part in ("--author", name)]
        receipt = json.loads(
            command("erase", f"https://x.com/a/status/{LISTED}", *authors, "--yes", "--json")
        )
        assert (receipt["outcome"], receipt["posts"], receipt["verified"]) == ("erased", 27, True)
        assert "Topic" in suggested()
        assert "ZuqMarkTag" not in suggested()
        assert not files_with(workspace.root, words, vectors)
        versions = up.uis.ask_mlflow("/model-versions/search")["model_versions"]
        trained = [version["name"] for version in versions if version["name"] != "tagdrift-ranker"]
        assert trained == ["tagdrift-linear"]  # of 2021-W01 alone

        command("backfill", f"2021-W01..{LAST}", "--from-stage", "hydrate")
        assert not files_with(workspace.root, words, vectors)
        assert "zuqmark" not in up.output.read_text().lower()
        assert "classifier" in scores_of(WorkspaceState(workspace), LAST)
        assert "classifier-2021-W01..2021-W03" in str(up.uis.mlflow_runs("tagdrift-models"))
