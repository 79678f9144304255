"""The spellings of a post's id and of its author, and when two rows are one post.

An id that a platform issued settles it. Under any other id, their time must agree too, or else
their text and author. A bare date is no time: two exports of one day both have a row 1.
"""

import polars as pl

_X_HOST = r"(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com"
_X_URL = rf"(?i)^{_X_HOST}/(?:[^?]*/)?status(?:es)?/([0-9]{{1,19}})\b"
_BLUESKY_URL = r"^(?:https?://)?bsky\.app/profile/([^/\s]+)/post/([\w.:~-]+).*"
BLUESKY_ID = r"^at://[^/\s]+/app\.bsky\.feed\.post/[\w.:~-]+$"
MASTODON_ID = (
    r"^(https?://[^/\s]+/(?:@[^/\s]+|(?:@|(?:ap/)?users/)[^/\s]+/statuses)/[0-9A-Z]+)"
    r"/?(?:[?#].*)?$"
)
BLUESKY_PARTS = r"^at://([^/]+)/app\.bsky\.feed\.post/(.+)$"
_MASTODON_PARTS = r"^https?://([^/]+)/(?:@[^/]+|(?:ap/)?users/[^/]+/statuses)/([0-9A-Z]+)$"

# Clients make a record's key from the microsecond, so it tells a post whose owner is unknown.
TIME_KEY = r"^[2-7a-z]{13}$"

# What Gnip, rtweet, DiscoverText, Python 2 and people put around a number to keep it as text.
_LABEL = r"tag:[a-z.]*twitter\.com,[0-9]{4}|[xtb]|tw|(?:tweet|twitter|status|post)?[ _-]?(?:id)?"
_WRAPPED = rf"""(?i)^(?:{_LABEL})[ :_#=-]*['"]?([1-9][0-9]{{10,18}})['"L_]?$"""

ACCOUNT_LINK = (
    rf"(?i)^(?:{_X_HOST}/(?:i/user/|intent/user\?user_id=)|id:(?:twitter\.com:)?)([0-9]+)/?$"
    r"|^(?:https?://)?bsky\.app/profile/(did:[^/?#]+)/?$"
)
_PROFILES = {
    rf"(?i)^(?:{_X_HOST}(?:/#!)?|(?:https?://)?bsky\.app/profile)/@?([^/?#]+).*": "$1",
    r"^https?://([^/]+)/(?:@|users/)([^/@?#]+)/?(?:[?#].*)?$": "$2@$1",
    r"^https?://[^/]+/@([^/@]+@[^/@?#]+)/?$": "$1",
}
ANY_PROFILE = "|".join(f"(?:{shape})" for shape in _PROFILES)

IDENTIFYING = ["id", "created_at", "author", "author_id", "text"]  # all that this module reads
# Rows are one post if they agree in all columns of either key.
BY_TIME = ["id", "second"]
BY_WORDING = ["id", "writer", "text"]

_ANY_TIME = -1


def id_in_url(url: pl.Expr) -> pl.Expr:
    """The id of the post at an X, Bluesky or Mastodon URL, or null."""
    at_uri = url.str.replace(_BLUESKY_URL, "at://$1/app.bsky.feed.post/$2")
    return pl.coalesce(
        url.str.extract(_X_URL), at_uri.str.extract(BLUESKY_ID, 0), url.str.extract(MASTODON_ID)
    )


def is_issued(post_id: pl.Expr) -> pl.Expr:
    """Whether a platform issued it. Any other id, such as a row's number, may be several posts'."""
    return post_id.str.contains(f"^[1-9][0-9]{{10,}}$|://|{_WRAPPED}|{_X_URL}|{_BLUESKY_URL}")


def plain_ids(ids: pl.Series) -> pl.Series:
    """One spelling for an id, whatever was written around it, and for its URI and its links."""
    return unlinked(unwrapped(ids))


def unwrapped(ids: pl.Series) -> pl.Series:
    """`x123`, `ID:123` and their kin as `123`, where the number is long enough to be X's."""
    return ids.str.replace(_WRAPPED, "$1") if ids.str.contains("[^0-9]").any() else ids


