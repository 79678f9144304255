"""The same three invented posts in each collector's layout: a long one, a repost, a plain one."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import UTC, datetime

import polars as pl
from backports import zstd

from tagdrift.posts.schema import MAY_BE_CUT, ROW
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import read_rows

WHEN = datetime(2021, 3, 14, 14, 21, 20, tzinfo=UTC)
ISO, CLASSIC = "2021-03-14T14:21:20.000Z", "Sun Mar 14 14:21:20 +0000 2021"
ID = ((int(WHEN.timestamp()) * 1000 - 1288834974657) << 22) + 1
IDS = [str(ID + n) for n in range(3)]
TEXT = "Tea & scones <3 by the river\nall day #Café #Spring"
ESCAPED = "Tea &amp; scones &lt;3 by the river\nall day #Café #Spring"
CUT, PLAIN, TAGS = (
    "Tea &amp; scones &lt;3 by the… https://t.co/x",
    "Nothing here",
    ["Café", "Spring"],
)
DID, ACTOR = "did:plc:ann", "https://social.example/users/ann"
PUBLIC = "https://www.w3.org/ns/activitystreams#Public"
HTML = (
    "<p>Tea &amp; scones &lt;3 by the river<br />all day "
    + " ".join(f'<a href="/tags/{t}" class="mention hashtag">#<span>{t}</span></a>' for t in TAGS)
    + "</p>"
)


def read(path, **options):
    batches = [
        batch.drop(MAY_BE_CUT, strict=False) for batch in read_rows(path, ReadOptions(**options))
    ]
    assert all(batch.schema == ROW for batch in batches)
    return pl.concat([ROW.to_frame(), *batches])


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files, packing=""):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{packing}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content := content if isinstance(content, bytes) else content.encode())
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def workbook(**sheets):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def kept(path, *columns, **options):
    return read(path, **options).filter(pl.col("dropped").is_null()).select(columns).rows()


PACKINGS = {
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "tar": lambda text: tarred({"./a/posts": text, "./a/._posts": "", "README.md": "Hello"}),
    "tar.xz": lambda text: tarred({"posts": text}, "xz"),
    "tar of bzip2": lambda text: tarred({"00/01.json.bz2": bz2.compress(text.encode())}),
}
SAVES = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
    "zip": lambda text: zipped({"a/posts": text, "__MACOSX/._posts": "", "README.md": "Hello"}),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def table(rows, separator=","):
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, names, delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _dotted(value, name=""):
    """As pandas' `json_normalize` flattens it."""
    if not isinstance(value, dict):
        return {name[1:]: value}
    return {k: v for key in value for k, v in _dotted(value[key], f"{name}.{key}").items()}


def _three(id_key, common, *posts, spell=str):
    return [{id_key: spell(id_), **common, **post} for id_, post in zip(IDS, posts, strict=True)]


