"""Hashtags that a post spells out: known ones, and new ones made of its own words."""

import numpy as np

from tagdrift.methods.interface import places_in_runs
from tagdrift.methods.ranker.compiled import Floats, Keys, Places, floats, places
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.phrases import Phrases
from tagdrift.methods.ranker.features.tables import empty_table
from tagdrift.methods.ranker.state.feature_state import Total
from tagdrift.methods.ranker.state.inverted_index import Postings
from tagdrift.methods.ranker.state.tokens import TEXT_START, hole_terms, pair_keys
from tagdrift.posts.words import MOST_WORDS

_KNOWN, _NEW = 12, 8  # phrases of a post
_SHORTEST, _LONGEST = 2, 40  # letters of a new hashtag


def spelling(batch: QueryBatch) -> Evidence:
    """A run of the post's words spells the hashtag, which may be new."""
    every, hashtags = Phrases.of(batch.tokens, batch.token_rows), batch.state.hashtags
    spelt = hashtags.by_spelling[every.hashes()].before(
        hashtags.count_before(batch.cutoffs)[every.rows]
    )
    (known, numbers), new = _known(batch, every, spelt), _new(batch, every, spelt)
    numbers = np.append(numbers, len(hashtags) + places_in_runs(every.rows[new]))
    order = np.argsort(every.rows[np.append(known, new)], kind="stable")
    phrases, numbers = every[np.append(known, new)[order]], numbers[order]
    described = (
        _of_hashtags(batch, phrases, numbers) | _in_context(batch, phrases) | _shapes(phrases)
    )
    table = empty_table(batch.size, _KNOWN + _NEW, len(described))
    cells = phrases.rows, places_in_runs(phrases.rows)
    table.hashtags[cells], table.values[cells] = numbers, np.column_stack([*described.values()])
    of_posts = _signs_of_holes(batch)

    def describe(pairs: Pairs) -> Features:
        found = dict(zip(described, pairs.values(table), strict=True))
        return {
            **found,
            **{name: values[pairs.queries] for name, values in of_posts.items()},
            "odds_lead": pairs.relative(found["odds"]),
            "inside_odds": found["odds"]
            * (pairs.totals[Total.INSIDE] + 0.1)
            / (pairs.totals[Total.USES] + 0.2),
            "best_odds": pairs.best(found["odds"]),
            "best_name": pairs.best(found["odds"] * found["capitalised"]),
        }

    first_new = np.searchsorted(every.rows[new], batch.rows)
    return Evidence(
        [table.hashtags], describe, lambda row, place: every.key(new[first_new[row] + place])
    )


def _known(batch: QueryBatch, every: Phrases, spelt: Postings) -> tuple[Places, Places]:
    """The places of each query's likeliest phrases that spell a hashtag, and those hashtags."""
    found, hashtags = spelt.flat()
    phrases = every[found]
    best = _best(
        phrases, hashtags, _odds(batch, phrases, hashtags) * (1 + 3 * phrases.is_name), _KNOWN
    )
    return found[best], hashtags[best]


def _new(batch: QueryBatch, every: Phrases, spelt: Postings) -> Places:
    """The places of each query's names and rarest words that spell no known hashtag."""
    letters = every.letters
    is_valid = (letters >= _SHORTEST) & (letters <= _LONGEST) & (every.count("lettered") > 0)
    found = np.flatnonzero(is_valid & (spelt.counts == 0) & (every.is_name | (every.words == 1)))
    phrases = every[found]
    opens, closes = phrases.edges()
    starts_sentence = ~phrases.shapes.joins[phrases.firsts] & (phrases.words == 1)
    as_name = (phrases.is_name & ~starts_sentence) * (0.1 + 0.3 * opens + 0.3 * closes)
    promise = batch.rarity(_plain_uses(batch, phrases), phrases.rows) + as_name
    return places(found[_best(phrases, phrases.hashes(), promise, _NEW)])


def _best(phrases: Phrases, keys: Keys, promise: Floats, count: int) -> Places:
    """The places of each query's most promising, in order of query and no two with one key."""
    order = np.lexsort((-promise, phrases.rows))
    _, firsts = np.unique(pair_keys(phrases.rows, keys.astype(np.uint32))[order], return_index=True)
    order = order[np.sort(firsts)]
    return places(order[places_in_runs(phrases.rows[order]) < count])


