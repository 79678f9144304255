"""What may be suggested, where the HTTP API listens, and whom it answers."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, SecretStr

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


def _as_browsers_send_it(origin: str) -> str:
    origin = origin.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise ValueError("write each origin in full and with no path, as in https://example.org")
    return _DEFAULT_PORT.sub(r"\1\2", origin)


def _fit_for_a_header(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token is ASCII letters, digits and punctuation, with no space")
    return token


class ApiOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[api]` table of the settings."""

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65_535)
    token: Annotated[SecretStr, AfterValidator(_fit_for_a_header)] | None = None
    allowed_origins: tuple[Annotated[str, AfterValidator(_as_browsers_send_it)], ...] = ()
    show_posts: bool = False  # whether explanations may quote other people's posts


class SuggestOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[suggest]` table of the settings."""

    blocked: tuple[Annotated[str, Field(min_length=1)], ...] = ()  # in any case, or as in "China*"
    share_personal: bool = False  # whether one account's hashtag is offered to others
