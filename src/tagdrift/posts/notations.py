"""How each platform writes hashtags in a text. X's rule itself is in `hashtags`."""

import polars as pl

from tagdrift.posts.hashtags import find_hashtags
from tagdrift.posts.rules import HashtagRule

_LINK = r"(?i)https?://[!-~]+"
# A topic may hold spaces, but has none at either end. A super topic ends in [超话].
_TOPIC = r"#([^#\s\[](?:[^#\n\[]{0,62}[^#\s\[])?)(?:\[[^#\]]{1,4}\])?#"


def hashtags_by(rule: HashtagRule, text: pl.Expr) -> pl.Expr:
    """Each text's hashtags in order, as written and without signs."""
    match rule:
        case "x":
            return find_hashtags(text)
        case "instagram":  # a sign needs no space before it: `#a#b`, `word#a`
            return find_hashtags(text.str.replace_all(_LINK, " ").str.replace_all("[#＃]", " $0"))
        case "weibo":
            return text.str.extract_all(_TOPIC).list.eval(pl.element().str.extract(_TOPIC))
        case "labels":
            return text.str.extract_all(r"[^\s\S]")


def as_stored(rule: HashtagRule, text: pl.Expr) -> pl.Expr:
    """With `#topic#` as `#topic `, or the words after it would pass for one more hashtag."""
    if rule != "weibo":
        return text
    spaced = text.str.replace_all(_TOPIC, " #${1} ")
    return spaced.str.replace_all(" {2,}", " ").str.strip_chars(" ")
