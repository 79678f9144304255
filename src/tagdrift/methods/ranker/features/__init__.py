"""The ranker's feature groups. Each can be added or removed alone."""

from tagdrift.methods.ranker.features import hashtags, neighbours, spelling
from tagdrift.methods.ranker.features.feature import FeatureGroup

# By the names of `knn.evidence`. A group's docstring says what speaks for a hashtag.
FEATURE_GROUPS: dict[str, FeatureGroup] = {
    "meaning": neighbours.meaning,
    "wording": neighbours.wording,
    "recent": neighbours.recent,
    "centre": hashtags.centre,
    "keywords": hashtags.keywords,
    "popularity": hashtags.popularity,
    "spelling": spelling.spelling,
    "invented": spelling.invented,
    "own_posts": neighbours.own_posts,
    "habits": neighbours.habits,
    "peers": neighbours.peers,
}
