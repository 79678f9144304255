"""A table, and its CSV and LaTeX. Whatever a user wrote stays text in both."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tagdrift.evaluation.estimates import Estimate
from tagdrift.reports.cells import harmless_text

SIGNED = "+z.1f"
Value = str | int | float | Estimate | None

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"−": "$-$", "–": "--", "`": ""}
)


@dataclass(frozen=True)
class Column:
    label: str
    group: str = ""
    form: str = ".1f"  # of its numbers that are not whole

    @property
    def name(self) -> str:
        return f"{self.group} {self.label}".strip()


@dataclass(frozen=True)
class TableCell:
    """It prints as its table prints it, and is false if it is empty."""

    value: Value
    text: str
    interval: str

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def number(self) -> float:
        return self.value.value if isinstance(self.value, Estimate) else float(self.value or 0)

    @property
    def sign(self) -> int:
        return self.value.sign if isinstance(self.value, Estimate) else 0


_EMPTY = TableCell(None, "", "")


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Value]]
    marks_best: bool = False
    where: str = ""  # as in " on buckets 1, 12 alone", if it leaves some out

    @property
    def labels(self) -> list[str]:
        return [str(row[0]) for row in self.rows]

    def cell(self, label: str, column: str) -> TableCell:
        """Empty if there is no such row or column."""
        return self.at(self.labels.index(label), column) if label in self.labels else _EMPTY

    def at(self, row: int, name: str) -> TableCell:
        for place, column in enumerate(self.columns):
            if column.name == name:
                return TableCell(self.rows[row][place], *self.shown(place, self.rows[row][place]))
        return _EMPTY

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper header: each name, and how many columns it spans. Empty if there is none."""
        runs = groupby(column.group for column in self.columns)
        found = [(name, len(list(run))) for name, run in runs]
        return found if any(name for name, _ in found) else []

    def is_text(self, place: int) -> bool:
        return any(isinstance(row[place], str) for row in self.rows)

    def is_best(self, place: int, value: Value) -> bool:
        if not self.marks_best or len(self.rows) < 2 or not isinstance(value, Estimate | float):
            return False
        return _number(value) == max(_number(row[place]) for row in self.rows)

    def shown(self, place: int, value: Value) -> tuple[str, str]:
        """A value as it is printed, and its interval if it has one."""
        form = self.columns[place].form
        match value:
            case None:
                return "–", ""
            case str():
                return value, ""
            case int():
                return f"{value:,}", ""
            case Estimate():
                low, high = number(value.low, form), number(value.high, form)
                return number(value.value, form), f"[{low}, {high}]"
        return number(value, form), ""


def number(value: float, form: str) -> str:
    return format(value, form).replace("-", "−")


def as_csv(table: Table) -> str:
    """An estimate takes three columns. The mark at the start tells Excel that this is UTF-8."""
    header: list[object] = []
    rows: list[list[object]] = [[] for _ in table.rows]
    for place, column in enumerate(table.columns):
        name, values = column.name, [row[place] for row in table.rows]
        has_interval = any(isinstance(value, Estimate) for value in values)
        names = [name, f"{name} low", f"{name} high"] if has_interval else [name]
        header += map(_csv_cell, names)
        for row, value in zip(rows, values, strict=True):
            row += map(_csv_cell, value if isinstance(value, Estimate) else [value] * len(names))
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return "\ufeff" + text.getvalue()


def as_latex(table: Table) -> str:
    places = range(len(table.columns))
    groups = [rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}" for name, span in table.groups]
    header = [groups, [_latex(column.label) for column in table.columns]]
    body = [[_latex_cell(table, place, row[place]) for place in places] for row in table.rows]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        r"\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('l' if table.is_text(p) else 'r' for p in places)}}}",
        r"\toprule",
        *(" & ".join(cells) + r" \\" for cells in header if cells),
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in body),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{_latex(table.caption)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _number(value: object) -> float:
    found = value.value if isinstance(value, Estimate) else value
    return round(found, 1) if isinstance(found, float) else float("-inf")


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return harmless_text(value)
    return round(value, 3) if isinstance(value, float) else value


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _latex_cell(table: Table, place: int, value: Value) -> str:
    text, interval = map(_latex, table.shown(place, value))
    text = rf"\textbf{{{text}}}" if table.is_best(place, value) else text
    return rf"\shortstack[r]{{{text}\\{{\tiny {interval}}}}}" if interval else text
