"""One window of weeks, loaded and ready to answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from tagdrift.encoders.interface import Encoder, load_encoder
from tagdrift.errors import DamagedFile, DamagedLedger
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.methods.interface import PREDICTIONS, Queries
from tagdrift.pipeline.history import load_history
from tagdrift.pipeline.pins import check_own_model
from tagdrift.pipeline.served_window import NothingBuilt, Window, served_window
from tagdrift.pipeline.stages.fit import load_ranker
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import spelling_in
from tagdrift.serving.queries import as_posts
from tagdrift.serving.served import Fit, Served
from tagdrift.serving.suggestions import Explained, Suggestion
from tagdrift.settings.schema import Settings
from tagdrift.storage.checksums import is_intact
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace

Row = tuple[int, str, float]  # of `PREDICTIONS`


@dataclass(frozen=True)
class Snapshot:
    """It goes on answering after its files have been swept, less the posts of the ledger."""

    settings: Settings
    window: Window
    encoder: Encoder
    served: Served
    files: list[Path]  # some are mapped, so damage to them would reach the answers

    def suggest(
        self,
        texts: Sequence[str],
        top: int,
        authors: Sequence[str | None] | None = None,
        explain: bool = False,
    ) -> list[list[Suggestion]]:
        results: list[list[Suggestion]] = [[] for _ in texts]
        if not (fit := self.served.now()):
            return results
        posts = as_posts(texts, authors)
        cleaned = posts["text"].to_list()
        queries = Queries.of(posts, self.encoder.encode(cleaned))
        rows = self._allowed(fit, queries, posts["spellings"].to_list(), top)
        found = [
            Suggestion(fit.spellings.get(key) or spelling_in(cleaned[query], key), round(score, 4))
            for query, key, score in rows
        ]
        positions = posts["position"].to_list()
        for row, each in zip(
            rows, _explained(fit, queries, rows, found) if explain else found, strict=True
        ):
            results[positions[row[0]]].append(each)
        return results

    def outlasts(self, error: Exception) -> bool:
        """Whether it may go on answering after that error has stopped a newer one from loading."""
        if isinstance(error, DamagedFile):
            return all(map(is_intact, self.files))
        return not isinstance(error, NothingBuilt | DamagedLedger)

    def _allowed(self, fit: Fit, queries: Queries, written: list[list[str]], top: int) -> list[Row]:
        """Each query's best, less the hashtags that it has and those that are blocked."""
        present = [set(map(hashtag_key, each)) for each in written]
        spare = len(self._blocked) + max(map(len, present), default=0)
        rows: list[list[Row]] = [[] for _ in present]
        for query, key, score in fit.predictor.predict(queries, top + spare).iter_rows():
            if len(rows[query]) < top and key not in present[query] and key not in self._blocked:
                rows[query].append((query, key, score))
        return [row for each in rows for row in each]

    @cached_property
    def _blocked(self) -> set[str]:
        return {hashtag_key(each).strip().lstrip("#") for each in self.settings.suggest.blocked}


def _explained(
    fit: Fit, queries: Queries, rows: list[Row], suggestions: list[Suggestion]
) -> list[Suggestion]:
    evidence = fit.predictor.evidence(queries, pl.DataFrame(rows, PREDICTIONS, orient="row"))
    return [
        Explained(
            each.hashtag,
            each.score,
            {
                name: round(pieces[name], 4)
                for name in sorted(pieces, key=lambda n: -abs(pieces[n]))
            },
            fit.near_posts.having(key, queries.vectors[query]),
        )
        for (query, key, _), each, pieces in zip(rows, suggestions, evidence, strict=True)
    ]


def latest_snapshot(root: Path, known: Snapshot | None = None) -> Snapshot:
    """What the workspace serves now. That is `known`, at little cost, if nothing has changed."""
    return retry_on_swap(lambda: _load(Workspace.open(root), known))()


def _load(workspace: Workspace, known: Snapshot | None) -> Snapshot:
    ledger_manifest(workspace)  # refuses a damaged ledger
    settings, window = workspace.settings, served_window(workspace)
    files = [
        workspace.week(week).checked(file)
        for week, indexed in window.weeks.items()
        for file in indexed.files.values()
    ]
    if known and known.window == window:
        if known.settings == settings:
            return known
        if known.settings.model_copy(update={"suggest": settings.suggest}) == settings:
            return replace(known, settings=settings)
    history = load_history(workspace, window.weeks, window.pin.fingerprint)
    weights = load_ranker(workspace, window.ranker) if window.ranker else None
    check_own_model(workspace, window.pin)
    encoder = load_encoder(window.pin, settings.device)
    return Snapshot(settings, window, encoder, Served(workspace, history, weights), files)
