"""Asking a platform for the ids of one group, and keeping its answers batch by batch."""

import logging
from collections import Counter, deque
from contextlib import AbstractContextManager, closing

from filelock import Timeout

from tagdrift.pipeline.intake.id_lists.plan import due_ids, watched_lists
from tagdrift.pipeline.intake.id_lists.rows import catch_lists_up
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answer_cache import prune_answers, save_answers
from tagdrift.platforms.answers import PLATFORMS, Client, Token, platform_of
from tagdrift.platforms.budget import Budget, dollars
from tagdrift.platforms.clients.bluesky import BlueskyClient
from tagdrift.platforms.clients.mastodon import MastodonClient
from tagdrift.platforms.clients.x import XClient
from tagdrift.posts.reasons import describe_drops
from tagdrift.progress import progress_bar
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


def look_up_ids(workspace: Workspace, group: str, x_token: Token, force: bool = False) -> None:
    """Looks up what is due of a week, or of a platform's ids that have no week.

    Raises `PlatformError` if it has to stop, with all that it got until then kept.
    """
    if not any(group in source.listed for source in WorkspaceState(workspace).hydrated.values()):
        return
    platform = platform_of(group)
    with _turn_at(workspace, platform):
        with workspace.lock("sources"):
            catch_lists_up(workspace)
            state = WorkspaceState(workspace)
            ids = due_ids(state, watched_lists(state), group, force)
        if not ids:
            return
        try:
            with closing(_client(workspace, platform, x_token)) as client:
                _ask_for_all(workspace, group, client, ids)
        finally:
            with workspace.lock("sources"):
                prune_answers(workspace, group, WorkspaceState(workspace).pruned)
                catch_lists_up(workspace)


def _turn_at(workspace: Workspace, platform: str) -> AbstractContextManager[object]:
    """One run asks a platform at a time, and the next sees what it got."""
    lock = workspace.lock(f"lookups-{platform}")
    try:
        return lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another run that is asking %s.", PLATFORMS[platform])
        return lock.acquire()


def _client(workspace: Workspace, platform: str, x_token: Token) -> Client:
    options = workspace.settings.platforms
    if platform == "x":
        return XClient(options, x_token(), Budget(workspace))
    return BlueskyClient(options) if platform == "bluesky" else MastodonClient(options)


def _ask_for_all(workspace: Workspace, group: str, client: Client, ids: list[str]) -> None:
    what = f"{len(ids):,} ids on {PLATFORMS[platform_of(group)]}"
    what += "" if group in PLATFORMS else f" for {group}"
    cost = dollars(len(ids) * Budget(workspace).price)
    log.info("Looking up %s%s.", what, f", for at most {cost}" if platform_of(group) == "x" else "")
    waiting, unanswered, outcomes = deque(ids), set(ids), Counter[str]()
    with progress_bar("looking up", len(ids), "ids") as bar:
        while unanswered:
            if group not in PLATFORMS and WorkspaceState(workspace).pruned(Week(group)):
                return
            batch: list[str] = []
            while waiting and len(batch) < client.batch_size:
                if (post_id := waiting.popleft()) in unanswered:  # or an edit of it has come
                    batch.append(post_id)
            answers = client.look_up(batch)
            save_answers(workspace, group, answers)
            asked = [answer for answer in answers if answer.listed_id in unanswered]
            unanswered.difference_update(answer.listed_id for answer in asked)
            waiting.extendleft(post_id for post_id in reversed(batch) if post_id in unanswered)
            outcomes.update(answer.outcome.value for answer in asked)
            bar.update(len(asked))
    log.info("Answers: %s.", describe_drops(outcomes))
