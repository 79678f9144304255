"""The ranker's feature groups. Each can be added or removed alone."""

from tagdrift.methods.ranker.features import (
    authors,
    keywords,
    letters,
    neighbours,
    popularity,
    spelling,
)
from tagdrift.methods.ranker.features.group import FeatureGroup

# By the names of `knn.evidence`. A group's docstring says what speaks for a hashtag.
FEATURE_GROUPS: dict[str, FeatureGroup] = {
    "meaning": neighbours.meaning,
    "wording": neighbours.wording,
    "recent": neighbours.recent,
    "latest": neighbours.latest,
    "centre": neighbours.centre,
    "keywords": keywords.keywords,
    "popularity": popularity.popularity,
    "season": popularity.season,
    "spelling": spelling.spelling,
    "letters": letters.letters,
    "own_posts": authors.own_posts,
    "habits": authors.habits,
    "likely_author": authors.likely_author,
}
