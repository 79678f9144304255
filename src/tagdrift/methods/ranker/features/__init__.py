"""The ranker's feature groups. Each can be added or removed alone."""

from tagdrift.methods.ranker.features import (
    authors,
    hashtags,
    neighbours,
    new_hashtags,
    profiles,
    spelling,
)
from tagdrift.methods.ranker.features.feature import FeatureGroup

# By the names of `knn.evidence`. A group's docstring says what speaks for a hashtag.
FEATURE_GROUPS: dict[str, FeatureGroup] = {
    "meaning": neighbours.meaning,
    "wording": neighbours.wording,
    "recent": neighbours.recent,
    "centre": profiles.centre,
    "keywords": profiles.keywords,
    "popularity": hashtags.popularity,
    "spelling": spelling.spelling,
    "invented": new_hashtags.invented,
    "own_posts": authors.own_posts,
    "habits": authors.habits,
    "peers": authors.peers,
}