def unlinked(ids: pl.Series) -> pl.Series:
    """Ledgers hold hashes of these spellings, so they may never change."""
    if not ids.str.contains("/", literal=True).any():
        return ids
    given = pl.col("id")
    spelt = (
        pl.format(form, given.str.extract(shape, 1).str.to_lowercase(), given.str.extract(shape, 2))
        for form, shape in {"{}/{}": _MASTODON_PARTS, "at://{}/{}": BLUESKY_PARTS}.items()
    )
    linked = ids.to_frame("id").select(id=pl.coalesce(id_in_url(given), given))
    return linked.select(pl.coalesce(*spelt, given)).to_series()


def plain_handle(author: pl.Expr) -> pl.Expr:
    """In lower case, and taken out of a profile's link."""
    for shape, handle in _PROFILES.items():
        author = author.str.replace(shape, handle)
    return author.str.strip_prefix("@").str.to_lowercase()


def plain_account(author_id: pl.Expr) -> pl.Expr:
    """A stable id, taken out of a link or of `x123`."""
    return author_id.str.replace(ACCOUNT_LINK, "$1$2").str.replace(r"^x([0-9]+)$", "$1")


def plain_authors(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's plain `author` and `author_id`. A link in either column may give the other."""
    author, account = pl.col("author"), pl.col("author_id")
    given = rows.select(
        pl.col(name) if name in rows else pl.repeat(None, pl.len(), dtype=pl.String).alias(name)
        for name in ("author", "author_id")
    )
    is_spelt_otherwise = author.str.contains("[/:]") | account.str.contains("^x|[/:]")
    if not given.select(is_spelt_otherwise.any()).item():
        return given.with_columns(author.str.to_lowercase())
    is_account = author.str.contains(ACCOUNT_LINK)
    is_profile = account.str.contains(ANY_PROFILE)
    profile = pl.when(is_profile & ~account.str.contains(ACCOUNT_LINK)).then(account)
    return given.select(
        author=plain_handle(pl.coalesce(pl.when(~is_account).then(author), profile)),
        author_id=plain_account(pl.coalesce(account, pl.when(is_account).then(author))),
    )


def owners_in(ids: pl.Series) -> pl.DataFrame:
    """The `author` and `author_id` that a Bluesky or Mastodon id spells out, if it does."""
    post_id = pl.col("id")
    owner = post_id.str.extract(r"^at://([^/]+)/")
    is_did = owner.str.starts_with("did:")
    profile = post_id.str.extract(r"^(https?://[^/]+/(?:@|users/)[^/]+)/(?:statuses/)?[0-9A-Z]+$")
    actor = profile.str.replace(r"^https?://[^/]+/@([^@]+)@(.+)$", "https://$2/@$1")
    return ids.to_frame("id").select(
        author=plain_handle(pl.coalesce(pl.when(~is_did).then(owner), profile)),
        author_id=pl.coalesce(pl.when(is_did).then(owner), actor.str.replace("/@", "/users/")),
    )


def fields_of(rows: pl.DataFrame) -> pl.DataFrame:
    """What tells each row's post: its plain `id`, its `second`, its `writer` and its `text`."""
    return plain_authors(rows).select(
        id=plain_ids(rows["id"]),
        is_issued=is_issued(pl.lit(rows["id"])),
        second=rows["created_at"].dt.epoch("s"),
        writer=pl.coalesce("author_id", "author", pl.lit("")),
        text=rows["text"] if "text" in rows else pl.lit(None, pl.String),
    )


def is_bare_date(moments: pl.Series, zone: str) -> pl.Series:
    """Whether each is a midnight, in UTC or in the zone that files are read in."""
    local = moments.dt.convert_time_zone(zone)
    return (moments == moments.dt.truncate("1d")) | (local == local.dt.truncate("1d"))


def keys_of(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """`fields_of` to compare: an issued id holds at any time. Adds whether it `is_bare`."""
    return fields_of(rows).with_columns(
        second=pl.when("is_issued").then(_ANY_TIME).otherwise("second"),
        is_bare=~pl.col("is_issued") & is_bare_date(rows["created_at"], zone),
    )


def is_repeat(rows: pl.DataFrame, zone: str) -> pl.Series:
    """Whether each row is the same post as one before it."""
    is_shared = plain_ids(rows["id"]).is_duplicated()
    if not is_shared.any():
        return is_shared
    by_time, by_wording = (~pl.struct(key).is_first_distinct() for key in (BY_TIME, BY_WORDING))
    keys = keys_of(rows.filter(is_shared), zone)
    repeats = keys.select((by_time & ~pl.col("is_bare")) | by_wording).to_series()
    return is_shared.clone().scatter(is_shared.arg_true(), repeats)
