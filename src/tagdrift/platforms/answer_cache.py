"""Every answer that a platform gave, kept apart from the lists so that no id is paid for twice.

Ids are kept in groups: a week, for ids that tell their time, and otherwise their platform.
"""

import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import polars as pl

from tagdrift.ledger.entries import editing_ledger, read_ledger
from tagdrift.ledger.tombstones import Tombstones
from tagdrift.platforms.answers import PLATFORMS, LookupAnswer, Outcome
from tagdrift.platforms.spool import with_weeks
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import POST, first_reason, week_of
from tagdrift.sources.post_ids import snowflake_time
from tagdrift.sources.reader import rows_from_objects
from tagdrift.storage.manifest import ANSWERS, Parts
from tagdrift.storage.tables import appended, rewritten, scan_parts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

ANSWER = pl.Schema(
    {
        "listed_id": pl.String(),  # the post's own `id` differs for a link or an edited post
        "outcome": pl.String(),
        "reason": pl.String(),  # why there is no post, or why it is dropped; null if it is kept
        "tried_at": pl.Datetime("us", "UTC"),
        **POST,
    }
)
_CONTENT = [name for name in POST if name not in ("id", "created_at")]


def latest_answers(workspace: Workspace, group: str) -> pl.LazyFrame:
    """An `ANSWER` for each id, with its number of `tries`. Hold the lock `sources` to read it."""
    store = workspace.lookups(group)
    answers = scan_parts(store, store.read(ANSWERS, Parts) or Parts(), ANSWER)
    counted = answers.with_columns(tries=pl.len().over("listed_id"))
    return counted.filter(pl.col("listed_id").is_last_distinct())


def save_answers(workspace: Workspace, group: str, answers: Sequence[LookupAnswer]) -> None:
    rows = _rows_of(answers)
    if group not in PLATFORMS:  # an edit made after Sunday midnight does not move the post
        in_week = pl.when(week_of() == group).then("created_at")
        rows = rows.with_columns(pl.coalesce(in_week, snowflake_time(pl.col("listed_id"))))
    with workspace.lookups(group).writing() as writer:
        erased, rows = _without_erased(workspace, rows)
        table = appended(writer, writer.store.read(ANSWERS, Parts) or Parts(), rows)
        if erased:  # so that the lists are seen to be behind, and lose those ids
            table = table.model_copy(update={"fingerprint": uuid.uuid4().hex})
        writer.publish(ANSWERS, with_weeks(table, rows, "created_at"))


def keep_answers(workspace: Workspace, group: str, listed: pl.LazyFrame) -> None:
    """Forgets all but the answers for the `listed_id`s given."""
    with workspace.lookups(group).writing() as writer:
        if table := writer.store.read(ANSWERS, Parts):
            rows = scan_parts(writer.store, table, ANSWER)
            rows = rows.join(listed, on="listed_id", how="semi", maintain_order="left")
            if (kept := rewritten(writer, table, rows)).rows:
                writer.publish(ANSWERS, kept)
            else:
                writer.retract(ANSWERS)


def prune_answers(workspace: Workspace, group: str, was_pruned: Callable[[Week], object]) -> None:
    """Drops pruned weeks' posts. An id with no week keeps its outcome, or it is asked again."""
    with workspace.lookups(group).writing() as writer:
        table = writer.store.read(ANSWERS, Parts)
        pruned = [week for week in (table.weeks if table else []) if was_pruned(week)]
        if group in pruned:
            writer.retract(ANSWERS)
        elif table and pruned and group in PLATFORMS:
            is_pruned = week_of().is_in(pruned).fill_null(False)
            rows = scan_parts(writer.store, table, ANSWER).with_columns(
                *(pl.when(~is_pruned).then(name) for name in _CONTENT),
                reason=pl.when(is_pruned).then(pl.lit(Reason.PRUNED.value)).otherwise("reason"),
            )
            left = {"weeks": [week for week in table.weeks if week not in pruned]}
            writer.publish(ANSWERS, rewritten(writer, table, rows).model_copy(update=left))


def _without_erased(workspace: Workspace, rows: pl.DataFrame) -> tuple[bool, pl.DataFrame]:
    """Whether any is erased, and the others. Each id of such a post joins the ledger."""
    tombstones = read_ledger(workspace).erased
    if not (is_erased := tombstones.matches(rows)).any():
        return False, rows
    is_erased |= rows["id"].is_in(rows["id"].filter(is_erased).implode()).fill_null(False)
    with editing_ledger(workspace) as edit:
        edit.erase(Tombstones.of_ids(tombstones.key, rows.filter(is_erased)), "look-up")
    return True, rows.filter(~is_erased)


def _rows_of(answers: Sequence[LookupAnswer]) -> pl.DataFrame:
    heads = [(answer.listed_id, answer.outcome.value, answer.reason) for answer in answers]
    rows = pl.DataFrame(heads, schema=dict(list(ANSWER.items())[:3]), orient="row")
    # An id with no post yields a row too, which keeps the two frames in step.
    posts = pl.concat(rows_from_objects(answer.post for answer in answers))
    firsts = posts.unique("line", keep="first")
    rows = rows.with_columns(line=pl.int_range(1, pl.len() + 1))
    rows = rows.join(firsts, on="line", how="left", maintain_order="left")
    unread = first_reason({Reason.MALFORMED: pl.col("text").is_null()})
    is_found = pl.col("outcome") == Outcome.FOUND.value
    return rows.with_columns(
        reason=pl.when(is_found).then(pl.coalesce("dropped", unread)).otherwise("reason"),
        tried_at=pl.lit(datetime.now(UTC)),
    ).select(ANSWER.names())
