import os

import psutil
import pytest
from support.running import eventually, is_gone

from tagdrift.errors import ServerError
from tagdrift.service.children import Child


@pytest.fixture
def start(tmp_path):
    started = []

    def start(code):
        started.append(Child("The part", ["-c", code], os.environ, tmp_path / "part.log"))
        started[-1].start()
        return started[-1]

    yield start
    for child in started:
        child.ask_to_stop()
        child.stop()


def test_a_child_that_keeps_dying_is_started_again_ever_later(start, caplog):
    child = start("print('began'); raise SystemExit(3)")
    eventually(lambda: child.revive() or len(set(caplog.messages)) == 2, pause=0.05)
    assert sorted(set(caplog.messages)) == [
        f"The part stopped (status 3), and starts again in {delay} s. Its log is {child.log_file}."
        for delay in (1, 2)
    ]
    assert child.log_file.read_text() == "began\nbegan\n"


def test_what_a_child_started_ends_with_it(start):
    child = start("import subprocess; print(subprocess.Popen(['sleep', '600']).pid)")
    grandchild = psutil.Process(int(eventually(lambda: child.log_file.read_text().strip())))
    assert not is_gone(grandchild)
    child.stop()
    eventually(lambda: is_gone(grandchild))


def test_a_child_that_cannot_start_is_quoted_without_its_traceback(start):
    child = start("raise OSError('no room')")
    with pytest.raises(ServerError) as raised:
        eventually(child.require_alive, pause=0.05)
    assert raised.value.cause == "The part stopped (status 1) as it started: OSError: no room"
