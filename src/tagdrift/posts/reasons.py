"""Why a row of input is not among a week's posts, and how many a source lost to each reason."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from tagdrift.errors import SourceError

if TYPE_CHECKING:
    import polars as pl


_LINES_LOCATED = 5


class Reason(StrEnum):
    MALFORMED = "malformed"
    NO_ID = "no_id"
    BAD_DATE = "bad_date"
    FUTURE_DATE = "future_date"
    NO_TEXT = "no_text"

    NOT_A_POST = "not_a_post"
    NOT_PUBLIC = "not_public"
    NOT_INDEXABLE = "not_indexable"
    REPOST = "repost"
    NO_HASHTAG = "no_hashtag"
    PRUNED = "pruned"
    ERASED = "erased"
    LOST = "lost"

    NOT_TRIED = "not_tried"
    GONE = "gone"
    UNAVAILABLE = "unavailable"
    DELETED = "deleted"
    OTHER_LANGUAGE = "other_language"
    BACKDATED = "backdated"

    HIDDEN = "hidden"
    NO_WORDS = "no_words"
    DUPLICATE_ID = "duplicate_id"
    DUPLICATE_TEXT = "duplicate_text"
    RARE_HASHTAGS = "rare_hashtags"


# Errors in the file rather than choices of ours: the first few are located by line.
BAD_ROWS = (Reason.MALFORMED, Reason.NO_ID, Reason.BAD_DATE, Reason.FUTURE_DATE, Reason.NO_TEXT)


_REMEDIES: dict[str, str] = {
    Reason.NO_HASHTAG: "Only posts with a hashtag are used. If hashtags or labels are in a column "
    "of their own, name it as `hashtags` under [read.columns] in tagdrift.toml.",
    Reason.BAD_DATE: "Write times as 2021-02-22T09:30:00Z, or name the right column as `time` "
    "under [read.columns] in tagdrift.toml.",
    Reason.NOT_INDEXABLE: "A Mastodon post is used only if its author has turned on "
    '"Include public posts in search results", which is off by default.',
    Reason.FUTURE_DATE: "Check the dates, and this machine's clock.",
}


def is_bad_row(dropped: "pl.Expr") -> "pl.Expr":
    return dropped.is_in(list(map(str, BAD_ROWS))).fill_null(False)


@dataclass
class RowCounts:
    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    bad_lines: dict[str, list[int]] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        return self.rows - self.dropped.total()

    @property
    def is_all_bad(self) -> bool:
        return 0 < self.rows == sum(self.dropped[reason] for reason in BAD_ROWS)

    def count(self, batch: "pl.DataFrame") -> None:
        """Adds a batch of `ROW`."""
        self.rows += batch.height
        dropped = batch.select("dropped", "line").drop_nulls("dropped")
        for (reason,), rows in dropped.group_by("dropped"):
            self.dropped[reason] += rows.height
            if reason in BAD_ROWS:
                lines = self.bad_lines.get(reason, []) + rows["line"].head(_LINES_LOCATED).to_list()
                self.bad_lines[reason] = lines[:_LINES_LOCATED]

    def __str__(self) -> str:
        drops = describe_drops(self.dropped, self.bad_lines)
        return f"{self.rows:,} rows, {self.kept:,} kept" + (f"; dropped {drops}" if drops else "")


def describe_drops(dropped: Mapping[str, int], lines: Mapping[str, list[int]] | None = None) -> str:
    """As in `120 no_hashtag, 2 bad_date (line 7, 31)`."""

    def describe(reason: str, count: int) -> str:
        located = (lines or {}).get(reason, [])
        more = ", ..." if count > len(located) else ""
        where = f" (line {', '.join(map(str, located))}{more})" if located else ""
        return f"{count:,} {reason}{where}"

    by_count = sorted(dropped.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(describe(reason, count) for reason, count in by_count)


def no_post_error(source: str, files: Iterable[RowCounts]) -> SourceError:
    """Says why a source whose files have these counts yields no post."""
    by_file = list(files)
    dropped = sum((row_counts.dropped for row_counts in by_file), Counter[str]())
    if not by_file:
        return SourceError(f"No data file is at {source}.", "Name a file, a folder or a glob.")
    if not dropped:
        return SourceError(f"{source} is empty: it has no rows.", "Export it again.")
    lines = by_file[0].bad_lines if len(by_file) == 1 else None
    return SourceError(
        f"{source} yields no post: dropped {describe_drops(dropped, lines)}.",
        _REMEDIES.get(dropped.most_common(1)[0][0], "docs/guides/sources.md explains each reason."),
    )
