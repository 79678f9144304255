import os
import shutil

import pytest
from support.invented_posts import TOPICS, invent_posts, text_about
from support.tiny_models import save_tiny_encoder
from support.workspaces import build, configure, deliver, new_workspace

import tagdrift
from tagdrift.encoders.onnx import OnnxEncoder
from tagdrift.errors import DamagedFile, SettingsError, UsageError, WorkspaceError
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.serving import loaded_window
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@pytest.fixture(scope="module")
def built(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("built"), model, knn__weeks=2)
    rows = invent_posts("2021-W01..2021-W03", per_week=80)
    for row in rows[::3]:
        row["text"] = row["text"].replace("#Topic", "#TOPIC")
    deliver(workspace, rows)
    build(workspace)
    return workspace.root


@pytest.fixture
def copy(built, tmp_path):
    return Workspace.open(shutil.copytree(built, tmp_path / "copy"))


@pytest.fixture
def refreshing_at_once(monkeypatch):
    monkeypatch.setattr("tagdrift.serving.follower.REFRESH_SECONDS", -1)


def names(suggestions):
    return [found.hashtag for found in suggestions]


def test_results_follow_the_texts_and_come_best_first_in_the_commonest_spelling(built):
    topics = [5, 0, 7, 5, 2]
    results = tagdrift.open(built).suggest(
        [text_about(topic) for topic in topics], top=3, min_score=0
    )
    assert [result[0].hashtag for result in results] == [f"Topic{topic}" for topic in topics]
    for result in results:
        scores = [found.score for found in result]
        assert len(set(names(result))) == 3
        assert scores == sorted(scores, reverse=True)


def test_hashtags_and_links_never_reach_the_query(built, monkeypatch):
    suggester, encode, encoded = tagdrift.open(built), OnnxEncoder.encode, []
    suggester.suggest(["ba"])  # after which only queries are encoded
    monkeypatch.setattr(
        OnnxEncoder,
        "encode",
        lambda self, texts: encoded.extend(texts) or encode(self, texts),
    )
    suggester.suggest(["#one ba &amp; https://t.co/ab#c be＃two\nwww.example.org bi \ud83d"])
    assert encoded == ["ba & be bi \ufffd"]


@pytest.mark.parametrize(
    "present", ["#Topic3", "#topic3", "＃ＴＯＰＩＣ３", "#topic3 #TOPIC3 #other"]
)
def test_a_hashtag_already_there_gives_its_place_to_the_next(built, present):
    text = text_about(3)
    plain, tagged = tagdrift.open(built).suggest([text, f"{text} {present}"], top=2, min_score=0)
    assert plain[0].hashtag == "Topic3"
    assert len(tagged) == 2
    assert "Topic3" not in names(tagged)


