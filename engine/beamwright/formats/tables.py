"""CSV tables as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from beamwright.errors import Refusal

MAX_TEXT_BYTES = 50 * 2**20
_MOST_TITLE_ROWS = 50
_THOUSANDS = r"\W?[1-9]\d{{0,2}}{}\d{{3}}"


def read_text(path: Path) -> str:
    """UTF-8. Other bytes can only be in names and remarks, which are not used, so they are replaced."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise Refusal(f"{path.name} is over the limit of {MAX_TEXT_BYTES >> 20} MB for a text file.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise Refusal(f"{path.name} is not UTF-8 text. Save it as UTF-8, such as Excel's CSV UTF-8.")
    return text


def number(text: str) -> float:
    """With a decimal point or a decimal comma."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(text.replace(",", "."))


def column_key(heading: str) -> str:
    """`Depth (mm)` and `depth_mm` are one column."""
    return "_".join(re.findall(r"[a-z0-9]+", heading.lower().replace("%", " pct ")))


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[tuple[int, dict[str, str]]]  # Line number, and cells by column

    def numbers(self, column: str) -> list[float]:
        cells = [(line, row[column]) for line, row in self.rows]
        with_point = any("." in cell for _, cell in cells)
        thousands = [cell for _, cell in cells if re.fullmatch(_THOUSANDS.format(","), cell)]
        if not (with_point or len(thousands) == sum("," in cell for _, cell in cells)):
            thousands = []
        if any(re.fullmatch(r"\W?\d+,\d+", cell) for _, row in self.rows for cell in row.values()):
            thousands += [cell for _, cell in cells if re.fullmatch(_THOUSANDS.format(r"\."), cell)]
        if thousands:
            raise Refusal(
                f"{self.name}: {thousands[0]!r} in {column} may be a decimal or a thousand. "
                "Save the table with decimal points, and no thousands separators."
            )
        values = []
        for line, cell in cells:
            try:
                values.append(number(cell))
            except ValueError as error:
                raise Refusal(f"{self.name}, line {line}, column {column}: {error}.") from None
        return values


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The rows under the first line that is a header, with whichever separator makes it one."""
    lines = read_text(path).splitlines()
    try:
        for start, line in enumerate(lines[:_MOST_TITLE_ROWS]):
            splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in ",;\t|"}
            separator = max(splits, key=lambda mark: len(splits[mark]))
            columns = [column_key(heading) for heading in splits[separator]]
            if is_header(columns):
                return Table(path.name, columns, _rows(path.name, lines, start, separator, columns))
    except csv.Error as error:
        raise Refusal(f"{path.name} is not a readable table: {error}.") from None
    return None


def _rows(
    name: str, lines: list[str], start: int, separator: str, columns: list[str]
) -> list[tuple[int, dict[str, str]]]:
    if repeated := {column for column in columns if column and columns.count(column) > 1}:
        raise Refusal(f"{name} has two columns called {repeated.pop()}. Keep one.")
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    rows = []
    for cells in reader:
        cells, line = [cell.strip() for cell in cells], start + 1 + reader.line_num
        if not any(cells) or cells[0].startswith("#") or [column_key(cell) for cell in cells] == columns:
            continue
        if any(cells[len(columns) :]):
            raise Refusal(f"{name}, line {line}: more cells than headings. Quote cells that hold a {separator!r}.")
        rows.append((line, dict(zip(columns, cells + [""] * len(columns), strict=False))))
    return rows
