"""Tar archives are refused: read as text, their files would run into each other."""

from tagdrift.sources.contents import Contents
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream


def recognizes(stream: Stream) -> bool:
    return stream.start[257:262] == b"ustar"


def contents(stream: Stream, options: ReadOptions) -> Contents:
    raise stream.error("is a tar archive.", "Unpack it, and name the folder.")
