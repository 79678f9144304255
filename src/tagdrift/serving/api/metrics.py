"""`GET /metrics`. No label holds anything of a post."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from math import nan
from statistics import fmean
from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    Summary,
)
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagdrift.pipeline.intake.posted import Added
from tagdrift.serving.api.messages import Health
from tagdrift.serving.requests import Answers

_ROUTES = {"suggest", "trends", "posts", "erasures", "health", "metrics"}
_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)
_RECENT = 1_000  # posts or texts
_EXAMPLE = "tagdrift_recall_at_5 0.77\ntagdrift_newest_post_age_seconds 0.4\n"


class Metrics:
    def __init__(self, health: Callable[[], Health]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "tagdrift", "registry": registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **ours)
        self.seconds = Histogram(
            "request_duration_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **ours
        )
        self._texts = Counter(
            "answers", "Texts answered, by whether with nothing.", ["empty"], **ours
        )
        self._posts = Counter("posts", "Posts sent here: kept, or why not.", ["outcome"], **ours)
        self._recall = Summary("post_recall_at_5", "Of each arriving post that was scored.", **ours)
        self._recent_recall: deque[float] = deque(maxlen=_RECENT)
        self._recent_empty: deque[bool] = deque(maxlen=_RECENT)

        def gauge(name: str, meaning: str, value: Callable[[], float]) -> None:
            Gauge(name, meaning, **ours).set_function(value)

        gauge("recall_at_5", "Of the latest such posts.", lambda: _mean(self._recent_recall))
        gauge("empty_answer_ratio", "Of the latest texts.", lambda: _mean(self._recent_empty))
        gauge("newest_post_age_seconds", "Of those served.", lambda: _age(health().newest_post))
        gauge("live_posts", "Served, and not yet built.", lambda: health().live_posts or 0)

    def count_answers(self, answers: Answers) -> None:
        for found in answers.suggestions:
            self._texts.labels(str(not found).lower()).inc()
            self._recent_empty.append(not found)

    def count_posts(self, added: Added) -> None:
        for outcome, posts in {"kept": added.kept, **added.dropped}.items():
            self._posts.labels(outcome).inc(posts)

    def count_recall(self, recalls: Iterable[float]) -> None:
        for recall in recalls:
            self._recall.observe(recall)
            self._recent_recall.append(recall)


class Metered:
    """Counts and times every request, refused ones too."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                name = scope["path"].removeprefix("/").partition("/")[0]
                route = f"/{name}" if name in _ROUTES else "other"
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, counting)


def routes(metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.get(
        "/metrics",
        operation_id="metrics",
        response_class=PlainTextResponse,
        response_description="In Prometheus's text format.",
        responses={200: {"content": {"text/plain": {"example": _EXAMPLE}}}},
    )
    async def scrape() -> PlainTextResponse:
        """Requests, latency, empty answers, the newest post's age, and recall on arriving posts."""
        text = generate_latest(metrics.registry)
        return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [nan])


def _age(moment: datetime | None) -> float:
    return (datetime.now(UTC) - moment).total_seconds() if moment else nan
