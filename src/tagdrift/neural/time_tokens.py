"""TempoBERT's tokens: one for each period, straight after a text's opening token."""

from typing import Any

from tagdrift.errors import ModelError

TIME_TOKENS = "<earlier>", "<later>"


def time_ids(tokenizer: Any) -> list[int]:
    """Empty for a model that has none."""
    added = tokenizer.get_added_vocab()
    return [added[token] for token in TIME_TOKENS] if set(TIME_TOKENS) <= set(added) else []


def require_time_ids(ids: list[int], model: str) -> None:
    if not ids:
        raise ModelError(
            f"{model} has no time tokens.",
            "Give --model a folder that `tagdrift adapt --method time-masking` made.",
        )
