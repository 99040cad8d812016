"""Measurements as CSV, one reading to a row."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from beamwright.errors import Refusal
from beamwright.formats.scans.curve import Curve, Kind
from beamwright.formats.tables import Table, number, read_table, read_text

_READINGS = ("dose", "pdd", "tpr", "tmr", "output_factor", "sc", "relative_fluence", "off_axis_ratio")
_LENGTHS = ("ssd", "field", "depth", "x", "r")
_AXES = {"crossplane": "crossplane", "x": "crossplane", "inplane": "inplane", "y": "inplane", "diagonal": "diagonal"}


def _reading(columns: list[str]) -> tuple[str, str] | None:
    """What is measured, and in which column."""
    found = ((name, column) for name in _READINGS for column in columns if f"{column}_".startswith(f"{name}_"))
    return next(found, None)


def _is_header(columns: list[str]) -> bool:
    return bool(_reading(columns)) and any(column.split("_")[0] in _LENGTHS for column in columns if column)


def _length_mm(table: Table, name: str) -> np.ndarray | None:
    for unit, in_mm in (("mm", 1), ("cm", 10)):
        if f"{name}_{unit}" in table.columns:
            return in_mm * np.array(table.numbers(f"{name}_{unit}"))
    if name in table.columns:
        raise Refusal(f"{table.name}: the column {name} has no unit. Call it {name}_mm or {name}_cm.")
    return None


def read_scan_table(path: Path) -> list[Curve]:
    table = read_table(path, _is_header)
    reading = table and _reading(table.columns)
    if not table or not reading:
        raise Refusal(f"{path.name} has no header with a length and one of the columns {', '.join(_READINGS)}.")
    lengths = {name: values for name in _LENGTHS if (values := _length_mm(table, name)) is not None}
    values = np.array(table.numbers(reading[1]))

    def curves(kind: Kind, along: str, by: tuple[str, ...], readings: np.ndarray = values, **fixed: Any) -> list[Curve]:
        if missing := [name for name in (along, *by) if name not in lengths]:
            raise Refusal(f"{path.name}: a {kind} table needs the column {missing[0]}_mm.")
        groups = defaultdict(list)
        for index, (line, row) in enumerate(table.rows):
            axis = _AXES.get(row.get("axis", "x").lower())
            if axis is None:
                raise Refusal(f"{path.name}, line {line}: the axis must be one of {', '.join(_AXES)}.")
            groups[axis, *(float(lengths[name][index]) for name in by)].append((lengths[along][index], readings[index]))
        found = []
        for (direction, *key), points in groups.items():
            details = {f"{name}_mm": (at, at) if name == "field" else at for name, at in zip(by, key, strict=True)}
            found.append(Curve.of(kind, points, axis=direction, **(fixed | details)))
        return found

    match reading[0]:
        case "dose" if "x" in lengths:
            return curves("profile", "x", ("ssd", "field", "depth"))
        case "dose" | "pdd":
            return curves("depth dose", "depth", ("ssd", "field"))
        case "tpr" | "tmr":
            return curves("TPR", "depth", ("field",))
        case "output_factor":
            return curves("output", "field", ("ssd", "depth"))
        case "sc" if "sp" in table.columns:
            remark = "Sc x Sp was taken as the output at SSD 900 mm and 100 mm deep, as in TG-71."
            total = values * table.numbers("sp")
            output = curves("output", "field", (), total, ssd_mm=900.0, depth_mm=100.0, remark=remark)
            return [*curves("head scatter", "field", ()), *output]
        case "sc":
            return curves("head scatter", "field", ())
    return curves("primary ratio", "r", ("depth",) if "depth" in lengths else ())


def _is_matrix_header(columns: list[str]) -> bool:
    """A corner cell, then field sizes."""
    sizes = [column for column in columns[1:] if column]
    return len(sizes) >= 3 and not columns[0][:1].isdigit() and all(re.fullmatch(r"\d+(_\d+)?", size) for size in sizes)


def read_output_matrix(path: Path) -> list[Curve]:
    """Eclipse's table of output factors, with X sizes across and Y sizes down, in cm. Its square fields are used."""
    table = read_table(path, lambda columns: _is_header(columns) or _is_matrix_header(columns))
    if not table or _is_header(table.columns):
        return []
    across = {number(column.replace("_", ".")): column for column in table.columns[1:] if column}
    down = table.numbers(table.columns[0])
    points = [
        (10 * size, number(row[across[size]]))
        for size, (_, row) in zip(down, table.rows, strict=True)
        if row.get(across.get(size, "?"))
    ]
    text = read_text(path).lower()
    stated = [re.search(rf"{words}\D*?\[?cm\]?\W+(\d+\.?\d*)", text) for words in ("(?:ssd|spd)", "depth")]
    if not (stated[0] and stated[1]):
        raise Refusal(
            f"{path.name} does not say how it was measured. Add the lines `SSD [cm]: 95` and `Depth [cm]: 5` on top."
        )
    return [Curve.of("output", points, ssd_mm=10 * float(stated[0][1]), depth_mm=10 * float(stated[1][1]))]
