"""What is said of a table that allows no guess."""

import json
from collections.abc import Sequence

from tagdrift.errors import SourceError
from tagdrift.sources.columns import is_a_name
from tagdrift.sources.guessing.sample import SampledColumn, TableSample

_EXAMPLE_LENGTH = 60


def quoted(text: str) -> str:
    """As TOML reads it, and with nothing that could steer a terminal."""
    return "".join(
        letter if letter.isprintable() else json.dumps(letter)[1:-1]
        for letter in json.dumps(text, ensure_ascii=False)
    )


class Ambiguous(SourceError):
    """A table whose columns do not settle where its posts are.

    Only `for_terminal` quotes the table, since what passes for its header may be a post.
    """

    def __init__(self, cause: str, in_full: str) -> None:
        remedy = "Name the column under [read.columns] in tagdrift.toml. `tagdrift read` shows how."
        super().__init__(cause, remedy)
        self._in_full = in_full

    def for_terminal(self) -> str:
        return self._in_full

    def __reduce__(self) -> tuple[type[SourceError], tuple[str, str]]:
        return SourceError, (self.cause, self.remedy)


def several_columns(name: str, candidates: dict[str, list[SampledColumn]]) -> Ambiguous:
    cause = f"{name} has several columns that could be the {_or([*candidates])}"
    lines = [f"{cause}:"]
    lines += (
        f"  {field} = {quoted(column.name)}  such as {quoted(column.first[0][:_EXAMPLE_LENGTH])}"
        for field, columns in candidates.items()
        for column in columns
    )
    lines += ["Name the right one in tagdrift.toml, such as:", "", "[read.columns]"]
    lines += (f"{field} = {quoted(found[0].name)}" for field, found in candidates.items())
    return Ambiguous(f"{cause}.", "\n".join(lines))


def missing_columns(name: str, sample: TableSample, missing: Sequence[str]) -> SourceError:
    needed = [field for field in missing if field != "id"]
    if not (names := [cell.strip() for cell in sample.names if _may_be_shown(cell, sample)]):
        cause = f"{name} holds no posts: it is no table with a time and a text in each row."
        return SourceError(cause, "Save it as a table with a first row such as created_at,text.")
    cause = f"{name} holds no posts: no column has the {_or(needed)} of one."
    lines = [f"{cause} Its columns are: {', '.join(names)}."]
    lines += ["If one of them does, name it in tagdrift.toml:", "", "[read.columns]"]
    lines += (f'{field} = "..."' for field in needed)
    if "id" not in missing and "text" in missing:
        lines += ["", "If it is a list of ids to look up, set `read.id_list = true`."]
    return Ambiguous(cause, "\n".join(lines))


def _may_be_shown(name: str, sample: TableSample) -> bool:
    """A longer one may be a post, unless rows with dates stand under it."""
    is_long_name = name.isprintable() and len(name) <= 100 and "#" not in name[:-1]
    return bool(name.strip()) and (
        is_a_name(name) or (is_long_name and any(column.has_dates for column in sample))
    )


def _or(words: Sequence[str]) -> str:
    return " or ".join(words)
