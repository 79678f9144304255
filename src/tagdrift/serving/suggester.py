"""Hashtags for new texts."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, overload

from tagdrift.errors import UsageError
from tagdrift.pipeline.intake.posted import Added
from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.arguments import check_favoured, requests_of
from tagdrift.serving.follower import Follower
from tagdrift.serving.moments import Moment
from tagdrift.serving.suggestions import Suggestion
from tagdrift.serving.tables import frames
from tagdrift.serving.tables.table import added_columns, in_batches
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Names = str | Iterable[str | None] | None
Moments = Moment | Iterable[Moment | None] | None


class Suggester:
    """Serves a workspace's latest weeks, and follows it as new ones are built.

    Only `add` writes. Threads may share it.
    """

    def __init__(self, root: str | os.PathLike[str], ranker: Week | None = None) -> None:
        """With `ranker`, it keeps to the one that was fitted in that week."""
        workspace = Workspace.at(root)
        self._follower = Follower(
            (workspace if workspace.root.is_dir() else Workspace.open(root)).root, ranker
        )

    @property
    def weeks(self) -> list[Week]:
        return list(self._follower.current().window.weeks)

    @property
    def encoder(self) -> str:
        return self._follower.current().window.pin.model

    @property
    def hashtag_rule(self) -> HashtagRule:
        return self._follower.current().hashtag_rule

    @overload
    def suggest(
        self, texts: frames.Frame, top: int = 5, authors: Names = None, **options: Any
    ) -> frames.Frame: ...

    @overload
    def suggest(
        self, texts: Iterable[str | None], top: int = 5, authors: Names = None, **options: Any
    ) -> list[list[Suggestion]]: ...

    def suggest(  # type: ignore[misc]  # the overloads leave the keywords to this signature
        self,
        texts: Any,
        top: int = 5,
        authors: Names = None,
        *,
        at: Moments = None,
        prefixes: Names = None,
        exclude: Names = None,
        favour: Names = None,
        min_score: float | None = None,
        explain: bool = False,
    ) -> Any:
        """For each text, a list of the best hashtags that it lacks, which is empty if none fits.

        `texts` is a list or a Series. A pandas or Polars DataFrame comes back as a new one, with
        the columns `suggested` and `scores` added; its rows' own authors and times are used.

        `authors`, `at` (when it will appear) and `prefixes` (the start of a hashtag to complete)
        are each one value for all texts, or one for each. Any value may be missing.
        `exclude` and `favour` are hashtags never to offer, and to move up.
        `min_score` replaces the default test of what fits; with 0 there is none.
        With `explain`, each suggestion has its `evidence` and its nearest `posts` too.
        """
        frame = texts if frames.is_frame(texts) else None
        if frame is not None:
            if explain:
                raise UsageError("A frame has no room for `explain`.", "Give its column of texts.")
            posts = frames.posts_of(frame, Workspace.at(self._follower.root).settings.read)
            texts = posts["texts"]
            authors = posts["authors"] if authors is None else authors
            at = posts["at"] if at is None else at
        requests = requests_of(
            texts,
            top=top,
            authors=authors,
            at=at,
            prefixes=prefixes,
            exclude=exclude,
            favour=favour,
            min_score=min_score,
            explain=explain,
        )
        window = self._follower.current()
        check_favoured(requests, window.hashtag_rule)
        batches = in_batches(requests, size=lambda request: len(request.text))
        found = (row for batch in batches for row in window.answer(batch).suggestions)
        return list(found) if frame is None else frames.with_added(frame, added_columns(found))

    def add(self, posts: Iterable[Mapping[str, object]]) -> Added:
        """Saves published posts, whose hashtags are suggested from now on, here and by servers.

        Each has an `id` and a `text`, and may have `created_at`, `author` and `hashtags`.
        """
        return self._follower.add_all(posts)

    def refresh(self) -> None:
        """Loads new weeks and settings now. Otherwise that happens within a second."""
        self._follower.refresh()
