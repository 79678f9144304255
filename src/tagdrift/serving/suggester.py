"""Hashtags for new texts."""

import os
from collections.abc import Iterable, Mapping, Sequence

from tagdrift.errors import UsageError
from tagdrift.pipeline.intake.posted import Added
from tagdrift.serving.follower import Follower
from tagdrift.serving.moments import Moment, moments_of
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.serving.suggestions import Suggestion
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

MAX_TOP = 1_000
MAX_CHARACTERS = 100_000


class Suggester:
    """Serves a workspace's latest weeks, and follows it as new ones are built.

    It takes no lock and writes nothing, and threads may share it.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        workspace = Workspace.at(root)
        self._follower = Follower(
            (workspace if workspace.root.is_dir() else Workspace.open(root)).root
        )

    @property
    def weeks(self) -> list[Week]:
        return list(self._follower.current().window.weeks)

    @property
    def encoder(self) -> str:
        return self._follower.current().window.pin.model

    def suggest(
        self,
        texts: Sequence[str],
        top: int = 5,
        authors: Sequence[str | None] | None = None,
        *,
        min_score: float = 0,
        explain: bool = False,
        at: Moment | Sequence[Moment | None] | None = None,
    ) -> list[list[Suggestion]]:
        """For each text, the best hashtags that it lacks. A text with no word gets none.

        With `explain`, each has its `evidence` and its nearest `posts` too.
        `at` says when they will appear: one time for all, or one for each text.
        """
        _check_arguments(texts, top, authors, min_score)
        asked = zip(texts, authors or [None] * len(texts), moments_of(at, len(texts)), strict=True)
        requests = [SuggestionRequest(*each, top, min_score, explain) for each in asked]
        return self._follower.current().answer(requests).suggestions

    def add(self, posts: Iterable[Mapping[str, object]]) -> Added:
        """Saves published posts, whose hashtags are suggested from now on, here and by servers.

        Each has an `id` and a `text`, and may have `created_at`, `author` and `hashtags`.
        """
        return self._follower.add_all(posts)

    def refresh(self) -> None:
        """Loads new weeks and settings now. Otherwise that happens within a second."""
        self._follower.refresh()


def _check_arguments(
    texts: Sequence[str], top: int, authors: Sequence[str | None] | None, min_score: float
) -> None:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise UsageError("`suggest` takes a list of texts.", 'Write suggest(["a text"]).')
    if not 1 <= top <= MAX_TOP:
        raise UsageError(f"`top` is {top}.", f"Ask for 1 to {MAX_TOP:,} hashtags.")
    if not 0 <= min_score <= 1:
        raise UsageError(f"The least score is {min_score}.", "Scores run from 0 to 1.")
    if authors is not None and len(authors) != len(texts):
        raise UsageError("There are not as many authors as texts.", "Give None where unknown.")
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise UsageError(f"A text is over {MAX_CHARACTERS:,} characters.", "Give one post each.")
