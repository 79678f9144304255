"""Invariant 3, over random sequences of everything that writes."""

import random
import shutil
from contextlib import contextmanager
from datetime import datetime
from itertools import count

import pytest
from support.damage import HARMS, stored_files
from support.erasing import erase
from support.forensics import files_with
from support.invented_posts import invent_posts, text_about, with_hashtag_inside
from support.tiny_models import save_tiny_encoder
from support.workspaces import (
    ROUNDING,
    assert_same_drafts,
    assert_same_examples,
    assert_same_vectors,
    build,
    configure,
    deliver,
    new_workspace,
)

import tagdrift
from tagdrift.errors import WorkspaceError
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.operations.repair import repair
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.evaluate import score_of, scores_of
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.stages.index import Indexed
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.pipeline.windows import is_final
from tagdrift.privacy.erasure.carry_out import finish_pending
from tagdrift.storage import atomic
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.purge import purge_mlflow
from tagdrift.weeks import Week

pytestmark = pytest.mark.usefixtures("small_forests")

WEEKS = "2020-W52..2021-W04"
IVF = {"search__exact_up_to": 0, "search__shard_posts": 100}
STEPS = ["run", "backfill", "prune", "erase", "erase", "kill", "kill", "restore", "switch"]
STEPS += ["damage", "damage", "damage", "overwrite"]


@pytest.fixture(scope="module")
def encoders(model, tmp_path_factory):
    return [model, save_tiny_encoder(tmp_path_factory.mktemp("other"), seed=1)]


class Operator:
    """Does things to a workspace, and remembers only what it delivered and asked to erase."""

    def __init__(self, folder, encoders, seed):
        self.folder, self.encoders, self.draw = folder, encoders, random.Random(seed)
        self.settings = {"retrain__methods": [], **(IVF if seed % 2 else {})}
        self.workspace = new_workspace(folder / "w", encoders[0], **self.settings)
        self.posts, self.ids, self.authors = [], set(), set()
        self.deliveries = count()
        self._deliver(per_week=170 if seed % 2 else 30)
        build(self.workspace)
        self._back_up()

    @property
    def survivors(self):
        return [
            p for p in self.posts if p["id"] not in self.ids and p["author"] not in self.authors
        ]

    def unpruned(self):
        pruned = list(filter(WorkspaceState(self.workspace).pruned, self.workspace.weeks()))
        weeks = (Week.of(datetime.fromisoformat(post["created_at"])) for post in self.survivors)
        return [
            post for post, week in zip(self.survivors, weeks, strict=True) if week not in pruned
        ]

    def run(self):
        self._deliver(per_week=6)
        build(self.workspace)

    def backfill(self):
        assert not hydrate_sources(self.workspace, force=True)
        FILTER.run(self.workspace, self.draw.choice(self.workspace.weeks()), force=True)
        build(self.workspace)

    def prune(self):
        prune_weeks(
            self.workspace, weeks_to_prune(WorkspaceState(self.workspace), self.draw.randint(4, 5))
        )

    def switch(self):
        self.encoders = self.encoders[::-1]
        self.workspace = configure(self.workspace, encoder__model=str(self.encoders[0]))
        build(self.workspace)

    def erase(self, also=()):
        named = [post["id"] for post in self.posts if post["id"].startswith("post-")]
        ids = [*also, *self.draw.sample(named, 3)]
        ids += [self.draw.choice([name for name in named if name.endswith("-0+")])]
        authors = [f"WRITER{self.draw.randrange(10)}+"] if self.draw.random() < 0.5 else []
        self.ids.update(ids)
        self.authors.update(map(str.lower, authors))
        assert erase(self.workspace, ids, authors).verified

    def kill(self):
        """Goes on from a copy taken at a random write of an erasure that had been accepted."""
        copy, writes = self._new_folder(), iter(range(self.draw.randrange(30), -1000, -1))

        def take_copy(_):
            if ledger_manifest(self.workspace).pending and next(writes) == 0:
                shutil.copytree(self.workspace.root, copy)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(atomic, "_flush", take_copy)
            self.erase()
        self.workspace = Workspace.open(copy)
        assert finish_pending(self.workspace, purge_mlflow)

    def restore(self):
        shutil.rmtree(self.workspace.root)
        self.workspace = restore(self.backup, Workspace.at(self._new_folder())).workspace
        finish_pending(self.workspace, purge_mlflow)
        self.posts = list(self.backed_up)
        self._back_up()

    def damage(self):
        """Any one file. What is then answered or built is right, or is refused by its name."""
        build(self.workspace)
        self._back_up()
        answers = answers_of(self.workspace)
        kinds = stored_files(self.workspace)
        path = self.draw.choice(kinds[self.draw.choice(sorted(kinds))])
        self.draw.choice(list(HARMS.values()))(path)
        with refused_for(path):
            assert answers_of(self.workspace) == answers, path
        with refused_for(path) as refusals:
            build(Workspace.open(self.workspace.root))
        if refusals:
            repair(Workspace.unchecked(self.workspace.root))
            build(self.workspace)
        assert answers_of(self.workspace) == answers, path

    def overwrite(self):
        """Two exports under one name, both with their rows numbered from 1."""
        for _ in range(2):
            rows = self._invent(per_week=3)
            numbered = [row | {"id": str(number)} for number, row in enumerate(rows, start=1)]
            deliver(self.workspace, numbered, "export.csv")
            self.posts += numbered
            build(self.workspace)

    def _back_up(self):
        self.backup, self.backed_up = self._new_folder(), list(self.posts)
        back_up(self.workspace, self.backup)

    def _invent(self, per_week):
        seed = next(self.deliveries)
        return [
            with_hashtag_inside(row)
            | {
                "id": f"{row['id']}+",
                "created_at": row["created_at"].replace(":00+", f":{seed:02}+"),
                "author": f"{row['author']}+",
            }
            for row in invent_posts(WEEKS, per_week, seed)
        ]

    def _deliver(self, per_week):
        """Each week's first post has a later copy, which its erasure lets back in."""
        rows = self._invent(per_week)
        rows += [
            row
            | {"id": f"copy{row['id'][4:]}", "created_at": row["created_at"].replace("T00", "T09")}
            for row in rows[::per_week]
        ]
        deliver(self.workspace, rows, f"{rows[0]['id'][:7]}.csv")
        self.posts += rows

    def _new_folder(self):
        return self.folder / f"{self.draw.getrandbits(32):08x}"


