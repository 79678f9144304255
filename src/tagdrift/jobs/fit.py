"""The fit stage: the ranker learns from the window that ends with a week."""

from typing import TYPE_CHECKING

from tagdrift.jobs.stage import stage_job
from tagdrift.predictors.interface import History
from tagdrift.predictors.methods import learn
from tagdrift.predictors.options import RANKER_VERSION
from tagdrift.stages import Stage
from tagdrift.storage.history import history_of, load_weights
from tagdrift.storage.manifests import Ranked, ranker_name
from tagdrift.storage.shelf import Writer
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.predictors.learned.weights import Weights


@stage_job(Stage.FIT)
def fit_ranker(survey: Survey, writer: Writer, week: Week, _force: bool) -> None:
    """Its weights serve while this week is the newest, and score the week that follows."""
    name = ranker_name(survey.encoder)
    if not (fingerprint := survey.wanted_fit(week)):
        return writer.retract(name)
    window, files = survey.window_through(week), {}
    if weights := learn(survey.settings.knn.method, history_of(survey, *window)):
        files["weights"] = writer.add("ranker.txt", lambda file: file.write(weights.trees.encode()))
    manifest = Ranked(
        fingerprint=fingerprint,
        files=files,
        weeks=window,
        settings=survey.fit_settings,
        version=RANKER_VERSION,
    )
    return writer.publish(name, manifest, lambda: Survey(survey.workspace).wanted_fit(week))


def stored_ranker(survey: Survey, week: Week) -> Ranked | None:
    return None if survey.is_stale(week, Stage.FIT) else survey.ranked(week)


def weights_through(survey: Survey, week: Week, history: History) -> "Weights | None":
    """The stage's result for the window that ends with `week`, made here if it is not stored."""
    if ranked := stored_ranker(survey, week):
        return load_weights(survey.workspace, ranked)
    return learn(survey.settings.knn.method, history)
