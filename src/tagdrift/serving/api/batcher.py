"""Requests that arrive while the model is busy go through it together, which costs far less."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from tagdrift.serving.suggestions import Suggestion

Suggestions = list[list[Suggestion]]
Moments = Sequence[datetime | None]
Suggest = Callable[[Sequence[str], int, Sequence[str | None], bool, Moments], Suggestions]

_TEXTS_AT_ONCE = 64


@dataclass(frozen=True)
class _Part:
    texts: Sequence[str]
    authors: Sequence[str | None]
    moments: Moments
    top: int
    explain: bool
    answer: Future[Suggestions] = field(default_factory=Future)


class Batcher:
    """A worker takes what is there. It never waits for more, so a lone request is not delayed."""

    def __init__(self, suggest: Suggest) -> None:
        self._suggest = suggest
        self._waiting: queue.SimpleQueue[_Part | None] = queue.SimpleQueue()

    async def suggest(
        self,
        texts: Sequence[str],
        top: int,
        authors: Sequence[str | None],
        explain: bool,
        moments: Moments,
    ) -> Suggestions:
        results: Suggestions = []
        # A long request queues again for each part, so short ones get their turn in between.
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            some = slice(first, first + _TEXTS_AT_ONCE)
            part = _Part(texts[some], authors[some], moments[some], top, explain)
            self._waiting.put(part)
            results += await asyncio.wrap_future(part.answer)
        return results

    @contextmanager
    def working(self, workers: int) -> Iterator[None]:
        for _ in range(workers):
            threading.Thread(target=self._work, daemon=True).start()
        try:
            yield
        finally:
            for _ in range(workers):
                self._waiting.put(None)

    def _work(self) -> None:
        while first := self._waiting.get():
            waiting = self._fill_batch(first)
            parts = [part for part in waiting if part.answer.set_running_or_notify_cancel()]
            for explain in (False, True):
                if batch := [part for part in parts if part.explain is explain]:
                    self._answer(batch, explain)

    def _fill_batch(self, first: _Part) -> list[_Part]:
        parts = [first]
        with suppress(queue.Empty):
            while sum(len(part.texts) for part in parts) < _TEXTS_AT_ONCE:
                if (part := self._waiting.get_nowait()) is None:
                    self._waiting.put(None)  # the signal to stop is for an idle worker
                    break
                parts.append(part)
        return parts

    def _answer(self, batch: list[_Part], explain: bool) -> None:
        texts = [text for part in batch for text in part.texts]
        authors = [author for part in batch for author in part.authors]
        moments = [moment for part in batch for moment in part.moments]
        try:
            top = max(part.top for part in batch)
            results = iter(self._suggest(texts, top, authors, explain, moments))
        except Exception as error:
            for part in batch:
                part.answer.set_exception(error)
        else:
            for part in batch:
                part.answer.set_result([next(results)[: part.top] for _ in part.texts])
