"""Which hashtags are shown: silence, forms, one account's own, and a request's controls."""

import polars as pl
import pytest
from support.answerers import CROWD, Asking, by_many, everyday_posts, minute
from support.histories import vectors_of

from tagdrift.methods.offers.offer import NEW, Offer
from tagdrift.methods.offers.silence import Silence
from tagdrift.methods.ranker.features.texts import TextBatch

BREAD, PUZZLE = "fresh sourdough loaf from the oven", "finished a jigsaw puzzle tonight"
OWN = [("loner", f"{PUZZLE} #QuietEvening")]


@pytest.fixture(scope="module")
def ask():
    return Asking(
        [
            *everyday_posts(),
            *OWN,
            *by_many("🎃 #Halloween #Pumpkins", 4),
            *by_many("comet over the harbour #NightSky", 3),
        ]
    )


@pytest.mark.parametrize("text", ["My aunt died on Sunday", "ok", "qwfp zxcv arst", "🚀"])
def test_a_text_off_topic_gets_nothing_unless_every_score_is_asked_for(ask, text):
    assert ask(text) == []
    assert len(ask(text, min_score=0)) == 5


def test_a_hashtag_born_a_minute_ago_is_suggested_for_a_like_post(ask):
    (found,) = ask.suggestions("saw the comet over our harbour")
    assert (found.hashtag, found.authors, found.reason) == ("NightSky", 3, "Used on similar posts")


def test_so_it_is_where_those_are_the_only_posts():
    ask = Asking(by_many("the ferry sails again, says #FerryBack", 3))
    assert (ask("the ferry sails again"), ask("my aunt died")) == (["FerryBack"], [])


@pytest.mark.parametrize(
    ("best", "shown"),
    [
        (Offer(0, "best", 0.3, 0, is_alike=True), ["best", "alike", "spelt"]),
        (Offer(0, "best", 0.3, 0), ["spelt"]),
    ],
)
def test_only_the_best_hashtag_speaks_for_the_others(best, shown):
    others = Offer(0, "alike", 0.2, 1, is_alike=True), Offer(0, "spelt", 0.1, 2, is_spelt=True)
    found = Silence(1, words=8, is_calibrated=True).worth_showing([best, *others])
    assert [offer.key for offer in found] == shown


@pytest.mark.parametrize(
    ("words", "is_calibrated", "facts", "is_shown"),
    [
        (3, True, {}, True),
        (3, False, {}, False),
        (3, False, {"is_alike": True}, True),
        (2, True, {"is_alike": True, "is_habit": True}, False),
        (1, True, {"has_keyword": True}, True),
    ],
)
def test_a_high_score_is_not_enough_for_a_short_text_or_from_votes(
    words, is_calibrated, facts, is_shown
):
    found = Silence(1, words, is_calibrated).worth_showing([Offer(0, "best", 0.9, 0, **facts)])
    assert bool(found) == is_shown


@pytest.mark.parametrize(
    ("text", "is_begun"),
    [("a heron stood", True), ("a heron stood.", False), ("a heron", False), (BREAD, False)],
)
def test_a_few_words_that_end_no_sentence_have_only_begun(ask, text, is_begun):
    batch = TextBatch(
        ask.answerer.state,
        ask.answerer.history.posts[-1:].with_columns(text=pl.lit(text), cutoff="created_at"),
    )
    assert ask.answerer.relevance.signs(batch, vectors_of([text]), [[]])["is_begun"] == is_begun


@pytest.mark.parametrize(
    ("relevance", "is_begun", "shown"), [(0.5, True, ["guess"]), (0.4, True, []), (1, False, [])]
)
def test_a_text_that_has_only_begun_gets_known_guesses(relevance, is_begun, shown):
    offers = [Offer(0, "made_up", 0.05, NEW), Offer(0, "guess", 0.015, 0)]
    found = Silence(relevance, 4, True, is_begun).worth_showing(offers)
    assert [offer.key for offer in found] == shown


def test_news_of_a_death_gets_nothing_unless_the_corpus_is_about_it():
    condolences, text = "my father passed away #Prayers", "My father passed away."
    now_and_then = Asking([*everyday_posts() * 3, *by_many(condolences, 4)])
    assert (now_and_then(text), now_and_then(text, min_score=0)[0]) == ([], "Prayers")
    assert Asking([*everyday_posts(), *by_many(condolences, 24)])(f"{text} 3x ago") == ["Prayers"]


def test_an_occasional_companion_does_not_end_the_silence():
    ask = Asking([*everyday_posts(), *by_many("rye again #Baking #Rye", 3)])
    assert ask("My aunt died on Sunday #Baking") == []
    assert ask("My aunt died on Sunday #Rye") == ["Baking"]
    assert "Rye" in ask("#Baking")


def test_emoji_are_words(ask):
    assert set(ask("🎃")) == {"Halloween", "Pumpkins"}


