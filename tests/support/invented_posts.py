"""Posts that follow a planted rule: each topic has its own words and its own hashtag."""

import csv
import random
import string
from datetime import timedelta

from tagdrift.weeks import parse_weeks

TOPICS = 8
WORDS = [first + second for first in string.ascii_lowercase for second in "aeiou"]


def words_of(topic):
    return WORDS[topic * 6 : topic * 6 + 6]


def text_about(topic):
    """A text that should get the hashtag `Topic<topic>`."""
    return " ".join(words_of(topic))


def invent_posts(weeks, per_week=40, seed=0, first_topic=0):
    """Rows for a range of weeks. A week's rows do not depend on the range."""
    rows = []
    for week in parse_weeks(weeks):
        draw = random.Random(f"{week} {seed}")
        for number in range(per_week):
            topic = first_topic + number % TOPICS
            words = draw.sample(words_of(topic), 5) + draw.sample(WORDS[TOPICS * 6 :], 2)
            extra = [f"#extra{draw.randrange(6)}"] if draw.random() < 0.3 else []
            rows.append(
                {
                    "id": f"post-{seed}-{week}-{number}",
                    "created_at": (week.start + timedelta(minutes=number + 1)).isoformat(),
                    "author": f"writer{draw.randrange(12)}",
                    "text": " ".join([*words, f"#Topic{topic}", *extra]),
                }
            )
    return rows


def invent_new_topics(weeks, per_week=40):
    """About the topics from `TOPICS` on, whose hashtags `invent_posts` never has."""
    return invent_posts(weeks, per_week, first_topic=TOPICS)


def with_hashtag_inside(post):
    """Its last hashtag stands after its second word, so that it can be written out."""
    first, second, *words, hashtag = post["text"].split()
    return post | {"text": " ".join([first, second, hashtag, *words])}


def write_posts(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["id", "created_at", "author", "text"])
        writer.writeheader()
        writer.writerows(rows)
    return path
