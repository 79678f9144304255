"""The kinds of argument that several benchmarks take."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Collection

from tagdrift.errors import TagdriftError
from tagdrift.storage.workspace import Workspace


def add_built_workspace(parser: ArgumentParser) -> None:
    parser.add_argument("workspace", type=_opened, help="a built one, which is left as it is")


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    """Parses names that are separated by commas."""

    def parse(given: str) -> list[str]:
        names = given.split(",")
        if unknown := [name for name in names if name not in choices]:
            raise ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
        return names

    return parse


def _opened(root: str) -> Workspace:
    try:
        return Workspace.open(root)
    except TagdriftError as error:
        raise ArgumentTypeError(f"{error.cause} Build one with `tagdrift run`.") from error
