"""`Posts.xml` of Stack Exchange's data dumps, in which each line is one row."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from tagdrift.posts.reasons import Reason
from tagdrift.sources.contents import RawTable
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.objects import Numbered, record_table
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream

_OPENING = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--[^>]*-->\s*)?<posts>\s*<row ")


def recognizes(stream: Stream) -> bool:
    return bool(_OPENING.match(stream.head))


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    return record_table(stream, options, lambda: _rows(stream))


def _rows(stream: Stream) -> Iterator[Numbered]:
    for number, line in enumerate(stream.lines(), 1):
        if line.lstrip().startswith("<row "):  # which leaves no room to define an entity
            try:
                yield number, dict(ElementTree.fromstring(line).attrib), len(line)
            except (ElementTree.ParseError, UnicodeError):
                yield number, RawPost(dropped=Reason.MALFORMED), 0
