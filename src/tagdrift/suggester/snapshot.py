"""One window of weeks, loaded and ready to answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tagdrift.encoders.interface import Encoder, load_encoder
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.predictors.interface import Queries
from tagdrift.settings.schema import Settings
from tagdrift.storage.history import load_history
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.workspace import Workspace
from tagdrift.suggester.queries import as_posts
from tagdrift.suggester.served import Served
from tagdrift.suggester.window import Window, served_window


@dataclass(frozen=True, slots=True)
class Suggestion:
    hashtag: str  # in its most common spelling, without the sign
    score: float


@dataclass(frozen=True)
class Snapshot:
    """It goes on answering after its files have been swept, less the posts of the ledger."""

    settings: Settings
    window: Window
    encoder: Encoder
    served: Served

    def suggest(
        self, texts: Sequence[str], top: int, authors: Sequence[str | None] | None = None
    ) -> list[list[Suggestion]]:
        results: list[list[Suggestion]] = [[] for _ in texts]
        predictor, spellings = self.served.now()
        if not predictor:
            return results
        posts = as_posts(texts, authors)
        queries = Queries.of(posts, self.encoder.encode(posts["text"].to_list()))
        positions = posts["position"].to_list()
        present = [set(map(hashtag_key, each)) for each in posts["spellings"].to_list()]
        predictions = predictor.predict(queries, top + max(map(len, present), default=0))
        for query, hashtag, score in predictions.iter_rows():
            result = results[positions[query]]
            if len(result) < top and hashtag not in present[query]:
                result.append(Suggestion(spellings[hashtag], round(score, 4)))
        return results


def latest_snapshot(root: Path, known: Snapshot | None = None) -> Snapshot:
    """What the workspace serves now. That is `known`, at little cost, if nothing has changed."""
    return despite_swaps(lambda: _load(Workspace.open(root), known))


def _load(workspace: Workspace, known: Snapshot | None) -> Snapshot:
    settings, window = workspace.settings, served_window(workspace)
    if known and (known.settings, known.window) == (settings, window):
        return known
    history = load_history(workspace, window.weeks, window.pin.fingerprint)
    encoder = load_encoder(window.pin, settings.device)
    return Snapshot(settings, window, encoder, Served(workspace, history))
