"""A week encoded in parts, as workers do it."""

import pytest
from support.erasing import erase
from support.invented_posts import invent_posts
from support.workspaces import StageEncoder, assert_same_state, build, deliver, new_workspace

from tagdrift.pipeline.encode_parts import encode_part, split_week
from tagdrift.pipeline.exports import export_encoder
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.erasure.rewrite import has_stray_vectors
from tagdrift.weeks import Week

WEEK = Week("2021-W01")
POSTS = invent_posts(WEEK)


def ingest(workspace, posts):
    deliver(workspace, posts)
    hydrate_sources(workspace)
    pin_encoder(workspace)
    export_encoder(workspace)
    FILTER.run(workspace, WEEK)


@pytest.fixture
def encoded(monkeypatch):
    """Every text that the encoder is given."""
    texts, original = [], StageEncoder.encode

    def noting(self, batch, *arguments):
        texts.extend(batch)
        return original(self, batch, *arguments)

    monkeypatch.setattr(StageEncoder, "encode", noting)
    return texts


def times_encoded(encoded):
    """For each post. The other texts are drafts."""
    return [encoded.count(post["text"].partition(" #")[0]) for post in POSTS]


def test_parts_in_any_order_and_twice_encode_each_new_post_once(
    workspace, model, tmp_path, encoded
):
    deliver(workspace, POSTS[::4])
    build(workspace)
    ingest(workspace, POSTS)
    parts = split_week(workspace, WEEK, most_posts=12)
    assert len(parts) == 3
    for rows in 2 * parts[::-1]:
        encode_part(workspace, WEEK, rows)
    assert times_encoded(encoded) == [1] * 40
    assert split_week(workspace, WEEK, most_posts=12) == []
    build(workspace)
    assert times_encoded(encoded) == [1] * 40
    assert ENCODE.result(WorkspaceState(workspace), WEEK).encoded == 30
    encode_part(workspace, WEEK, parts[0])  # too late, and it must not unfinish the week

    expected = new_workspace(tmp_path / "expected", model)
    deliver(expected, POSTS)
    build(expected)
    assert_same_state(workspace, expected)


def test_a_part_holds_up_no_erasure_and_hands_in_no_erased_vector(workspace, monkeypatch):
    ingest(workspace, POSTS)
    original, receipts = StageEncoder.encode, []

    def interrupted(self, *arguments):
        assert not workspace.lock(WEEK).is_locked
        if not receipts:
            receipts.append(erase(workspace, [POSTS[3]["id"]]))
        return original(self, *arguments)

    monkeypatch.setattr(StageEncoder, "encode", interrupted)
    encode_part(workspace, WEEK, range(20))
    assert receipts[0].verified
    assert ENCODE.result(WorkspaceState(workspace), WEEK).encoded == 20
    assert not has_stray_vectors(workspace, WEEK)
