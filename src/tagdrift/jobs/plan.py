"""Which files and weeks a run has to work on. This is known before Prefect starts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.sources.files import find_files, signature
from tagdrift.stages import Stage
from tagdrift.storage.manifests import SPOOL, Spool
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import INBOX, Workspace
from tagdrift.weeks import Week, span

COLLECTOR = "bluesky:jetstream"  # the source that `tagdrift collect` feeds, which has no files


@dataclass(frozen=True)
class SourceFile:
    source: str  # the entry of the settings that led to it
    path: Path
    key: str  # names its shelf
    fingerprint: str


def all_sources(workspace: Workspace) -> list[str]:
    collector = [COLLECTOR] if workspace.collected().read(SPOOL, Spool) else []
    return list(dict.fromkeys([*workspace.settings.sources, INBOX, *collector]))


def source_files(workspace: Workspace, sources: Iterable[str]) -> list[SourceFile]:
    """Each file once, however many sources lead to it."""
    options = workspace.settings.read.model_dump()
    found: dict[Path, SourceFile] = {}
    for source in filter(COLLECTOR.__ne__, sources):
        for path in find_files(str(workspace.root / Path(source).expanduser())):
            if path not in found and not workspace.owns(path):
                key = digest(workspace.portable(path))
                found[path] = SourceFile(source, path, key, digest(signature(path), options))
    return list(found.values())


def unread_files(survey: Survey, sources: Iterable[str] | None = None) -> list[SourceFile]:
    """Files that are new, have changed, or were read under other settings."""
    workspace, read = survey.workspace, survey.hydrated
    return [
        file
        for file in source_files(workspace, all_sources(workspace) if sources is None else sources)
        if file.key not in read
        or read[file.key].fingerprint != file.fingerprint
        or not workspace.source(file.key).holds(read[file.key])
    ]


def plan_weeks(
    survey: Survey, weeks: Collection[Week] | None, from_stage: Stage | None = None
) -> dict[Week, Stage | None]:
    """The weeks to work on, in order, each with the stage from which it is forced, if it is.

    These are the stale ones among `weeks` (None for all) and among those that they draw on,
    and any others whose ranker and scores are all that is out of date.
    """
    named = set(survey.weeks if weeks is None else weeks).intersection(survey.weeks)
    needed = named.union(*(survey.drawn_on(week) for week in named))
    plan: dict[Week, Stage | None] = {}
    for week in survey.weeks:
        stale = survey.first_stale_stage(week)
        if from_stage and week in named:
            plan[week] = from_stage
        elif from_stage and survey.scores(week) and _closely_follows(survey, week, named):
            plan[week] = Stage.EVALUATE
        elif stale in (Stage.FIT, Stage.EVALUATE) or (
            week in needed and (stale or _needs_sweep(survey, week))
        ):
            plan[week] = None
    return plan


def _closely_follows(survey: Survey, week: Week, named: set[Week]) -> bool:
    """Weeks further on are scored again only if the rebuild changes something."""
    return not named.isdisjoint(survey.last_weeks(week, survey.fixed_window))


def needs_shards(survey: Survey, week: Week, from_stage: Stage | None) -> bool:
    """Whether a planned week has anything to do before it is scored."""
    return any(Stage.INDEX.follows(stage) for stage in (from_stage, survey.first_stale_stage(week)))


def _needs_sweep(survey: Survey, week: Week) -> bool:
    return bool(survey.workspace.week(week).leftovers())


def has_rows(survey: Survey, weeks: list[Week] | None) -> bool:
    return bool(set(weeks or survey.weeks).intersection(survey.weeks))


def require_rows(survey: Survey, weeks: list[Week] | None) -> None:
    """Refuses a request for weeks of which not one has a post."""
    if not survey.weeks:
        raise UsageError(
            f"{survey.workspace.root} has no posts yet.",
            "Name a file, as in `tagdrift run posts.csv`, or put one in its inbox folder.",
        )
    if weeks and not has_rows(survey, weeks):
        raise UsageError(
            f"The sources have no post in {span(weeks)}.", f"They cover {span(survey.weeks)}."
        )
