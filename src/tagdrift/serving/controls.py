"""The hashtags that settings and requests name."""

import re
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

from tagdrift.posts.hashtags import hashtag_key, visible
from tagdrift.posts.rules import HashtagRule
from tagdrift.posts.words import folded

_WILDCARDS = re.compile(r"[*?]")


def bare(hashtag: str, rule: HashtagRule) -> str:
    """As a user wrote it, less its signs. A label such as `c#` ends in one of its own."""
    hashtag = visible(hashtag).strip().lstrip("#\uff03")
    return hashtag.rstrip("#") if rule == "weibo" else hashtag


class HashtagPatterns:
    """Hashtags in any written form, where `*` is any letters and `?` is one."""

    def __init__(self, entries: tuple[str, ...], rule: HashtagRule) -> None:
        keys = {hashtag_key(bare(entry, rule)) for entry in entries}
        self._folded = {*map(folded, keys)}
        patterns = [
            translate(_unaccented(key).replace("[", "[[]"))
            for key in keys
            if _WILDCARDS.search(key)
        ]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __contains__(self, key: str) -> bool:
        return folded(key) in self._folded or bool(
            self._pattern and any(map(self._pattern.match, (folded(key), _unaccented(key))))
        )


def _unaccented(key: str) -> str:
    """A pattern's underscores count, or `*_*` would be every hashtag."""
    return "_".join(map(folded, key.split("_")))


class Prefix(NamedTuple):
    """What has been typed of a hashtag."""

    key: str
    letters: str  # as they are compared

    def is_as_accented_in(self, key: str) -> bool:
        """For a hashtag that has its letters: whether it has any accents that were typed."""
        return self.key.isascii() or self.key.replace("_", "") in key.replace("_", "")


patterns_of = lru_cache(16)(HashtagPatterns)
