"""A folder of many small files, read as one table. One by one they would take minutes."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from tagdrift.errors import SourceError
from tagdrift.posts.reasons import Reason
from tagdrift.sources.contents import RawTable
from tagdrift.sources.formats import delimited, json_text
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.objects import Numbered, record_table
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream

log = logging.getLogger(__name__)


def recognizes(stream: Stream) -> bool:
    return bool(stream.parts)


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    broken: set[str] = set()

    def read() -> Iterator[Numbered]:
        """A row's line is the place of its file, in the order of their names."""
        for place, part in enumerate(map(replace, stream.parts), 1):
            cause = ""
            try:
                part_format = json_text if json_text.recognizes(part) else delimited
                for line, record, size in part_format.records(part, options):
                    if isinstance(record, RawPost) and record.dropped == Reason.MALFORMED:
                        cause = f"{part.name}, line {line}, is malformed."
                    yield place, record, size
            except SourceError as error:
                cause = error.cause
                yield place, RawPost(dropped=Reason.MALFORMED), 0
            if cause and part.name not in broken:
                broken.add(part.name)
                log.warning("%s", cause)

    return record_table(stream, options, read)
