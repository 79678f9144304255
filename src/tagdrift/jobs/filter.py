"""The filter stage: every source's rows of a week become that week's posts."""

import polars as pl

from tagdrift.jobs.stage import stage_job
from tagdrift.posts.filter import filter_week
from tagdrift.posts.reasons import Reason
from tagdrift.stages import Stage
from tagdrift.storage.history import load_posts
from tagdrift.storage.ledger import read_ledger
from tagdrift.storage.manifests import FILTER, Filtered
from tagdrift.storage.shelf import Writer
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week


@stage_job(Stage.FILTER)
def filter_posts(survey: Survey, writer: Writer, week: Week, _force: bool) -> None:
    workspace, fingerprint = survey.workspace, survey.wanted_filter(week)
    if not fingerprint:
        return writer.retract_data()
    rows = pl.concat(
        load_posts(workspace.source(key), hydrated, role=week)
        for key, hydrated in survey.rows(week).items()
    )
    ledger = read_ledger(workspace)
    is_erased = ledger.erased.name(rows)
    is_hidden = ledger.hidden.name(rows) & ~is_erased
    allowed, zone = rows.filter(~is_erased & ~is_hidden), survey.settings.read.timezone
    posts, dropped = filter_week(allowed, survey.settings.filter, zone)
    barred = {Reason.ERASED: is_erased, Reason.HIDDEN: is_hidden}
    dropped |= {reason: int(marked.sum()) for reason, marked in barred.items() if marked.any()}
    if posts.is_empty():
        writer.retract_data()  # so that nothing goes on serving the week
    record = posts.with_columns(week=pl.lit(str(week))).rechunk()
    manifest = Filtered(
        fingerprint=fingerprint,
        files={"posts": writer.add("posts.parquet", record.write_parquet)},
        weeks=[week],
        by_id_alone=False,
        rows_in=rows.height,
        dropped=dropped,
        posts=posts.height,
        hashtags=posts["hashtags"].explode().drop_nulls().n_unique(),
    )
    return writer.publish(FILTER, manifest, lambda: Survey(workspace).wanted_filter(week))
