"""Finding hashtags by X's rules, keying them, and taking them out of a text."""

import re
import unicodedata
from collections.abc import Iterator

import polars as pl

_LETTER = r"\p{L}\p{M}"
_BODY = _LETTER + r"\p{Nd}_\u200c\u200d\ua67e\u05be\u05f3\u05f4\uff5e\u301c\u309b\u309c"
_BODY += r"\u30a0\u30fb\u3003\u0f0b\u0f0c\u00b7"
_SIGN = r"#\uff03"
_NAME = rf"[{_BODY}]*[{_LETTER}][{_BODY}]*"
HOLE = "\ufffc"  # Unicode's stand-in for an object in a text
YEAR_IN_NAME = r"(?:^|[^0-9])(20[0-9]{2})(?:[^0-9]|$)"
EMOJI = r"\p{Regional_Indicator}{2}|\p{Extended_Pictographic}"  # a flag is two characters
# Unicode's default ignorable characters. The joiners shape letters, so a spelling keeps them.
_JOINERS = re.compile(r"[\u200c\u200d]")
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b\u200e\u200f\u202a-\u202e"
    r"\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]"
)
_KEYCAP = rf"[{_SIGN}][\ufe0f\u20e3]+"

# A link ends where ASCII does, as scripts without spaces run straight on after one.
_LINK = r"(?:(?i-u:https?://|\bwww\.)|(?:[a-zA-Z0-9-]+\.)+[a-z]{2,}/)[!-~\p{Latin}]*"

# Polars has no look-around. So a candidate includes what may disqualify it on either side,
# and is a hashtag if nothing of that is left on it.
_BEFORE = rf"[{_BODY}&--\ufe0e\ufe0f]"
_CANDIDATE = rf"{_LINK}|{_KEYCAP}|{_BEFORE}?(?:[{_SIGN}][{_BODY}]+)+(?:[{_SIGN}]|://[!-~]*)?"
_WHOLE = rf"^{_NAME}$"
_HASHTAG = rf"^[{_SIGN}]{_NAME}$"

# Any character but Latin letters, punctuation and emoji, which NFC leaves alone and in place.
_MAY_COMPOSE = r"[^\x00-\u02ff\u2002-\u20cf\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]"
_WORD_BOUNDARIES = (
    (r"\p{Ll}", r"\p{Lu}"),
    (r"\p{Lu}", r"\p{Lu}\p{Ll}"),
    (r"\p{L}", r"\p{Nd}"),
    (r"\p{Nd}", r"\p{L}"),
)
_ODD_SPACE = r"[\s\p{Cc}]{2,}|[\s\p{Cc}--\x20]"  # to match every space is four times as slow


def composed(text: pl.Expr) -> pl.Expr:
    """In Unicode's form NFC. That is slow to work out, so most texts are spared it."""
    doubtful = pl.when(text.str.contains(_MAY_COMPOSE)).then(text)
    return pl.coalesce(doubtful.str.normalize("NFC"), text)


def find_hashtags(text: pl.Expr) -> pl.Expr:
    """Each text's hashtags in order, as written and without the sign."""
    found = pl.element()
    is_hashtag = found.str.contains(_HASHTAG) & ~found.str.contains(f"^{_KEYCAP}")
    return text.str.extract_all(_CANDIDATE).list.eval(found.filter(is_hashtag).str.slice(1))


def hashtag_key(spelling: str) -> str:
    bare = _JOINERS.sub("", visible(spelling)) or spelling
    return unicodedata.normalize("NFKC", bare).casefold()


def visible(spelling: str) -> str:
    """Less what keyboards and pasting leave in it unseen, such as an emoji's U+FE0F."""
    return _INVISIBLE.sub("", spelling).strip("\u200d") or spelling


