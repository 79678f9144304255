"""The hashtags that settings and requests name."""

import re
from fnmatch import translate
from functools import lru_cache

from tagdrift.posts.hashtags import hashtag_key, visible
from tagdrift.posts.rules import HashtagRule

_WILDCARDS = re.compile(r"[*?]")


def bare(hashtag: str, rule: HashtagRule) -> str:
    """As a user wrote it, less its signs. A label such as `c#` ends in one of its own."""
    hashtag = visible(hashtag).strip().lstrip("#\uff03")
    return hashtag.rstrip("#") if rule == "weibo" else hashtag


class HashtagPatterns:
    """Hashtags in any case, with or without a sign, where `*` is any letters and `?` is one."""

    def __init__(self, entries: tuple[str, ...], rule: HashtagRule) -> None:
        self._keys = {hashtag_key(bare(entry, rule)) for entry in entries}
        patterns = [
            translate(key.replace("[", "[[]")) for key in self._keys if _WILDCARDS.search(key)
        ]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __contains__(self, key: str) -> bool:
        return key in self._keys or bool(self._pattern and self._pattern.match(key))


patterns_of = lru_cache(16)(HashtagPatterns)
