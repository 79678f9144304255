"""Which column holds the text."""

from tagdrift.sources.guessing import hints
from tagdrift.sources.guessing.choices import best
from tagdrift.sources.guessing.ids import has_post_links
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample

_FEWEST_WORDS = 3  # on average, in a column that has nothing else to speak for it


def text_columns(
    sample: TableSample, usual: SampledColumn | None, has_list: bool
) -> list[SampledColumn]:
    """The plausible ones. A usual name holds unless its values speak against it."""
    if usual and (usual.tagged or (has_list and usual.mean_words >= 1)):
        return [usual]
    prose = [column for column in sample if _is_prose(column) and not _is_bio(column, sample)]
    if usual:
        # It may be a kind of post or a link, or a copy of the text that lost its hashtags.
        rivals = [column for column in prose if _is_the_posts(column)]
        if usual.mean_words >= 2 or not usual.first:
            rivals = [c for c in rivals if c.is_called(hints.TEXT) and c.tagged_share >= 0.25]
        elif usual.variety > 0.5 and usual.mean_words:
            rivals = [column for column in rivals if column.tagged]
        if not (prose := rivals):
            return [usual]
    most_tagged = max((column.tagged_share for column in prose if _is_the_posts(column)), default=0)

    def rank(column: SampledColumn) -> tuple[bool, ...]:
        is_tagged = column.tagged_share >= max(most_tagged / 4, 0.05)
        is_filled = sum(map(bool, column.cells)) > sample.rows / 10
        return is_filled, _is_the_posts(column), is_tagged, column.is_called(hints.TEXT)

    return best(prose, rank)


def _is_prose(column: SampledColumn) -> bool:
    if column.mean_words < 0.5:
        return False
    if column.tagged:
        return True
    is_long = column.mean_words >= (2 if column.is_called(hints.TEXT) else _FEWEST_WORDS)
    return is_long and column.variety >= 0.3 and not column.is_called(hints.LABELS)


def _is_the_posts(column: SampledColumn) -> bool:
    return not (column.is_called(hints.PERSON) or column.is_called(hints.OTHER))


def _is_bio(column: SampledColumn, sample: TableSample) -> bool:
    """A table of accounts has a time and a text too."""
    return (
        column.is_called(hints.PROFILE_TEXT)
        and any(other.is_called(hints.FOLLOWERS) for other in sample)
        and not any(other.is_called(hints.REACTIONS) for other in sample)
        and not (any(other.is_called(hints.LIKES) for other in sample) and _has_posts(sample))
    )


def _has_posts(sample: TableSample) -> bool:
    """By their ids or links, or by an account that has several rows."""
    return any(
        column.is_called(hints.POSTS_ID)
        or has_post_links(column)
        or (column.is_called(hints.AUTHOR) and 0 < column.variety < MOST)
        for column in sample
    )
