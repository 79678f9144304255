"""The index stage: a week's vectors become its shards."""

from functools import partial

from tagdrift.jobs.stage import stage_job
from tagdrift.search.building import build_shards
from tagdrift.search.shards import write_shard
from tagdrift.stages import Stage
from tagdrift.storage.history import load_vectors
from tagdrift.storage.manifests import Indexed, index_name
from tagdrift.storage.pins import as_recorded
from tagdrift.storage.shelf import Writer
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week


@stage_job(Stage.INDEX)
def index_posts(survey: Survey, writer: Writer, week: Week, _force: bool) -> None:
    if survey.is_stale(week, Stage.ENCODE):
        return None  # another run has refiltered the week since; it stays stale for the next pass
    filtered, encoded = survey.filtered(week), survey.encoded(week)
    fingerprint, name = survey.wanted_index(week), index_name(survey.encoder)
    if not (filtered and encoded and fingerprint and survey.pin):
        return writer.retract(name)
    vectors = load_vectors(writer.shelf, encoded)
    built = build_shards(vectors, survey.settings.search, survey.settings.device)
    shards = {
        f"shard-{number}": writer.add("shard.faiss", partial(write_shard, index))
        for number, index in enumerate(built)
    }
    manifest = Indexed(
        fingerprint=fingerprint,
        files={"posts": filtered.files["posts"], "vectors": encoded.files["vectors"], **shards},
        weeks=[week],
        pin=as_recorded(survey.workspace, survey.pin),
        posts=filtered.posts,
        shards=len(shards),
    )
    return writer.publish(name, manifest)
