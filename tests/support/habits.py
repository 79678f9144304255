"""Posts whose hashtags follow rules that only some kind of evidence can find."""

import random
from datetime import timedelta

from support.invented_posts import TOPICS, WORDS, words_of

from tagdrift.weeks import parse_weeks

WRITERS = 10
FILLER = WORDS[TOPICS * 6 :]


def posts_with_habits(weeks, per_week=140):
    """Each has its topic's hashtag. Most have their writer's, and some a word of their own."""
    rows = []
    for week in parse_weeks(weeks):
        draw = random.Random(week)
        for number in range(per_week):
            topic, writer = draw.randrange(TOPICS), draw.randrange(WRITERS)
            words = draw.sample(words_of(topic), 5) + draw.sample(FILLER, 2)
            hashtags = [f"Topic{topic}", *[f"Sign{writer}"] * (draw.random() < 0.7)]
            if draw.random() < 0.3:
                coined = "".join(draw.choices("qxzkw", k=9))
                words.insert(draw.randrange(7), coined)
                hashtags.append(coined)
            rows.append(
                {
                    "id": f"habit-{week}-{number}",
                    "created_at": (week.start + timedelta(days=7 * number / per_week)).isoformat(),
                    "author": f"Writer{writer}",
                    "text": " ".join([*words, *(f"#{name}" for name in hashtags)]),
                }
            )
    return rows
