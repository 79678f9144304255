"""Every kind of evidence that a hashtag suits a post. Each can be added or removed alone."""

from tagdrift.methods.ranker.features import (
    authors,
    hashtags,
    invention,
    neighbours,
    spelling,
    wording,
)
from tagdrift.methods.ranker.features.feature import Piece

PIECES: dict[str, Piece] = {
    "meaning": neighbours.meaning,
    "wording": neighbours.wording,
    "recent": neighbours.recent,
    "centre": wording.centre,
    "keywords": wording.keywords,
    "popularity": hashtags.popularity,
    "spelling": spelling.spelling,
    "invented": invention.invented,
    "own_posts": authors.own_posts,
    "habits": authors.habits,
    "peers": authors.peers,
}
