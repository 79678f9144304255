from support.invented_posts import WORDS
from support.running import eventually
from support.workspaces import configure

TOKEN = {"Authorization": "Bearer secret"}


def send(api, hashtag, authors):
    posts = [
        {
            "id": f"{hashtag}-{number}",
            "text": f"{WORDS[number]} {hashtag} #{hashtag}",
            "author": author,
            "created_at": f"2021-01-19T09:{number:02}:00Z",
        }
        for number, author in enumerate(authors)
    ]
    assert api.post("/posts", json={"posts": posts}, headers=TOKEN).json()["kept"] == len(posts)


def rising(api, **parameters):
    return api.get("/trends", params=parameters, headers=TOKEN).json()["trends"]


def test_live_posts_make_a_trend_until_it_is_blocked_or_they_are_erased(changing, start_api):
    api, fans = start_api(changing.root, token="secret"), [f"fan{number}" for number in range(12)]
    assert rising(api) == []
    send(api, "BridgeWatch", fans[:10])
    (trend,) = rising(api)
    assert trend.pop("score") > 4
    assert trend == {
        **{"hashtag": "bridgewatch", "spelling": "BridgeWatch", "kind": "new"},
        **{"period": "2021-01-18T10:00Z/2021-01-19T10:00Z", "posts": 10, "authors": 10},
    }
    send(api, "Flood", fans)
    send(api, "Spam", ["loud", "louder"] * 20)
    assert [row["hashtag"] for row in eventually(lambda: rising(api)[1:] and rising(api))] == [
        "flood",
        "bridgewatch",
    ]
    assert [row["hashtag"] for row in rising(api, by="week", top=1)] == ["flood"]

    configure(changing, suggest__blocked=["#FLO*"])
    eventually(lambda: [row["hashtag"] for row in rising(api)] == ["bridgewatch"])
    assert api.post("/erasures", json={"authors": fans[2:]}, headers=TOKEN).status_code == 202
    assert rising(api) == []

    assert api.get("/trends").status_code == 401
    assert "`by`" in api.get("/trends?by=year", headers=TOKEN).json()["detail"]