def test_a_text_with_no_word_gets_nothing_and_keeps_its_place(built):
    suggester, bare = tagdrift.open(built), ["", " \n", "#", "https://t.co/a", "… !"]
    results = suggester.suggest([*bare, text_about(1), "", text_about(2)], top=1, min_score=0)
    assert list(map(names, results)) == [[], [], [], [], [], ["Topic1"], [], ["Topic2"]]
    assert suggester.suggest(bare) == [[]] * len(bare)
    assert suggester.suggest([]) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ba be"], "list of texts"),
        ([["ba", 7]], "list of texts"),
        ([["ba"], 0], "`top` is 0"),
        ([["ba"], 5, []], "as many `authors`"),
        ([["ba" * 50_001]], "100,000 characters"),
    ],
)
def test_a_wrong_call_is_named(built, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        tagdrift.open(built).suggest(*arguments)


def test_it_follows_new_weeks_and_with_no_memory_forgets_old_ones(copy, refreshing_at_once):
    suggester = tagdrift.open(copy.root)
    assert suggester.weeks == ["2021-W02", "2021-W03"]
    rows = invent_posts("2021-W04..2021-W05", per_week=80)
    deliver(copy, [row | {"text": row["text"].replace("#Topic", "#New")} for row in rows], "b.csv")
    build(copy)
    (found,) = suggester.suggest([text_about(4)], top=100, min_score=0)
    assert suggester.weeks == ["2021-W04", "2021-W05"]
    assert found[0].hashtag == "New4"
    assert "Topic4" in names(found)  # from its memory
    build(configure(copy, knn__years=0))
    assert "Topic4" not in names(suggester.suggest([text_about(4)], top=100, min_score=0)[0])


def test_a_half_edited_setting_keeps_the_weeks_loaded(copy, refreshing_at_once):
    suggester = tagdrift.open(copy.root)
    (copy.root / "tagdrift.toml").write_text("[knn")
    assert names(suggester.suggest([text_about(1)], top=1)[0]) == ["Topic1"]
    with pytest.raises(SettingsError, match="not valid TOML"):
        suggester.refresh()


def test_once_every_week_is_removed_it_stops_answering(copy, refreshing_at_once):
    suggester = tagdrift.open(copy.root)
    shutil.rmtree(copy.root / "weeks")
    with pytest.raises(WorkspaceError, match="No week is built"):
        suggester.suggest([text_about(1)])


def test_after_a_refresh_finds_damage_nothing_is_answered_until_it_is_fixed(copy):
    suggester = tagdrift.open(copy.root)
    week = copy.week(Week("2021-W03"))
    name = INDEX.result(WorkspaceState(copy), Week("2021-W03")).files["vectors"]
    path = week.checked(name)
    whole = path.read_bytes()
    path.chmod(0o600)
    with path.open("r+b") as mapped:
        mapped.seek(-2, os.SEEK_END)
        mapped.write(bytes(byte ^ 1 for byte in whole[-2:]))
    for call in (suggester.refresh, lambda: suggester.suggest([text_about(1)])):
        with pytest.raises(DamagedFile):
            call()
    path.write_bytes(whole)
    assert names(suggester.suggest([text_about(1)], top=1)[0]) == ["Topic1"]


def test_files_swept_during_a_load_are_read_anew(copy, monkeypatch):
    load_history, windows = loaded_window.load_history, []

    def rebuilt_first(workspace, window, *more):
        if not windows:
            late = invent_posts("2021-W03", seed=1)
            deliver(copy, [row | {"text": row["text"] + " #late"} for row in late], "late.csv")
            build(copy)
        windows.append(window)
        return load_history(workspace, window, *more)

    monkeypatch.setattr(loaded_window, "load_history", rebuilt_first)
    assert "late" in names(
        tagdrift.open(copy.root).suggest([text_about(1)], top=100, min_score=0)[0]
    )
    assert len(windows) == 2


def test_files_swept_after_a_load_go_on_answering(copy):
    configure(copy, knn__ranker="exact-distance")  # the ranker that reads vectors from their files
    loaded = loaded_window.load_window(copy.root)
    shutil.rmtree(copy.root / "weeks")
    results = loaded.answer(
        [SuggestionRequest(text_about(t), top=2) for t in range(TOPICS)]
    ).suggestions
    assert all(f"Topic{topic}" in names(result) for topic, result in enumerate(results))


def build_alone(workspace, week):
    """One step of a run, which would also build the weeks that this one draws on."""
    hydrate_sources(workspace)
    pin_encoder(workspace)
    for job in (FILTER.run, ENCODE.run, INDEX.run):
        job(workspace, Week(week))


def test_the_old_encoder_serves_until_the_new_window_is_whole(copy, model, tmp_path):
    other = save_tiny_encoder(tmp_path / "other", seed=1)
    suggester = tagdrift.open(copy.root)
    changed = configure(copy, encoder__model=str(other))
    for week, encoder in [("2021-W01", model), ("2021-W03", model), ("2021-W02", other)]:
        build_alone(changed, week)
        suggester.refresh()
        for serving in (suggester, tagdrift.open(copy.root)):
            assert (serving.encoder, serving.weeks) == (str(encoder), ["2021-W02", "2021-W03"])
            assert names(serving.suggest([text_about(6)], top=1)[0]) == ["Topic6"]


def test_a_week_that_only_the_new_encoder_has_does_not_shrink_the_window(copy, model, tmp_path):
    other = save_tiny_encoder(tmp_path / "other", seed=1)
    changed = configure(copy, encoder__model=str(other))
    deliver(changed, invent_posts("2021-W04"), "b.csv")
    build_alone(changed, "2021-W04")
    suggester = tagdrift.open(copy.root)
    assert (suggester.encoder, suggester.weeks) == (str(model), ["2021-W02", "2021-W03"])
    build_alone(changed, "2021-W03")
    suggester.refresh()
    assert (suggester.encoder, suggester.weeks) == (str(other), ["2021-W03", "2021-W04"])