V1 = _three(
    "id_str",
    {"created_at": CLASSIC, "user": {"id_str": "7", "screen_name": "ann"}, "entities": {}},
    {
        "text": CUT,
        "extended_tweet": {
            "full_text": ESCAPED,
            "entities": {"hashtags": [{"text": tag} for tag in TAGS]},
        },
    },
    {"text": "Tea #Caf", "retweeted_status": {"id_str": "1"}},
    {"text": PLAIN},
)
V2 = _three(
    "id",
    {"created_at": ISO, "author_id": "7", "edit_history_tweet_ids": []},
    {
        "text": CUT,
        "note_tweet": {"text": ESCAPED, "entities": {"hashtags": [{"tag": tag} for tag in TAGS]}},
    },
    {"text": "Tea #Caf", "referenced_tweets": [{"type": "retweeted", "id": "1"}]},
    {"text": PLAIN, "referenced_tweets": [{"type": "quoted", "id": "1", "text": "retweeted"}]},
)
V2_USER = {"id": "7", "username": "ann"}
V2_PAGE = {"data": V2, "includes": {"users": [V2_USER], "tweets": V2[:1]}, "meta": {}}
V2_BARE = [{k: v for k, v in post.items() if k != "edit_history_tweet_ids"} for post in V2[1:]]
WEB = _three(
    "rest_id",
    {"core": {"user_results": {"result": {"core": {"screen_name": "ann"}}}}},
    {
        "legacy": {"created_at": CLASSIC, "user_id_str": "7", "full_text": CUT},
        "note_tweet": {"note_tweet_results": {"result": {"text": ESCAPED}}},
    },
    {"legacy": {"full_text": "Tea #Caf", "retweeted_status_result": {"result": {}}}},
    {"legacy": {"created_at": CLASSIC, "full_text": PLAIN}},
)
TWARC_CSV = _three(
    "id",
    {"created_at": ISO, "author_id": "7", "author.username": "ann"},
    {"text": ESCAPED.replace("\n", r"\n"), "entities.hashtags": json.dumps(["#Café", "#Spring"])},
    {"text": "Tea #Café", "referenced_tweets.retweeted.id": "1"},
    {"text": PLAIN},
)
SNSCRAPE = _three(
    "id",
    {"_type": "snscrape.modules.twitter.Tweet", "date": ISO, "user": {"id": 7, "username": "ann"}},
    {"rawContent": ESCAPED, "hashtags": TAGS, "retweetedTweet": None},
    {"content": "Tea #Café", "retweetedTweet": {"id": 1}},
    {"content": PLAIN, "hashtags": None},
    spell=int,
)
TWINT = _three(
    "id",
    {"created_at": "2021-03-14 19:51:20 IST", "date": "2021-03-14", "time": "19:51:20"}
    | {"timezone": "+0530", "user_id": 7, "username": "ann", "retweet": False},
    {"tweet": ESCAPED, "hashtags": ["café", "spring"]},
    {"tweet": "Tea #Café", "retweet": True},
    {"tweet": PLAIN, "hashtags": []},
    spell=int,
)
RTWEET = _three(
    "status_id",
    {"user_id": "x7", "created_at": "2021-03-14 14:21:20", "screen_name": "ann"}
    | {"is_retweet": "FALSE", "retweet_status_id": "NA"},
    {"text": ESCAPED, "hashtags": "Café Spring"},
    {"text": "Tea #Café", "is_retweet": "TRUE"},
    {"text": PLAIN, "hashtags": "NA"},
    spell="x{}".format,
)


def _script(kind, key, items):
    return f"window.YTD.{kind}.part0 = " + json.dumps([{key: item} for item in items], indent=2)


ARCHIVE = {
    "Your archive.html": "<html>",
    "assets/emoji.json": "{}",
    "data/tweets.js": _script(
        "tweets",
        "tweet",
        _three(
            "id_str",
            {"created_at": CLASSIC, "entities": {"hashtags": []}},
            *({"full_text": text} for text in (CUT, "RT @bob: Tea #Caf", PLAIN)),
        ),
    ),
    "data/note-tweet.js": _script(
        "note_tweet", "noteTweet", [{"createdAt": "2021-03-14T14:21:19Z", "core": {"text": TEXT}}]
    ),
    "data/account.js": _script("account", "account", [{"accountId": "7", "username": "ann"}]),
    "data/deleted-tweets.js": _script("deleted_tweets", "tweet", V1),
    "data/direct-messages.js": _script("direct_messages", "dmConversation", V1),
    "data/like.js": _script("like", "like", V1),
    "data/tweets_media/1.jpg": "",
}

