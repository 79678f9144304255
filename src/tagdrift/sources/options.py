"""How files are read. Commands import this at start-up, so it imports no data library."""

from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, field_validator

from tagdrift.posts.rules import HashtagRule

NONE = "none"


class Columns(BaseModel, frozen=True, extra="forbid"):
    """The `[read.columns]` table. A file that lacks a named column is read as if none were named.

    `NONE` for the id, the author or the hashtags says that no column holds them.
    """

    id: str = Field("", description="The column of post ids or post URLs.")
    time: str = Field("", description="The column that says when a post was written.")
    text: str = Field("", description="The column of post texts.")
    author: str = Field("", description="The column of authors' handles.")
    author_id: str = Field("", description="The column of authors' stable ids.")
    hashtags: str = Field("", description="The column that lists a post's hashtags or labels.")


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[read]` table of the settings."""

    date_order: Literal["auto", "day-first", "month-first"] = Field(
        "auto", description="How to read 01/02/2021 in a file that does not settle it."
    )
    timezone: str = Field(
        "UTC", description="The zone of times that name none, such as Europe/Paris."
    )
    encoding: str = Field(
        "utf-8", description="The encoding of files that are not Unicode, such as cp1252."
    )
    id_list: bool = Field(
        False, description="Take every table that has ids and no text column as a list of ids."
    )
    round_ids: bool = Field(
        False, description="Accept long ids that end in zeros, as if a spreadsheet had cut them."
    )
    # Left out of a file's fingerprint until they are set, so that no stored file counts as unread.
    hashtags: Literal["auto", "x", "instagram", "tiktok", "weibo", "labels"] = Field(
        "auto",
        description="Whose rule finds the hashtags in a text, or `labels` for a column of labels.",
        exclude_if="auto".__eq__,
    )
    label_separator: str = Field(
        "auto",
        description='What stands between two labels in a cell, or "" if a cell is one label.',
        exclude_if="auto".__eq__,
    )
    columns: Columns = Field(Columns(), description="Columns whose names are not the usual ones.")

    @property
    def rule(self) -> HashtagRule | None:
        if self.hashtags == "auto":
            return None
        return "instagram" if self.hashtags == "tiktok" else self.hashtags

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            return name if name == "UTC" else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("must be a time zone such as UTC or Europe/Paris") from None

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError("must be an encoding such as utf-8, cp1252 or shift_jis") from None
        return name
