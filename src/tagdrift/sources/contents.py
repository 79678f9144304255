"""What a first look at a file finds, and whether that makes it posts, ids or neither."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tagdrift.errors import SourceError
from tagdrift.sources.columns import Header, listed
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream

SAMPLE_ROWS = 100

_DATE_OR_PROSE = re.compile(r"^\s*\d{1,4}[-/.]\d\d?[-/.]\d|\d:\d\d|(^|\s)#[^\W\d]|(\S\s+\S+){4}")


@dataclass(frozen=True)
class Contents:
    stream: Stream
    raw_posts: Callable[[], Iterator[pl.DataFrame]]  # reads the whole stream, in batches
    header: Header | None = None  # None where the layout is a platform's own
    names: Sequence[str] = ()
    sample: Sequence[object] = ()  # cells of the first rows

    def is_id_list(self, options: ReadOptions) -> bool:
        if not self.header or self.header.missing not in (["text"], ["time", "text"]):
            return False
        # Times or sentences beside the ids belong to posts whose columns have unusual names.
        has_posts = any(_DATE_OR_PROSE.search(str(cell)[:500]) for cell in self.sample)
        return options.id_list or ("time" in self.header.missing and not has_posts)

    def refusal(self, options: ReadOptions) -> SourceError | None:
        """Why posts cannot be read from it, if they cannot."""
        if not self.header or not (missing := self.header.missing):
            return None
        if self.is_id_list(options):
            cause = "is a list of ids, with no text."
            remedy = "Its posts have to be looked up. If it has texts, set `read.columns.text`."
            return self.stream.error(cause, remedy)
        settings = ", ".join(f"`read.columns.{field}`" for field in missing)
        remedy = f"Set {settings} in tagdrift.toml."
        if "id" not in missing and "text" in missing:
            remedy += " If it is a list of ids to look up, set `read.id_list = true`."
        if not (found := listed(self.names)):
            cause = "has no known layout and no row of column names."
            return self.stream.error(cause, "Add a first row such as id,created_at,text.")
        cause = f"has no {' or '.join(missing)} column. Its columns are: {found}."
        return self.stream.error(cause, remedy)
