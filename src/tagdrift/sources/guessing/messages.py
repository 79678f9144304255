"""What is said of a guess, and of a table that allows none."""

import json
from collections.abc import Sequence

from tagdrift.errors import SourceError
from tagdrift.sources.columns import Header, is_a_name
from tagdrift.sources.guessing.sample import SampledColumn, TableSample

_RULES = {
    "x": "hashtags by X's rule",
    "instagram": "hashtags by the rule of Instagram and TikTok",
    "weibo": "hashtags by Weibo's rule",
}
_SEPARATORS = {"auto": "", "": ", one to a cell", " ": ", split at spaces"}
_EXAMPLE_LENGTH = 60


def quoted(text: str) -> str:
    """As TOML reads it, and with nothing that could steer a terminal."""
    return "".join(
        letter if letter.isprintable() else json.dumps(letter)[1:-1]
        for letter in json.dumps(text, ensure_ascii=False)
    )


class Ambiguous(SourceError):
    """Its own message quotes no value, since it may reach a log. See `for_terminal`."""

    def __init__(self, name: str, candidates: dict[str, list[SampledColumn]]) -> None:
        self._name, self._candidates = name, candidates
        lines = (f"{field} = {quoted(found[0].name)}" for field, found in candidates.items())
        paste = "Name the right one in tagdrift.toml, such as:\n\n[read.columns]\n"
        super().__init__(self._cause(has_examples=False), paste + "\n".join(lines))

    def for_terminal(self) -> str:
        return f"{self._cause(has_examples=True)}\n{self.remedy}"

    def _cause(self, has_examples: bool) -> str:
        lines = [f"{self._name} has several columns that could be the {_or([*self._candidates])}:"]
        for field, columns in self._candidates.items():
            for column in columns:
                example = f"  such as {quoted(column.first[0][:_EXAMPLE_LENGTH])}"
                lines.append(f"  {field} = {quoted(column.name)}{example * has_examples}")
        return "\n".join(lines + ["`tagdrift read` shows a value of each."] * (not has_examples))

    def __reduce__(self) -> tuple[type[SourceError], tuple[str, str]]:
        return SourceError, (self.cause, self.remedy)


def missing_columns(name: str, sample: TableSample, missing: Sequence[str]) -> SourceError:
    needed = [field for field in missing if field != "id"]
    if not (names := [cell.strip() for cell in sample.names if _may_be_shown(cell, sample)]):
        cause = f"{name} holds no posts: it is no table with a time and a text in each row."
        return SourceError(cause, "Save it as a table with a first row such as created_at,text.")
    cause = (
        f"{name} holds no posts: no column has the {_or(needed)} of one. "
        f"Its columns are: {', '.join(names)}."
    )
    remedy = "If one of them does, name it in tagdrift.toml:\n\n[read.columns]\n"
    remedy += "\n".join(f'{field} = "..."' for field in needed)
    if "id" not in missing and "text" in missing:
        remedy += "\n\nIf it is a list of ids to look up, set `read.id_list = true`."
    return SourceError(cause, remedy)


def _may_be_shown(name: str, sample: TableSample) -> bool:
    """A longer one may be a post, unless rows with dates stand under it."""
    is_long_name = name.isprintable() and len(name) <= 100 and "#" not in name[:-1]
    return bool(name.strip()) and (
        is_a_name(name) or (is_long_name and any(column.has_dates for column in sample))
    )


def description(header: Header, with_rule: bool) -> str:
    """What was taken for what, or nothing if the names said it all."""
    guess, fields = header.guess, header.fields
    parts = [
        f"{quoted(name)} for the {field.replace('_', ' ')}"
        for field, name in guess.columns
        if name and field != "url" and (field, guess.rule) != ("hashtags", "labels")
    ]
    if guess.derives_ids:
        parts.append("ids made from each post's time, author and text")
    if not with_rule:
        return ", ".join(parts)
    if guess.rule == "labels" and "hashtags" in fields:
        mark = guess.label_separator
        split = _SEPARATORS.get(mark, f", split at {quoted(mark)}")
        parts.append(f"{quoted(fields['hashtags'])} for labels{split}")
    elif ("hashtags", "") in guess.columns:
        otherwise = '`read.hashtags = "labels"` takes those'
        parts.append(f"{_RULES.get(guess.rule)}, and not the column of tags ({otherwise})")
    elif guess.rule in ("instagram", "weibo"):
        parts.append(_RULES[guess.rule])
    return ", ".join(parts)


def _or(words: Sequence[str]) -> str:
    return " or ".join(words)
