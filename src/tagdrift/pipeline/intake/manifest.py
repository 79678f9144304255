"""What a source's file gave."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel

from tagdrift.ledger.manifest import CutRows
from tagdrift.posts.rules import HashtagRule
from tagdrift.sources.guess import Guess
from tagdrift.storage.manifest import Counts
from tagdrift.weeks import Week


class Listed(BaseModel, frozen=True):
    """The ids that a list has in one group: a week or, for ids that tell none, a platform."""

    rows: int
    outcomes: Counts = {}  # of distinct ids
    answers: str | None = None  # the fingerprint of the answers that they were joined with


class Hydrated(CutRows, frozen=True):
    """One file's rows. The roles of `files` are weeks, and `ids_role`s if it is a list of ids."""

    source: str  # the entry of the settings that led to the file
    path: str
    rows_read: int
    retained: int  # rows of earlier readings that the file no longer holds
    kept: dict[Week, int]
    dropped: dict[Week, Counts]
    dropped_earlier: dict[Week, Counts] = {}  # of weeks that only earlier readings had rows in
    dropped_undated: Counts
    first_bad_lines: dict[str, list[int]]
    listed: dict[str, Listed] = {}  # by group
    unlisted: Counts = {}  # a list's rows that hold no id
    hashtag_rule: HashtagRule | None = "x"  # of most of its posts; None if it follows the others
    guesses: dict[str, Guess] = {}  # by member, so that a file that grows is read as before
    calendar: str = ""  # a digest of the zone and the order that its dates were read in
    notes: list[str] = []  # on those that this reading made, for the user


def ids_role(group: str) -> str:
    return f"ids.{group}"


def hashtag_rule(files: Iterable[Hydrated]) -> HashtagRule:
    """The rule of most of a workspace's posts, which is the one for texts that are typed."""
    posts = Counter[HashtagRule]()
    for file in files:
        if file.hashtag_rule:
            posts[file.hashtag_rule] += sum(file.kept.values())
    return max(sorted(+posts), key=posts.__getitem__, default="x")
