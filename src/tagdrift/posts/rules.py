"""The rules by which a post's hashtags are found. Imports no data library."""

from typing import Literal

# TikTok's rule is Instagram's. Labels stand in a column of their own, and never in the text.
HashtagRule = Literal["x", "instagram", "weibo", "labels"]


def with_sign(hashtag: str, rule: HashtagRule) -> str:
    """As it is shown, and would be typed."""
    return {"weibo": "#{}#", "labels": "{}"}.get(rule, "#{}").format(hashtag)
