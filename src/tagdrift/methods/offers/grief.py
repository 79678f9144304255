"""News of a death or an illness, for which no hashtag is offered unasked.

Its words are often those of a corpus's own condolences, so it passes for on topic.
"""

import numpy as np

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.ranker.compiled import Floats, floats

_EXAMPLES = (
    "Someone I love has died.",
    "My father passed away.",
    "I lost my mom last night.",
    "Rest in peace, my dear friend.",
    "We are grieving a death in the family.",
    "The funeral is tomorrow.",
    "I had a miscarriage.",
    "I have been diagnosed with a serious illness.",
    "My wife is in the hospital.",
    "Our dog died.",
    "I miss him so much since he passed.",
    # A static encoder knows a text only by its words, so the nearest kin are each named.
    "My mother died.",
    "My husband passed away.",
    "My son was killed.",
    "We lost my grandma.",
    "My brother died.",
    "My sister passed away.",
    "My dad is in intensive care.",
    "Heartbroken that my daughter has died.",
)
_MOST_POSTS, _BEYOND = 0.95, 0.2  # a quantile, and a share of the way from there to 1


class Grief:
    def __init__(self, encoder: Encoder) -> None:
        self._examples = floats(encoder.encode(_EXAMPLES))

    def nearness(self, vectors: Floats) -> Floats:
        """Each one's highest cosine with the examples."""
        return floats((vectors @ self._examples.T).max(axis=1))

    def limit_among(self, posts: Floats) -> float:
        """The nearness that marks a text. So a corpus that is about grief is not silenced."""
        usual = float(np.quantile(self.nearness(posts), _MOST_POSTS))
        return usual + _BEYOND * (1 - usual)