def earlier_forms(key: str) -> Iterator[tuple[str, str, str]]:
    """For #Summit2021, its key in each of five earlier years, that year, and its own."""
    for year in re.findall(YEAR_IN_NAME, key):
        for earlier in map(str, range(int(year) - 1, int(year) - 6, -1)):
            yield key.replace(year, earlier), earlier, year


def with_keys(posts: pl.DataFrame) -> pl.DataFrame:
    """Adds `hashtags`, the keys of `spellings`, and keeps a post's first spelling of each."""
    spellings = pl.col("spellings")
    distinct = posts["spellings"].explode().drop_nulls().unique()
    # Polars cannot casefold, so Python does it once for each distinct spelling.
    keys = pl.Series([hashtag_key(spelling) for spelling in distinct], dtype=pl.String)
    keyed = spellings.list.eval(pl.element().replace(distinct, keys))
    firsts = pl.col("hashtags").list.eval(pl.element().arg_unique())
    return posts.with_columns(hashtags=keyed).with_columns(
        spellings.list.gather(firsts), pl.col("hashtags").list.gather(firsts)
    )


def without_hashtags(text: pl.Expr) -> pl.Expr:
    """The text that is encoded: no links, and nothing that even looks like a hashtag.

    This takes out more than `find_hashtags` finds. Other platforms' rules are looser than X's,
    and a hashtag left in its own post would give the answer away.
    """
    return (
        composed(text)
        .str.replace_all(rf"{_LINK}|[{_SIGN}]{_NAME}", " ")
        .str.replace_all(_ODD_SPACE, " ")
        .str.strip_chars(" ")
    )


def with_holes_marked(text: pl.Expr) -> pl.Expr:
    """As `without_hashtags`, but with `HOLE` where each stood."""
    marked = composed(text).str.replace_all(_LINK, " ").str.replace_all(HOLE, " ")
    return marked.str.replace_all(rf"[{_SIGN}]{_NAME}", f" {HOLE} ")


def with_hashtags_inside(text: pl.Expr) -> pl.Expr:
    """With no link, and without the hashtags that end it."""
    unlinked = composed(text).str.replace_all(_LINK, " ")
    return unlinked.str.replace(rf"(?:[{_SIGN}]{_NAME}[^{_BODY}{_SIGN}]*)+$", "")


def written_out(text: pl.Expr) -> pl.Expr:
    """Its hashtags as plain words, split at underscores, digits and changes of case."""
    piece = pl.element()
    words = piece.str.slice(1).str.replace_all("_", " ")
    for left, right in _WORD_BOUNDARIES:
        words = words.str.replace_all(f"({left})({right})", "$1 $2")
    pieces = text.str.extract_all(rf"[{_SIGN}]{_NAME}|[^{_SIGN}]+|[{_SIGN}]")
    plain = pl.when(piece.str.contains(_HASHTAG)).then(words).otherwise(piece)
    return without_hashtags(pieces.list.eval(plain).list.join(""))


def without_loose_hashtags(posts: pl.DataFrame) -> pl.Series:
    """The texts less those of their own hashtags that X's rules would cut, such as #covid-19."""
    loose = posts["spellings"].list.eval(pl.element().filter(~pl.element().str.contains(_WHOLE)))
    places = (loose.list.len() > 0).arg_true()
    texts = posts["text"].gather(places).to_list()
    for row, spellings in enumerate(loose.gather(places).to_list()):
        for spelling in sorted(spellings, key=len, reverse=True):
            texts[row] = texts[row].replace(f"#{spelling}", " ")
    return posts["text"].clone().scatter(places, pl.Series(texts, dtype=pl.String))


def cleaned_texts(rows: pl.DataFrame) -> pl.Series:
    """Each row's text as a week's posts have it."""
    texts = without_loose_hashtags(rows).to_frame("text")
    return texts.lazy().select(without_hashtags(pl.col("text"))).collect().to_series()


def has_word(text: pl.Expr) -> pl.Expr:
    return text.str.contains(rf"[\p{{L}}\p{{N}}]|{EMOJI}")
