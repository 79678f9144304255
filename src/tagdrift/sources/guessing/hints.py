"""Words in a column's name that speak for or against a field. Values have the last word."""

import re


def _any_of(whole: str = "", within: str = "") -> re.Pattern[str]:
    """`whole` words of a name in snake case, and pieces `within` one."""
    words = [rf"(?:^|_)(?:{'|'.join(whole.split())})(?:_|$)"] if whole else []
    return re.compile("|".join([*words, *within.split()]))


PERSON = _any_of(
    "page from by who poster sender writer creator reporter customer requester handle acct uid "
    "nick autor auteur usuario usuário nutzer utente compte konto",
    "user author owner account profile channel screen_?name nick_?name 用户 作者 昵称 博主 "
    "ユーザー 投稿者 작성자 автор benutzer utilisateur verfasser",
)
# A number in the middle of a name is a place in a list, as in `comments/0/text`.
OF_ANOTHER_POST = _any_of(
    "to rt root", r"quot repl parent retweeted reposted conversation thread _\d+_ 源 原始"
)
# That, or of something that the post only has or shows.
OTHER = _any_of(
    "music sound place location geo city country lang language source client device card link "
    "image thumbnail sticker stickers bio query search editor assignee agent answer group forum "
    "session job playlist effect",
    f"{OF_ANOTHER_POST.pattern} retweet_ mention sponsor tagged suggested signature biography "
    "coauthor first_comment 艾特 位置 工具 转发",
)

TEXT = _any_of("desc post status", "text descri caption content body message tweet 正文 内容 本文")
PROFILE_TEXT = re.compile("^(description|about|summary)$")
FOLLOWERS = _any_of("fans", "followers subscriber")
LIKES = _any_of("", "like digg")  # which accounts count too
REACTIONS = _any_of("", "comment retweet repl share view play interaction")

TIME = _any_of(
    "at ts when utc day", "time date datum epoch creat post publish fecha 时间 日期 日時"
)
POSTED = _any_of("sent opened taken pub", "creat post publish tweet 发布 投稿")
# Of the post itself, and not of an article or a poll that it has.
ONLY_POSTED = re.compile(
    "^((date|time|stamp|datetime|timestamp)_?)?"
    "(post(ed)?|pub(lish(ed)?|lication)?|creat(ed?|ion)|tweet(ed)?|taken|发布|投稿)"
    "(_?(created|date|time|stamp|at|on|utc|iso|时间|日期|日時))*$"
)
NOT_POSTED = _any_of(
    "last due end seen",
    "collect scrap crawl fetch retriev download import export ingest insert index updat edit "
    "modif clos resol delet expir join regist birth 抓取 采集 更新",
)

ID = re.compile(r"(^|_|[^a-z])(id|pk|mid|tid|key|uri|guid|uuid|short_?code|number|no)(_str)?$|编号")
_POST = "post|tweet|status|toot|video|aweme|message|note|weibo|mblog|微博"
POSTS_ID = re.compile(
    rf"^((data|x|twitter|tiktok|instagram)_)?(({_POST})s?_?(ids?|pk)(_str)?|[mt]id|short_?code)$"
)
POSTS_LINK = re.compile(rf"permalink|^(web_)?({_POST}|twitter)_?(url|link|链接)$|_for_({_POST})$")
SHARED_LINK = _any_of("urls links", "expanded external unwound outbound article attach")
HANDLE = _any_of("handle acct login", "user_?name screen_?name unique_?id")
AUTHOR = re.compile(f"{HANDLE.pattern}|^(author|user|owner|account|name)$")
NAME = re.compile(r"name$|^[^_]+$|(^|_)(author|user|owner|by)$")

HASHTAGS = re.compile(r"^(?!.*(\d$|count|search)).*(hash_?tag|话题)")
LABELS = _any_of(
    "tags? labels? topics? keywords? sections? class genres? themes? queue components? intent",
    "categor kategor catégor 标签 分类 类别",
)
KIND = _any_of(
    "type kind status state sentiment emotion priority product version file filename media photo "
    "video domain timezone zone slug reason ticker symbol model split"
)