@contextmanager
def refused_for(path):
    refusals = []
    try:
        yield refusals
    except WorkspaceError as error:
        refusals.append(error)
    stored = next((folder for folder in path.parents if folder.name.startswith("model-")), path)
    assert all(str(stored) in error.cause for error in refusals)


def answers_of(workspace):
    texts = [text_about(topic) for topic in range(8)]
    return [
        (found.hashtag, pytest.approx(found.score, abs=ROUNDING))
        for (found,) in tagdrift.open(workspace.root).suggest(texts, top=1)
    ]


def assert_as_fresh(operator, folder):
    ours, fresh = (
        operator.workspace,
        new_workspace(folder, operator.encoders[0], **operator.settings),
    )
    deliver(fresh, operator.unpruned())
    served = ours.settings.encoder.model
    for model in sorted(map(str, operator.encoders), key=served.__eq__):
        build(fresh := configure(fresh, encoder__model=model))
    for week in ours.weeks():
        stores = ours.week(week), fresh.week(week)
        for name, indexed in stores[0].read_all(Indexed, "index.*").items():
            expected = stores[1].read(name, Indexed)
            assert load_posts(stores[0], indexed).equals(load_posts(stores[1], expected))
            vectors = load_vectors(stores[0], indexed), load_vectors(stores[1], expected)
            assert_same_vectors(*vectors)
            assert_same_drafts(ours, fresh, week, [indexed.pin.fingerprint])
    assert answers_of(ours) == answers_of(fresh)

    build(ours)
    state, expected = WorkspaceState(ours), WorkspaceState(fresh)
    for week in (week for week in ours.weeks() if not state.pruned(week)):
        assert funnel_of(state, week).kept == funnel_of(expected, week).kept
        assert_same_examples(ours, fresh, week)
        for method, scored in scores_of(state, week).items():
            if not is_final(state, scored):
                wanted = score_of(expected, week, method).metrics
                assert scored.metrics == pytest.approx(wanted, abs=ROUNDING), (week, method)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_any_sequence_ends_as_a_fresh_build_without_the_erased(tmp_path, encoders, seed):
    operator = Operator(tmp_path, encoders, seed)
    steps = operator.draw.sample(STEPS, len(STEPS))
    for step in steps:
        getattr(operator, step)()
        refresh_catalog(operator.workspace)  # as a run's last task does
        if operator.ids:
            assert not files_with(operator.workspace.root, operator.ids | operator.authors), step
    build(operator.workspace)
    operator.switch()  # so that both encoders have every post
    # From the oldest week left, or rankers and scores would still know the pruned ones.
    operator.erase(also=[operator.unpruned()[0]["id"]])
    assert_as_fresh(operator, tmp_path / "fresh")
