"""Given no tokenizer files, transformers makes up a tokenizer, which reads every text alike."""

_MOST_PLACEHOLDERS = 4  # such a one has its special tokens, and perhaps a blank or two


def is_made_up(tokens: int, special_tokens: int) -> bool:
    return tokens - special_tokens <= _MOST_PLACEHOLDERS
