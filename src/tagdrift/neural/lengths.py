"""How much of a text is worth reading."""

_CHARACTERS_PER_TOKEN = 100  # no token is longer


def head(text: str, tokens: int) -> str:
    """Enough of a text for that many tokens, so that a huge one costs nothing."""
    return text[: tokens * _CHARACTERS_PER_TOKEN]
