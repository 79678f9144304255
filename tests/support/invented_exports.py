"""Five invented posts, to be written in the layout of any export."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple


class Post(NamedTuple):
    number: int
    at: datetime
    author: str
    words: str
    hashtag: str

    @property
    def text(self):
        return f"{self.words} #{self.hashtag}"

    @property
    def iso(self):
        return f"{self.at:%FT%TZ}"

    @property
    def unix(self):
        return int(self.at.timestamp())

    @property
    def id(self):
        """As X would have issued it."""
        return str((self.unix * 1000 - 1288834974657 << 22) + 4321)


_WRITTEN = [
    ("ann_b", "The kettle is on again", "Tea"),
    ("cy_d", "Wind all along the coast road", "Vélo"),
    ("ann_b", "First frost on the beans", "Garden"),
    ("eve99", "A second firing, and no cracks", "Kiln"),
    ("flo_g", "Two owls calling after dark", "Birds"),
]
POSTS = [
    Post(
        number, datetime(2024, 3, 14, 9, 3, tzinfo=UTC) + timedelta(days=number, hours=number), *row
    )
    for number, row in enumerate(_WRITTEN)
]


def each(row):
    return list(map(row, POSTS))


def plain(post):
    return {"id": post.id, "created_at": post.iso, "text": post.text, "author": post.author}


def as_meta_writes(text):
    return text.encode().decode("latin-1")
