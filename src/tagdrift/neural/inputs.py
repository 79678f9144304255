"""A model's inputs: a text's length, its period and author, and its tokens. Needs no torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

EARLIER, LATER = 0, 1
UNDATED = 2  # while the model is asked to guess the period

TIME_TOKENS = "<earlier>", "<later>"  # TempoBERT's, straight after a text's opening token

_CHARACTERS_PER_TOKEN = 100  # no token is longer

_MOST_PLACEHOLDERS = 4  # a made-up tokenizer has its special tokens, and perhaps a blank or two


class TextContext(NamedTuple):
    """What a model may be told of a text besides its words: its extralinguistic context."""

    period: int = LATER
    author: str | None = None


Contexts = Sequence[TextContext]  # one for each text of a batch


def time_ids(tokenizer: Any) -> list[int]:
    """Empty for a model that has none."""
    added = tokenizer.get_added_vocab()
    return [added[token] for token in TIME_TOKENS] if set(TIME_TOKENS) <= set(added) else []


def head(text: str, tokens: int) -> str:
    """Enough of a text for that many tokens, so that a huge one costs nothing."""
    return text[: tokens * _CHARACTERS_PER_TOKEN]


def is_placeholder_tokenizer(tokens: int, special_tokens: int) -> bool:
    """Given no tokenizer files, transformers makes one up, which reads every text alike."""
    return tokens - special_tokens <= _MOST_PLACEHOLDERS
