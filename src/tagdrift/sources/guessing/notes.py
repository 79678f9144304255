"""What is said of a guess."""

from tagdrift.sources.columns import Header, is_a_name
from tagdrift.sources.guessing.messages import quoted
from tagdrift.sources.guessing.sample import SampledColumn

_RULES = {
    "x": "hashtags by X's rule",
    "instagram": "hashtags by the rule of Instagram and TikTok",
    "weibo": "hashtags by Weibo's rule",
}
_SEPARATORS = {"auto": "", "": ", one to a cell", " ": ", split at spaces"}


class Notes:
    """Notes reach logs. Where the header may be a post, they give places in place of names."""

    def __init__(self, names: list[str], has_usual_names: bool) -> None:
        self._names = names
        self._is_a_header = has_usual_names or all(map(is_a_name, names))

    def on_guess(self, header: Header, with_rule: bool) -> list[str]:
        """What was taken for what, or nothing if the names said it all."""
        said = self._parts(header, with_rule)
        guessed = {field for field, name in header.guess.columns if name} - {"url"}
        guessed |= {"rule"} if header.guess.rule != "x" else set()
        guessed |= {"id"} if header.guess.derives_ids else set()
        parts = [part for topic, part in said.items() if topic in guessed]
        return [f"took {', '.join(parts)}"] if parts else []

    def on_change(self, before: Header, now: Header, with_rule: bool) -> list[str]:
        old, new = self._parts(before, with_rule), self._parts(now, with_rule)
        changes = ", ".join(
            f"{new.get(topic, 'no such column')} instead of {old[topic]}"
            if topic in old
            else new[topic]
            for topic in new | old
            if old.get(topic) != new.get(topic)
        )
        note = f"read as before, though its rows now suggest {changes}; [read] can set that"
        return [note] if changes else []

    def on_doubts(self, doubts: dict[str, list[SampledColumn]]) -> list[str]:
        return [
            f"took no {field}; set `read.columns.{field}` if it is {self._any_of(rivals)}"
            for field, rivals in doubts.items()
        ]

    def on_unused(self, labels: list[SampledColumn]) -> list[str]:
        settings = 'set `read.hashtags = "labels"` and name it in `read.columns.hashtags`'
        note = f"took hashtags, and no labels from {self._any_of(labels)}; for those, {settings}"
        return [note] if labels else []

    def _parts(self, header: Header, with_rule: bool) -> dict[str, str]:
        """Each decision in words, by its field or else as "rule"."""
        guess, fields = header.guess, header.fields
        parts: dict[str, str] = {
            field: f"{self._called(fields[field])} for the {field.replace('_', ' ')}"
            for field in ("text", "time", "clock", "id", "author", "author_id", "hashtags")
            if field in fields and (field != "clock" or fields[field] != fields.get("time"))
        }
        if guess.derives_ids:
            parts["id"] = "ids made from each post's time, author and text"
        elif "url" in fields:
            parts.setdefault("id", f"{self._called(fields['url'])} for the id")
        if with_rule and guess.rule == "labels" and "hashtags" in fields:
            del parts["hashtags"]
            mark = guess.label_separator
            split = _SEPARATORS.get(mark, f", split at {quoted(mark)}")
            parts["rule"] = f"{self._called(fields['hashtags'])} for labels{split}"
        elif with_rule and guess.rule in _RULES:
            parts["rule"] = _RULES[guess.rule]
        return parts

    def _called(self, name: str) -> str:
        return quoted(name) if self._is_a_header else f"column {self._names.index(name) + 1}"

    def _any_of(self, columns: list[SampledColumn]) -> str:
        return " or ".join(self._called(column.name) for column in columns)