def test_one_accounts_hashtag_goes_only_to_it_or_where_it_is_spelt(ask):
    def is_offered(text=PUZZLE, **request):
        return "QuietEvening" in ask(text, min_score=0, **request)

    assert not is_offered()
    assert not is_offered(author=CROWD[0])
    assert not is_offered(prefix="Qu")
    assert not is_offered(f"{PUZZLE}, disquiet evenings")
    assert is_offered(author="@Loner")
    assert is_offered(f"{PUZZLE}, a quiet evening")
    assert is_offered(prefix="quietevening")
    assert is_offered(settings={"share_personal": True})


@pytest.mark.parametrize(
    ("posts", "is_shared"),
    [
        ([*everyday_posts(), *OWN, (CROWD[0], "early night #QuietEvening")], True),
        ([*everyday_posts(), *OWN * 30, (CROWD[0], "early night #QuietEvening")], False),
        ([*everyday_posts(), *by_many("early #QuietEvening", 5), *OWN * 300], True),
        ([(None, text) for _, text in everyday_posts() + OWN], True),
        ([*everyday_posts()[:5], *OWN], True),
    ],
    ids=["a second account", "a stray use", "a flood", "no authors", "few authors"],
)
def test_whose_a_hashtag_is(posts, is_shared):
    assert ("QuietEvening" in Asking(posts)(PUZZLE, min_score=0)) == is_shared


def test_a_hashtag_is_offered_once_in_its_common_form():
    ask = Asking(
        [
            *by_many("coffee downtown #Café", 5),
            *by_many("coffee outside #Cafe", 2),
            *by_many("coffee inside #Café\ufe0f", 2),
            *by_many("roads and rails #Infrastructure", 20),
            *by_many("mend the bridge #Infrastucture", 2),
        ]
    )
    assert ask("coffee outside", min_score=0) == ["Café", "Infrastructure"]
    assert ask("mend the bridge", min_score=0) == ["Infrastructure", "Café"]
    assert ask("coffee outside #cafe", min_score=0) == ["Infrastructure"]
    assert ask("", prefix="inf") == ["Infrastructure"]
    assert ask("", prefix="infrastu") == ["Infrastucture"]


@pytest.mark.parametrize(
    ("common", "rare", "text"),
    [
        ("NYstrong", "NJstrong", "together"),
        ("Summit2020", "Summit2021", "together"),
        ("Iran", "Irani", "together"),
        ("Colombia", "Columbia", "in Columbia"),
    ],
)
def test_a_rare_neighbour_of_a_common_hashtag_is_no_misspelling(common, rare, text):
    ask = Asking([*by_many(f"far away #{common}", 30), *by_many(f"{text} #{rare}", 2)])
    assert ask(text, min_score=0)[0] == rare


@pytest.mark.parametrize("entry", ["#BAKING", "bak*", "*king", "b?king", " ＃Baking\ufe0f"])
def test_patterns_block_and_exclude(ask, entry):
    best, *others = ask(BREAD, min_score=0, top=4)
    assert best == "Baking"
    assert ask(BREAD, min_score=0, top=3, exclude=(entry,)) == others
    assert ask(BREAD, min_score=0, top=3, settings={"blocked": [entry]}) == others
    assert ask(BREAD, exclude=("bak", "b.king", "[b]aking")) == ["Baking"]


def test_controls_hold_for_every_written_form():
    ask = Asking([*by_many("fiesta #Año_Nuevo", 5), *by_many("fiesta #Tacos", 2)])
    for entry in ("AnoNuevo", "año_nuevo", "anonu*", "áno_*", "*_*"):
        assert ask("fiesta", min_score=0, exclude=(entry,)) == ["Tacos"]
    assert ask("fiesta", min_score=0, favour=("AnoNuevo",)) == ["AnoNuevo", "Tacos"]


def test_a_favoured_hashtag_is_offered_though_unseen_but_not_if_blocked(ask):
    best, favoured = ask.suggestions(BREAD, favour=("#RyeWeek",), explain=True)
    assert (best.hashtag, favoured.hashtag, favoured.authors) == ("Baking", "RyeWeek", 0)
    assert ask(BREAD, favour=("RyeWeek",), settings={"blocked": ["rye*"]}) == ["Baking"]
    assert ask(f"{BREAD} #ryeweek", favour=("RyeWeek",)) == ["Baking"]
    assert ask("🎃", favour=("pumpkins",))[0] == "Pumpkins"
    assert ask("🎃", favour=("RyeWeek",), top=2)[1] == "RyeWeek"


def test_a_posts_own_hashtags_bring_their_companions(ask):
    assert "Pumpkins" not in ask(BREAD)
    found = {one.hashtag: one.reason for one in ask.suggestions(f"{BREAD} #halloween")}
    assert found == {"Baking": "Used on similar posts", "Pumpkins": "Has been used with #halloween"}
    assert ask(f"{BREAD} #Halloween", at=minute(30)) == ["Baking"]
