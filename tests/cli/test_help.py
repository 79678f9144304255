import pytest
from typer.main import get_command

from tagdrift.cli.app import app


def test_every_command_is_listed_once_and_the_weekly_pipeline_comes_first(tagdrift_command):
    listing = tagdrift_command("--help").out.partition("\nThe weekly pipeline:\n")[2]
    names = [line.split()[0] for line in listing.splitlines() if line.startswith("  ")]
    assert names[:2] == ["demo", "run"]
    assert sorted(names) == sorted(get_command(app).commands)


@pytest.mark.parametrize("name", get_command(app).commands)
def test_a_listed_command_exists(tagdrift_command, name):
    shown = tagdrift_command(name, "--help")
    assert shown.status == 0
    assert f" {name} [OPTIONS]" in shown.out


def test_a_mistyped_command_is_offered_the_nearest(tagdrift_command):
    mistyped = tagdrift_command("stauts")
    assert mistyped.status == 2
    assert "Did you mean 'status'" in mistyped.err
