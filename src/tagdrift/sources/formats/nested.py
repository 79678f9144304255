"""A workbook or an archive inside another, which is refused."""

from tagdrift.sources.containers import tar_archive, zip_archive
from tagdrift.sources.contents import RawTable
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream


def recognizes(stream: Stream) -> bool:
    return stream.start.startswith(zip_archive.MAGIC) or tar_archive.recognizes(stream.start)


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    cause = "is a workbook or an archive inside another."
    raise stream.error(cause, "Unpack it, and name the files or the folder with the posts.")
