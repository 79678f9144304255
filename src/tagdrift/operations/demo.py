"""A generated sample in which subjects stay and their hashtags move on, as real ones do."""

import csv
import io
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from tagdrift.errors import UsageError
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.storage.atomic import write_text
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

EXAMPLE = "Fresh bread just came out of the oven"
SAMPLE = "generated-posts.csv"

_WEEKS = 8
_POSTS_PER_WEEK = 240
_WEEKS_PER_HASHTAG = 5, 4, 3  # were it always the same, the ranker would learn when each must end

# What is posted about, and the hashtags that it goes by, one after another.
_SUBJECTS = {
    "a loaf of sourdough|the rye starter|a tray of cinnamon buns|the bakery's new oven": (
        "BakeAlong SourdoughSunday BreadWeek"
    ),
    "the marathon route|a long run in the rain|my new running shoes|hill sprints at dawn": (
        "CouchTo5k MarathonPrep RaceDay"
    ),
    "the meteor shower|Saturn through a telescope|the lunar eclipse|a comet's tail": (
        "MeteorWatch EclipseNight CometSpotting"
    ),
    "the tomato seedlings|a wheelbarrow of compost|the first tulips|pruning the roses": (
        "SeedSwap AllotmentLife HarvestTime"
    ),
    "the late train|a new tram line|the bus timetable|the crowded platform": (
        "RailStrike NewTimetable TramLaunch"
    ),
    "the cup final|a penalty in extra time|our goalkeeper's save|the derby crowd": (
        "CupRun DerbyDay TitleRace"
    ),
    "a mystery novel|the library's reading group|a book of poems|the last chapter": (
        "BookClub PrizeShortlist SummerReads"
    ),
    "the storm warning|flooding by the river|gale force winds|sandbags on our street": (
        "StormWatch FloodAlert BigCleanUp"
    ),
    "a flaky unit test|the compiler upgrade|a tidy pull request|the database migration": (
        "CodeSprint ReleaseWeek BugBash"
    ),
    "a heron by the pond|the nesting swallows|an owl at dusk|migrating geese": (
        "BirdCount NestCam MigrationWatch"
    ),
}
_FRAMES = (
    "Still thinking about {}|Did anyone else notice {}|Nothing beats {}|A few words on {}|"
    "So much to say about {}|Here is a photo of {}|Was not ready for {}|All the talk is of {}"
)
_ENDINGS = "today|this morning|again|tonight|at last|this week|with friends|after work"
_ANY_SUBJECT = ["Weekend", "GoodNews", "Throwback", "LocalLife"]


def set_up_demo(root: Path) -> Workspace:
    """A workspace whose one source is the sample, which ends with the week just gone."""
    workspace = Workspace.at(root)
    sample = workspace.root / SAMPLE
    if not sample.exists():
        if workspace.source_keys():
            raise UsageError(
                f"{workspace.root} holds real posts, and the demo's are generated.",
                "Leave out --workspace, or name a new folder.",
            )
        write_text(sample, sample_csv(Week.of(datetime.now(UTC)).shifted(-1)))
    workspace = Reconfiguration.of(workspace, [str(sample)]).apply()
    return workspace.save_settings(lambda _: {"mlflow.experiment": "generated"})


def sample_csv(last: Week) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([("id", "created_at", "author", "text"), *_posts(last)])
    return text.getvalue()


def invented_text(draw: random.Random, things: str) -> str:
    frame, thing, ending = (draw.choice(s.split("|")) for s in (_FRAMES, things, _ENDINGS))
    return f"{frame.format(thing)} {ending}"


def usual_text(draw: random.Random) -> str:
    """With the hashtag that its subject has when the sample ends."""
    number, things = draw.choice(list(enumerate(_SUBJECTS)))
    return f"{invented_text(draw, things)} #{_hashtag_of(number, _WEEKS - 1)}"


def _hashtag_of(subject: int, week: int) -> str:
    """Subjects change their hashtags in different weeks."""
    lifetime = _WEEKS_PER_HASHTAG[subject % len(_WEEKS_PER_HASHTAG)]
    return list(_SUBJECTS.values())[subject].split()[(week + subject % 2) // lifetime]


def _posts(last: Week) -> Iterator[tuple[str, str, str, str]]:
    draw, ids = random.Random(0), count(1)
    for age, week in enumerate(last.shifted(1 - _WEEKS).through(last)):
        for _ in range(_POSTS_PER_WEEK):
            number, things = draw.choice(list(enumerate(_SUBJECTS)))
            hashtags = [_hashtag_of(number, age)]
            if draw.random() < 0.3:
                hashtags.append(draw.choice(_ANY_SUBJECT))
            words = invented_text(draw, things)
            signs = " ".join(f"#{name}" for name in hashtags) if draw.random() < 0.9 else ""
            time = week.start + timedelta(seconds=draw.randrange(7 * 24 * 3600))
            author = f"generated_{draw.randrange(40):02}"
            text = f"{words} {signs}".strip()
            yield f"generated-{next(ids)}", time.isoformat(), author, text
