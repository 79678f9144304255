"""The `[platforms]` table. Light to import: every command reads it."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, HttpUrl, WebsocketUrl

TOKEN_VARIABLE = "TAGDRIFT_X_TOKEN"

Days = Annotated[float, Field(ge=0, le=36_500)]


class XOptions(BaseModel, frozen=True, extra="forbid"):
    url: HttpUrl = Field(HttpUrl("https://api.x.com"), description="Where X's API is.")
    max_spend: float = Field(
        0, ge=0, le=1e9, description="The dollars that the workspace may ever spend, in all."
    )
    price: float = Field(0.005, ge=1e-6, le=1e3, description="Dollars for each post returned.")
    secret_block: str = Field(
        "tagdrift-x-token",
        description=f"The Prefect Secret that holds the token, if {TOKEN_VARIABLE} is not set.",
    )
    vocabulary: Literal["tweet", "post"] = Field(
        "tweet", description="Whether requests name `tweet.fields` or `post.fields`."
    )


class BlueskyOptions(BaseModel, frozen=True, extra="forbid"):
    url: HttpUrl = Field(HttpUrl("https://public.api.bsky.app"), description="The AppView to ask.")


class MastodonOptions(BaseModel, frozen=True, extra="forbid"):
    servers: dict[str, HttpUrl] = Field(
        {}, description="Hosts that you trust, each with its address, which may be a private one."
    )


class CollectOptions(BaseModel, frozen=True, extra="forbid"):
    enabled: bool = Field(
        False, description="Whether `tagdrift up` and Compose keep `tagdrift collect` running."
    )
    url: WebsocketUrl = Field(
        WebsocketUrl("wss://jetstream2.us-east.bsky.network/subscribe"),
        description="The Jetstream to follow. A path under /xrpc/ means version 2.",
    )
    languages: tuple[Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}(-\w+)*$")], ...] = Field(
        (), description="Keep only posts in these languages, such as en. None means all."
    )
    max_age_days: Days = Field(
        7, description="Drop a post that claims to be older than this when it arrives."
    )
    save_seconds: float = Field(30, gt=0, description="How often posts and cursor are saved.")


class PlatformOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[platforms]` table of the settings."""

    retry_days: tuple[Days, ...] = Field(
        (1, 7, 30), description="The days between one try of an unavailable id and the next."
    )
    attempts: int = Field(6, ge=1, le=20, description="How often a request that fails is sent.")
    pause_seconds: float = Field(
        1, gt=0, le=60, description="The pause after a fault. It doubles with each further one."
    )
    max_wait_seconds: float = Field(
        960, ge=0, le=86_400, description="A rate limit that lasts longer stops the look-ups."
    )
    x: XOptions = XOptions()
    bluesky: BlueskyOptions = BlueskyOptions()
    mastodon: MastodonOptions = MastodonOptions()
    collect: CollectOptions = CollectOptions()