def _plain_uses(batch: QueryBatch, phrases: Phrases) -> Places:
    """At most so many posts have it as plain words: those with its rarest pair."""
    of_word, of_pair = batch.token_counts.T
    of_pairs = of_pair[phrases.tokens(skip=1)].min(axis=1)
    return np.where(phrases.words == 1, of_word[phrases.firsts], of_pairs)


def _odds(batch: QueryBatch, phrases: Phrases, hashtags: Places) -> Floats:
    """Of its being written as a hashtag, and not as plain words."""
    uses = batch.state.uses
    last = uses.of(hashtags, batch.cutoffs[phrases.rows]).last
    return floats(uses.totals[last, Total.USES] * (last >= 0) / (_plain_uses(batch, phrases) + 2))


def _of_hashtags(batch: QueryBatch, phrases: Phrases, hashtags: Places) -> Features:
    known = phrases[np.flatnonzero(hashtags < len(batch.state.hashtags))]
    longest = np.zeros(len(batch.token_rows), np.int32)  # of the known ones that cover each token
    np.maximum.at(longest, known.tokens().ravel(), known.words.repeat(MOST_WORDS))
    around = np.minimum(longest[phrases.firsts], longest[phrases.ends - 1])
    return {"odds": _odds(batch, phrases, hashtags), "inside_another": around > phrases.words}


def _in_context(batch: QueryBatch, phrases: Phrases) -> Features:
    """How usual its words are, and how often a hashtag has stood between the words around it."""
    rows, firsts, ends = phrases.rows, phrases.firsts, phrases.ends
    starts, posts, words = batch.tokens.starts, batch.cutoffs[rows], batch.token_terms[:, 0]
    of_word, of_pair = batch.token_counts.T
    is_first, is_last = firsts == starts[rows], ends == starts[rows + 1]
    following = np.where(is_last, firsts, ends)
    around = hole_terms(np.where(is_first, TEXT_START, words[firsts - 1]), words[following])
    holes = batch.state.posts_by_hole[around.ravel()].before(posts.repeat(3))
    between, after_left, before_right = holes.counts.reshape(-1, 3).T
    return {
        "rarity": batch.rarity(_plain_uses(batch, phrases), rows),
        "first_rarity": batch.rarity(of_word[firsts], rows),
        "last_rarity": batch.rarity(of_word[ends - 1], rows),
        "opening_rarity": batch.rarity(of_pair[firsts], rows),
        "closing_rarity": np.where(is_last, 2, batch.rarity(of_pair[following], rows)),
        "holes_between": np.where(is_last, 0, between / posts),
        "holes_after_left": after_left / np.where(is_first, posts, of_word[firsts - 1] + 5),
        "holes_before_right": np.where(is_last, 0, before_right / (of_word[following] + 5)),
    }


def _shapes(phrases: Phrases) -> Features:
    shapes, words, (opens, closes) = phrases.shapes, phrases.words, phrases.edges()
    first, end = shapes.tokens.starts[phrases.rows], shapes.tokens.starts[phrases.rows + 1]
    capitals = shapes.before["capitalised"]
    return {
        "words": words,
        "letters": phrases.letters,
        "numbers": words - phrases.count("lettered"),
        "capitalised": phrases.count("capitalised") / words,
        "upper_case": phrases.count("upper_case") / words,
        "opens": opens + 2 * ~shapes.joins[phrases.firsts],
        "closes": closes + 2 * ~shapes.joins[phrases.ends],
        "covers": words / (end - first),
        "position": (phrases.firsts - first) / (end - first),
        "capitals": (capitals[end] - capitals[first]) / (end - first),
    }


def _signs_of_holes(batch: QueryBatch) -> Features:
    """Whether each post has lost a hashtag, as "Pass the now" has. Then it need spell none."""
    rows = batch.token_rows
    holes = batch.state.posts_by_hole[batch.token_terms[:, 1]].before(batch.cutoffs[rows]).counts
    surest = np.zeros(batch.size, np.float32)
    np.maximum.at(surest, rows, floats(holes / (batch.token_counts[:, 1] + 1)))
    return {"hole": surest, "post_words": np.diff(batch.tokens.starts)}
