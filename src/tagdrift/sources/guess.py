"""What a sample decided about a table. Manifests hold it, so it imports no data library."""

from dataclasses import dataclass

from tagdrift.posts.rules import HashtagRule


@dataclass(frozen=True)
class Guess:
    columns: tuple[tuple[str, str], ...] = ()  # field and name; no name if the usual one is wrong
    derives_ids: bool = False
    rule: HashtagRule = "x"
    checks_list: bool = False  # whether the listed hashtags are a collector's reading of the text
    label_separator: str = "auto"
    blanks: tuple[str, ...] = ()  # words such as "NA" that stand for no label in this table
    is_json_text: bool = False
    has_glued_links: bool = False
    premise: str = ""  # a digest of the settings and the named columns that it was made under


NO_GUESS = Guess()
