"""The examples on a page of the docs, and whether some output is what they show."""

import re
from dataclasses import dataclass

ANYTHING = "..."
DATE = r"\d{4}-\d\d-\d\d"

_RECALL_TOLERANCE = 4  # points; bfloat16 and float32 differ by up to 1.7
_VARYING = {
    "WEEK": r"\d{4}-W\d\d",
    "DATE": DATE,
    "SIZE": r"[\d.]+ [kMG]B",
    "WAIT": r"\([\d:]+ left\)",
    "PATH": r"(?<!\S)/[^\s,]+",
}
_NUMBER = re.compile(r"[-+]?\d+(?:\.(?P<decimals>\d+))?")
_TOKEN = re.compile(rf"\.\.\.|{_NUMBER.pattern}|\w+|\S")


@dataclass
class Example:
    language: str
    code: str
    shown: str = ANYTHING


def examples_on(page):
    """In order. A `json` block is the answer to the command before it."""
    examples = []
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    for language, block in blocks:
        if language == "console":
            steps = (step.partition("\n") for step in re.split(r"(?m)^\$ ", block)[1:])
            examples += [Example("sh", _bare(command), shown) for command, _, shown in steps]
        elif language == "sh":
            lines = block.replace("\\\n", "").splitlines()
            examples += [Example("sh", _bare(command)) for command in lines]
        elif language == "python":
            printed = re.findall(r"print\(.*\)  # (.*)", block)
            examples.append(Example("python", block, "\n".join(printed)))
        elif language == "json":
            examples[-1].shown = block
        else:
            raise ValueError(f"{page.name} has a block in {language!r}, which cannot be run.")
    return examples


def _bare(command):
    return command.removeprefix("./uvw run ").partition("  # ")[0].strip()


def agrees(shown, printed, score_tolerance):
    """Whether the words are the same and the figures near, whatever the spacing."""
    expected, found = _tokens(shown), _tokens(printed)
    ends = {0}  # the places in `found` up to which the tokens so far can match
    for token in expected:
        if token == ANYTHING and ends:
            ends = set(range(min(ends), len(found) + 1))
        else:
            ends -= {len(found)}
            ends = {end + 1 for end in ends if _is_near(token, found[end], score_tolerance)}
    return len(found) in ends


def _tokens(text):
    for name, pattern in _VARYING.items():
        text = re.sub(pattern, f" {name} ", text)
    return [token[0] for token in _TOKEN.finditer(text)]


def _is_near(expected, found, score_tolerance):
    number = _NUMBER.fullmatch(expected)
    if not (number and number["decimals"] and _NUMBER.fullmatch(found)):
        return expected == found  # a word or a count
    is_recall = len(number["decimals"]) == 1 and float(expected) > 1
    tolerance = _RECALL_TOLERANCE if is_recall else score_tolerance
    return abs(float(expected) - float(found)) <= tolerance
