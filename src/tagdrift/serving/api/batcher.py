"""Requests that arrive while the model is busy go through it together, which costs far less."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from tagdrift.serving.requests import Answers, SuggestionRequest

_TEXTS_AT_ONCE = 64


@dataclass(frozen=True)
class _Part:
    requests: Sequence[SuggestionRequest]
    answers: Future[Answers] = field(default_factory=Future)


class Batcher:
    """A worker takes what is there. It never waits for more, so a lone request is not delayed."""

    def __init__(self, answer: Callable[[Sequence[SuggestionRequest]], Answers]) -> None:
        self._answer = answer
        self._waiting: queue.SimpleQueue[_Part | None] = queue.SimpleQueue()

    async def answer(self, requests: Sequence[SuggestionRequest]) -> Answers:
        suggestions = []
        # A long request queues again for each part, so short ones get their turn in between.
        for first in range(0, len(requests) or 1, _TEXTS_AT_ONCE):
            self._waiting.put(part := _Part(requests[first : first + _TEXTS_AT_ONCE]))
            answers = await asyncio.wrap_future(part.answers)
            suggestions += answers.suggestions
        return replace(answers, suggestions=suggestions)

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
            if batch := [part for part in waiting if part.answers.set_running_or_notify_cancel()]:
                self._answer_together(batch)

    def _fill_batch(self, first: _Part) -> list[_Part]:
        parts = [first]
        with suppress(queue.Empty):
            while sum(len(part.requests) for part in parts) < _TEXTS_AT_ONCE:
                if (part := self._waiting.get_nowait()) is None:
                    self._waiting.put(None)  # the signal to stop is for an idle worker
                    break
                parts.append(part)
        return parts

    def _answer_together(self, batch: list[_Part]) -> None:
        try:
            answers = self._answer([request for part in batch for request in part.requests])
        except Exception as error:
            for part in batch:
                part.answers.set_exception(error)
        else:
            found = iter(answers.suggestions)
            for part in batch:
                own = [next(found) for _ in part.requests]
                part.answers.set_result(replace(answers, suggestions=own))
