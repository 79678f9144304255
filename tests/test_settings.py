import pytest

from tagdrift.errors import SettingsError, WorkspaceError
from tagdrift.pipeline.stages.evaluate import score_settings
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace


def test_saving_keeps_comments_and_leaves_the_environment_out(tmp_path, monkeypatch):
    (tmp_path / "tagdrift.toml").write_text("[knn]\nweeks = 5  # chosen with care\n")
    monkeypatch.setenv("TAGDRIFT_KNN__WEEKS", "7")
    saved = Workspace.at(tmp_path).save_settings(
        lambda _: {"knn.ranker": "distance", "sources": ["a.csv"]}
    )
    assert (saved.settings.knn.weeks, saved.settings.sources) == (7, ("a.csv",))
    assert "weeks = 5  # chosen with care" in (tmp_path / "tagdrift.toml").read_text()


def test_private_settings_stay_private(tmp_path):
    (tmp_path / "tagdrift.toml").touch(mode=0o600)
    Workspace.at(tmp_path).save_settings(lambda _: {"device": "cpu"})
    assert (tmp_path / "tagdrift.toml").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("[knn]\nneighbors = 3", "`knn.neighbors`: there is no such setting"),
        ("[encoder]\nname = 'x'", "`encoder.name`: there is no such setting"),
        ("device = 'tpu'", "`device`"),
        ("[encoder]\nmax_tokens = 0", "at least 4"),
        ("[knn", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, document, cause):
    (tmp_path / "tagdrift.toml").write_text(document)
    with pytest.raises(SettingsError, match=cause):
        Workspace.at(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "workspace.json").write_text('{"format": 99, "id": "x", "key": "y"}')
    with pytest.raises(WorkspaceError, match="Upgrade"):
        Workspace.open(tmp_path)


def test_scores_that_format_1_holds_are_known_as_of_todays_settings(tmp_path):
    """The digests are those of the first release, which wrote them into its manifests."""
    state = WorkspaceState(Workspace.at(tmp_path).with_settings({"knn.ranker": "frequency"}))
    found = [score_settings(state)[method] for method in ("knn", "knn_paper", "linear")]
    assert found == ["556b28abd51f7129", "556b28abd51f7129", "d9ea69692001a67f"]
