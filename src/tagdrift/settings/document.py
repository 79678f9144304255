"""The text of tagdrift.toml: parsed into settings, and edited with its comments kept."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

import pydantic_settings
from pydantic import ValidationError

from tagdrift.errors import SettingsError
from tagdrift.settings.schema import Settings

_NEW = (
    "# The settings of a tagdrift workspace. What is not set here has its default.\nsources = []\n"
)


def read_document(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return _NEW
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from None


def parse_settings(document: str, path: Path) -> Settings:
    remedy = (
        "Fix it there or in its TAGDRIFT_ variable; docs/reference/settings.md lists the settings."
    )
    try:
        return Settings(**tomllib.loads(document))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.", "Fix that line.") from None
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f"{path}: {error}.", remedy) from None
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        is_unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        problem = "there is no such setting" if is_unknown else first["msg"]
        raise SettingsError(f"{path}, `{name}`: {problem}.", remedy) from None


def alert_settings(path: Path) -> Settings:
    """Defaults but for the webhook, which must still be found when the rest cannot be read."""
    line = re.search(r"^\s*(?:alerts\.)?(webhook\s*=.*)", read_document(path), re.MULTILINE)
    return parse_settings(f"alerts.{line[1]}" if line else "", path)


def edit_document(document: str, changes: Mapping[str, object]) -> str:
    """The document with each dotted name of `changes`, such as `knn.ranker`, set. None unsets."""
    import tomlkit

    root = tomlkit.parse(document)
    for dotted, value in changes.items():
        *tables, name = dotted.split(".")
        table = root
        for key in tables:
            table = table.setdefault(key, tomlkit.table())
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value
    return tomlkit.dumps(root)
