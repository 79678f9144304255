"""Reading sources as hydration would, with no workspace to write to."""

import logging
from collections.abc import Iterable, Iterator

import polars as pl

from tagdrift.posts.tally import Tally, no_post_error
from tagdrift.sources.files import find_files
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import read_rows

log = logging.getLogger(__name__)


def kept_posts(sources: Iterable[str], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """Batches of the posts that would be taken. Each file's account is logged."""
    for source in sources:
        tallies = {path: Tally() for path in find_files(source)}
        for path, tally in tallies.items():
            for batch in read_rows(path, options):
                tally.count(batch)
                yield batch.filter(pl.col("dropped").is_null())
            if tally.kept or len(tallies) > 1:
                log.info("%s: %s.", path.name, tally)
        if not any(tally.kept for tally in tallies.values()):
            raise no_post_error(source, tallies.values())
