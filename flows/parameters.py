"""The types of flows' parameters, as Prefect's forms show and check them."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tagdrift.errors import UsageError
from tagdrift.weeks import RANGE_PATTERN, Week, parse_weeks, span

_WAYS_TO_WRITE_WEEKS = (
    "a week such as 2021-W08",
    "a date such as 2021-02-22",
    "a range such as 2021-W01..2021-W12",
)


def _matching(pattern: str, *ways: str) -> Any:
    """A form shows JSON Schema's own message, which for a `pattern` is only that pattern.

    This way it reads: 'last week' is not one of ['a week such as 2021-W08', ...].
    """
    is_right: Any = {"pattern": rf"^\s*({pattern})\s*$"}
    return Field(json_schema_extra={"if": is_right, "else": {"enum": list(ways)}})


def _weeks_or(word: str) -> Any:
    in_any_case = "".join(f"[{letter}{letter.upper()}]" for letter in word)
    return _matching(f"{RANGE_PATTERN}|{in_any_case}", *_WAYS_TO_WRITE_WEEKS, word)


def _standard(weeks: str) -> str:
    """For the run's name. A mistake is left for the run to explain."""
    with suppress(UsageError):
        return span(parse_weeks(weeks))
    return weeks.strip().lower() if weeks.strip().isalpha() else weeks.strip()


Weeks = Annotated[str, _matching(RANGE_PATTERN, *_WAYS_TO_WRITE_WEEKS), AfterValidator(_standard)]
WeeksOrAll = Annotated[str, _weeks_or("all"), AfterValidator(_standard)]
WeeksOrNewest = Annotated[str, _weeks_or("newest"), AfterValidator(_standard)]
RequestId = Annotated[
    str,
    _matching("[0-9a-f]{32}", "the 32 characters that POST /erasures answered with"),
    AfterValidator(str.strip),
]


def hide_types(field: dict[str, Any]) -> None:
    """In the schema of an optional parameter, for which a form has the tabs "str" and "None"."""
    match field.get("anyOf"):
        case [{"enum": _} as choices, empty]:  # one list cannot hold both, so the tabs stay
            choices["title"], empty["title"] = "Choose", "Default"
        case [given, _]:  # Prefect takes null for an optional field that has no default
            del field["anyOf"], field["default"]
            field |= given


def weeks_unless(word: str, weeks: str) -> list[Week] | None:
    return None if weeks == word else parse_weeks(weeks)
