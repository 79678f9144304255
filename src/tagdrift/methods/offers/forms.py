"""The written forms of a hashtag: its common one, and whether a text spells it."""

from collections.abc import Sequence

import numpy as np

from tagdrift.methods.completion.matching import Codes
from tagdrift.methods.offers.offer import NEW, Offer, queries_of, uses_of
from tagdrift.methods.ranker.compiled import Flags, Places, kernel, places
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.tokens import Letters, hashtag_letters

_SHORTEST = 6  # letters of a hashtag that can be misspelt; shorter ones differ on purpose
_TIMES_AS_COMMON, _MOST_SLIPS = 10, 8
_TIMES_AS_PLAIN = 50  # beyond which a word in posts' texts is itself a misspelling
_VOWELS = tuple(map(ord, "aeiouy"))
_SYLLABARIES = 0x1100  # from this character on, one says too much to be a slip


def letters_of(offers: Sequence[Offer]) -> Letters:
    return hashtag_letters(offer.key for offer in offers)


def common_forms(batch: TextBatch, offers: Sequence[Offer], letters: Letters) -> dict[int, int]:
    """By place, the hashtag that an offer is a rarer form of: by its accents, or by one slip."""
    state, hashtags, queries = batch.state, batch.state.hashtags, queries_of(offers)
    known, cutoffs = hashtags.count_before(batch.cutoffs)[queries], batch.cutoffs[queries]
    same = hashtags.by_spelling[letters.hashes()].before(known).flat()
    near = hashtags.by_outline[letters.outlines().ravel()].before(known.repeat(2))
    slips = _slips(
        near.entries, near.starts, near.ends, letters.codes, letters.starts,
        hashtags.letters.codes, hashtags.letters.starts,
    )  # fmt: skip
    if not len(slips) and same[1].tolist() == [o.number for o in offers if o.number != NEW]:
        return {}  # as is usual
    words = np.append(letters.words(slips[:, 0]), hashtags.letters.words(slips[:, 1]))
    as_words = state.posts_by_term[words].before(np.tile(cutoffs[slips[:, 0]], 2))
    plain, usual = as_words.counts.reshape(2, -1)
    slips = slips[(plain < 2) | (plain * _TIMES_AS_PLAIN < usual)]  # so #Columbia stays
    rarer, forms = np.append(same[0], slips[:, 0]), places(np.append(same[1], slips[:, 1]))
    uses, own = state.uses.of(forms, cutoffs[rarer]).counts, uses_of(batch, offers).counts[rarer]
    fits = (np.arange(len(forms)) < len(same[0])) | (uses >= _TIMES_AS_COMMON * own.clip(1))
    order = np.lexsort((-forms, uses))  # of equals, the older
    order = order[fits[order]]
    best = dict(zip(rarer[order].tolist(), forms[order].tolist(), strict=True))
    return {place: form for place, form in best.items() if form != offers[place].number}


def are_spelt(batch: TextBatch, offers: Sequence[Offer], letters: Letters) -> Flags:
    """Whether a run of the query's tokens has just each one's letters."""
    tokens, queries = batch.tokens, queries_of(offers)
    firsts, ends = tokens.starts[queries], tokens.starts[queries + 1]
    text = tokens.letters.codes, tokens.letters.starts
    return _are_spelt(letters.codes, letters.starts, *text, firsts, ends)


@kernel
def _slips(
    entries: Places,
    firsts: Places,
    ends: Places,
    codes: Codes,
    starts: Places,
    known: Codes,
    known_starts: Places,
) -> Places:
    """Rows of a string and a hashtag. Each string has two runs of `entries` to compare with."""
    found, count = np.empty((_MOST_SLIPS * len(firsts), 2), np.int32), 0
    for run in range(len(firsts)):
        typed = codes[starts[run // 2] : starts[run // 2 + 1]]
        limit = count + _MOST_SLIPS
        for hashtag in entries[firsts[run] : ends[run]]:
            first, end = known_starts[hashtag], known_starts[hashtag + 1]
            is_near = end - first >= _SHORTEST and abs(end - first - len(typed)) <= 1
            if is_near and count < limit and _is_slip(typed, known[first:end]):
                found[count, 0], found[count, 1] = run // 2, hashtag
                count += 1
    return found[:count]


@kernel
def _is_slip(one: Codes, other: Codes) -> bool:
    """A letter more or less, two swapped, or another vowel. Not so #NYstrong and #NJstrong."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    head = tail = 0
    while head < len(short) and short[head] == long[head]:
        head += 1
    while head + tail < len(short) and short[-1 - tail] == long[-1 - tail]:
        tail += 1
    differing = len(long) - head - tail
    if not 0 < differing <= 2:
        return False
    for at in range(head, head + differing):
        if long[at] < ord("a") or long[at] >= _SYLLABARIES:  # a digit makes another hashtag
            return False
    if len(short) < len(long):
        return differing == 1
    if differing == 1:
        return bool(short[head] in _VOWELS and long[head] in _VOWELS)
    return bool(short[head] == long[head + 1] and short[head + 1] == long[head])


@kernel
def _are_spelt(
    codes: Codes, starts: Places, text: Codes, tokens: Places, firsts: Places, ends: Places
) -> Flags:
    found = np.zeros(len(firsts), np.bool_)
    for at in range(len(firsts)):
        length = starts[at + 1] - starts[at]
        for token in range(firsts[at], ends[at]):
            same, room = 0, min(length, tokens[ends[at]] - tokens[token])
            while same < room and text[tokens[token] + same] == codes[starts[at] + same]:
                same += 1
            if same == length:
                for end in tokens[token + 1 : ends[at] + 1]:
                    found[at] |= end == tokens[token] + length
    return found
