import pytest
from support.invented_posts import invent_posts
from support.tiny_models import save_tiny_seq2seq
from support.workspaces import build, configure, deliver


@pytest.fixture(scope="session")
def writers(tmp_path_factory):
    """The folders of tiny sequence-to-sequence models, by family."""
    return {name: save_tiny_seq2seq(tmp_path_factory.mktemp(name), name) for name in ("bart", "t5")}


@pytest.fixture
def built(workspace, model, writers):
    """Four built weeks, with settings under which the tiny models learn."""
    workspace = configure(
        workspace,
        classifier={"model": str(model), "epochs": 3, "batch_size": 16, "learning_rate": 0.002},
        seq2seq={
            "model": str(writers["bart"]),
            "epochs": 10,
            "batch_size": 16,
            "learning_rate": 0.01,
        },
    )
    deliver(workspace, invent_posts("2021-W01..2021-W04"))
    build(workspace)
    return workspace
