"""The docs agree with the settings, and their links lead somewhere."""

import re
import tomllib
from dataclasses import is_dataclass
from pathlib import Path

import pytest
from pydantic import BaseModel

from tagdrift.settings.schema import Settings

PROJECT = Path(__file__).parents[1]
DOCS = PROJECT / "docs"
PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def flattened(options, prefix=""):
    """Each setting's value, by its dotted name."""
    values = {}
    for name, value in vars(options).items():
        if isinstance(value, BaseModel) or is_dataclass(value):
            values |= flattened(value, f"{prefix}{name}.")
        else:
            values[prefix + name] = value
    return values


def documented_defaults():
    """Each setting's default as TOML, or None where it is unset."""
    page = (DOCS / "reference/settings.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.+?`) \| (?:`(.+?)`|unset) \|", page, re.MULTILINE)
    return {
        name: default or None for names, default in rows for name in re.findall("`(.+?)`", names)
    }


def test_the_settings_page_has_every_setting_with_its_default():
    defaults, documented = flattened(Settings()), documented_defaults()
    assert documented.keys() == defaults.keys()

    given = {name: default for name, default in documented.items() if default}
    document = "\n".join(f"{name} = {default}" for name, default in given.items())
    assert flattened(Settings(**tomllib.loads(document))) == defaults
    assert given.keys() == {name for name, value in defaults.items() if value is not None}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    """Each link's file and anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_every_link_resolves(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_picture_is_shown():
    linked = {target for page in PAGES for target, _ in relative_links(page)}
    assert {picture.resolve() for picture in (DOCS / "images").iterdir()} <= linked
