"""TempoBERT's tokens: one for each period, straight after a text's opening token."""

from typing import Any

TIME_TOKENS = "<earlier>", "<later>"


def time_ids(tokenizer: Any) -> list[int]:
    """Empty for a model that has none."""
    added = tokenizer.get_added_vocab()
    return [added[token] for token in TIME_TOKENS] if set(TIME_TOKENS) <= set(added) else []
