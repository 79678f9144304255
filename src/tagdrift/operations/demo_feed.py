"""Generated posts that keep arriving, among which a hashtag is born every minute."""

import logging
import random
import time
import uuid
from collections.abc import Iterator

from tagdrift.operations.demo import invented_text, usual_text
from tagdrift.pipeline.intake.posted import save_posts
from tagdrift.platforms.manifests import POSTED, spool_of
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

STEPS_PER_BIRTH, _STEPS_OF_NOTICE, _SECONDS_PER_STEP = 30, 10, 2

_BIRTHS = {
    "KiteFestival": "the kites over the beach|a giant dragon kite|kite flying on the dunes",
    "ChessOpen": "the chess tournament|a queen sacrifice|the grandmaster's endgame",
    "WhaleWatch": "the whale in the harbour|a pod of dolphins|the humpback's calf",
    "JazzNight": "the jazz trio|a saxophone solo|the late jazz set",
    "PotteryClass": "my first clay bowl|the potter's wheel|glazing a teapot",
    "SnowDay": "the snowman next door|sledging down the hill|fresh snow on the roofs",
}


def feed(workspace: Workspace) -> None:
    """It never returns."""
    for _ in steps(workspace):
        time.sleep(_SECONDS_PER_STEP)


def steps(workspace: Workspace) -> Iterator[None]:
    """Each saves a post or two. They are counted by the spool, so a restart goes on."""
    while True:
        step = spool_of(workspace, POSTED).saves
        draw, (birth, age) = random.Random(step), divmod(step, STEPS_PER_BIRTH)
        lap, place = divmod(birth, len(_BIRTHS))
        name, things = list(_BIRTHS.items())[place]
        hashtag, texts = f"#{name}{lap + 1 if lap else ''}", [usual_text(draw)]
        if not age:
            example = f"Did anyone else notice {things.partition('|')[0]}"
            seconds = _STEPS_OF_NOTICE * _SECONDS_PER_STEP
            log.info('%s is first used in %d s. Try "%s" now, and then.', hashtag, seconds, example)
        if age >= _STEPS_OF_NOTICE:
            texts.append(f"{invented_text(draw, things)} {hashtag}")
        posts = [
            {"id": uuid.uuid4().hex, "text": text, "author": f"generated_{draw.randrange(40):02}"}
            for text in texts
        ]
        save_posts(workspace, [posts])
        yield
