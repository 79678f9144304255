"""Erasing without a command, and a post to erase."""

from tagdrift.ledger.requests import queue
from tagdrift.privacy.erasure.carry_out import carry_out
from tagdrift.serving.suggester import Suggester
from tagdrift.tracking.purge import purge_mlflow

TEXT = "zuqmarkword xyqj wvk"
SECRET = {
    "id": "zuqmarkid",
    "created_at": "2021-01-12T10:00:00Z",
    "author": "ZuqMarkWriter",
    "text": f"{TEXT} #ZuqMarkTag",
}


def erase(workspace, ids=(), authors=(), **options):
    return carry_out(workspace, queue(workspace, ids, authors, **options), purge_mlflow)


def suggests_secret(suggester, author=SECRET["author"]):
    suggester = suggester if isinstance(suggester, Suggester) else Suggester(suggester.root)
    # Its author is the one who is offered it for as long as its post is held.
    (found,) = suggester.suggest([TEXT], 50, [author], min_score=0)
    return "ZuqMarkTag" in [suggestion.hashtag for suggestion in found]