RECORD = {
    "text": TEXT,
    "createdAt": ISO,
    "facets": [{"features": [{"$type": "app.bsky.richtext.facet#tag", "tag": t}]} for t in TAGS],
}
VIEW = {
    "uri": f"at://{DID}/app.bsky.feed.post/1",
    "author": {"did": DID, "handle": "ann"},
    "record": RECORD,
    "indexedAt": "2021-03-14T14:21:21Z",
}
FEED = [
    {"post": VIEW},
    {"post": VIEW, "reason": {"$type": "app.bsky.feed.defs#reasonRepost"}},
    {**VIEW, "record": {"text": PLAIN, "createdAt": ISO}},
]
COMMITS = [
    {"operation": "create", "collection": f"app.bsky.feed.{kind}", "rkey": "1", "record": record}
    for kind, record in [("post", RECORD), ("repost", {"subject": {}}), ("post", {"text": PLAIN})]
]
JETSTREAM_V1 = [{"did": DID, "time_us": 1615731681000000, "commit": c} for c in COMMITS]
JETSTREAM_V2 = [
    {"$type": "message", "payload": {"seq": 1, "did": DID, "time": ISO, **c}} for c in COMMITS
]
STATUS = {
    "id": "1",
    "uri": f"{ACTOR}/statuses/1",
    "created_at": ISO,
    "visibility": "public",
    "account": {"id": "7", "acct": "ann", "url": "https://social.example/@ann"},
    "content": HTML,
    "tags": [{"name": tag.lower()} for tag in TAGS],
}
STATUSES = [STATUS, {**STATUS, "reblog": STATUS}, {**STATUS, "content": PLAIN, "tags": []}]
NOTE = {
    "id": STATUS["uri"],
    "published": ISO,
    "attributedTo": ACTOR,
    "to": [PUBLIC],
    "content": HTML,
    "tag": [{"type": "Mention", "name": "@bob"}]
    + [{"type": "Hashtag", "name": f"#{tag.lower()}"} for tag in TAGS],
}
OUTBOX = {
    "type": "OrderedCollection",
    "orderedItems": [
        {"type": "Create", "actor": ACTOR, "object": NOTE},
        {"type": "Announce", "actor": ACTOR, "object": "https://social.example/2"},
        {"type": "Create", "actor": ACTOR, "object": {**NOTE, "content": PLAIN, "tag": []}},
    ],
}

ON_X, ON_MASTODON = (IDS[0], "ann", "7"), (STATUS["uri"], "ann@social.example", ACTOR)
# Each layout's text, and its first post's id, author and author id.
LAYOUTS = {
    "v1 lines": (lines(V1), ON_X),
    "v1 array": (json.dumps(V1, indent=2), ON_X),
    "v1 search page": (json.dumps({"statuses": V1, "search_metadata": {}}, indent=1), ON_X),
    "v1 objects end to end": ("".join(json.dumps(post, indent=2) for post in V1), ON_X),
    "v1 as a table": (table([_dotted(post) for post in V1]), ON_X),
    "v1 as a table of objects": (table(V1), ON_X),
    "v2 as a table of objects": (table([post | {"author": V2_USER} for post in V2]), ON_X),
    "v2 page": (lines([V2_PAGE]), ON_X),
    "v2 stream": (lines({**V2_PAGE, "data": post} for post in V2[:1] + V2_BARE), ON_X),
    "v2 flattened": (lines({**post, "author": V2_USER} for post in V2), ON_X),
    "v2 as posts": (
        lines([V2_PAGE]).replace("_tweet", "_post").replace('"tweets"', '"posts"'),
        ON_X,
    ),
    "zeeschuimer": (lines({"id": 1, "item_id": 1, "data": post} for post in WEB), ON_X),
    "rtweet as JSON": (json.dumps([{"retweeted_status": {}} | post for post in V1]), ON_X),
    "twarc-csv": (table(TWARC_CSV), ON_X),
    "snscrape": (lines(SNSCRAPE), ON_X),
    "twint lines": (lines(TWINT), ON_X),
    "twint table": (table(TWINT, "\t"), ON_X),
    "rtweet": (table(RTWEET), ON_X),
    "bluesky feed": (json.dumps({"feed": FEED}), (VIEW["uri"], "ann", DID)),
    "bluesky from Python": (
        lines(FEED).replace("$type", "py_type").replace('edAt"', 'ed_at"'),
        (VIEW["uri"], "ann", DID),
    ),
    "jetstream v1": (lines(JETSTREAM_V1), (VIEW["uri"], None, DID)),
    "jetstream v2": (lines(JETSTREAM_V2), (VIEW["uri"], None, DID)),
    "mastodon pages": (lines([STATUSES[:1], STATUSES[1:]]), ON_MASTODON),
    "mastodon outbox": (json.dumps(OUTBOX), ON_MASTODON),
}
