import pytest
from support.change_texts import SWAPPED, invent_texts, write_texts


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    from support.tiny_models import save_tiny_reader

    return save_tiny_reader(tmp_path_factory.mktemp("reader"))


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Two periods. In the later, two words have traded places."""
    folder = tmp_path_factory.mktemp("periods")
    earlier = write_texts(folder / "earlier.txt", invent_texts(0))
    return earlier, write_texts(folder / "later.txt", invent_texts(1, swapped=SWAPPED))


@pytest.fixture
def change(tagdrift_command, tmp_path, reader):
    """`change words`, in a workspace that has not been made."""
    start = ["-w", tmp_path / "workspace", "change", "words", "--model", reader]
    return lambda *arguments: tagdrift_command(*start, *arguments)
