"""Why a row of input is not among a week's posts."""

from enum import StrEnum


class Reason(StrEnum):
    MALFORMED = "malformed"
    NO_ID = "no_id"
    BAD_DATE = "bad_date"
    FUTURE_DATE = "future_date"
    NO_TEXT = "no_text"

    NOT_A_POST = "not_a_post"
    NOT_PUBLIC = "not_public"
    REPOST = "repost"
    NO_HASHTAG = "no_hashtag"
    PRUNED = "pruned"
    ERASED = "erased"
    LOST = "lost"

    NOT_TRIED = "not_tried"
    GONE = "gone"
    UNAVAILABLE = "unavailable"
    DELETED = "deleted"
    OTHER_LANGUAGE = "other_language"
    BACKDATED = "backdated"

    HIDDEN = "hidden"
    NO_WORDS = "no_words"
    DUPLICATE_ID = "duplicate_id"
    DUPLICATE_TEXT = "duplicate_text"
    RARE_HASHTAGS = "rare_hashtags"


# Errors in the file rather than choices of ours: the first few are located by line.
BAD_ROWS = (Reason.MALFORMED, Reason.NO_ID, Reason.BAD_DATE, Reason.FUTURE_DATE, Reason.NO_TEXT)
