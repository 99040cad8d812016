"""A CT scanner's table of Hounsfield units against density."""

from pathlib import Path

from beamwright.errors import Refusal
from beamwright.formats.tables import read_table


def read_density_table(path: Path) -> list[tuple[float, float]]:
    table = read_table(path, lambda columns: "hu" in columns and any("density" in column for column in columns))
    columns = [column for column in table.columns if "density" in column] if table else []
    columns = [column for column in columns if "electron" in column] or columns
    if not table or len(columns) != 1:
        raise Refusal(f"{path.name} needs a column `hu` and one column `density`, relative to water.")
    return sorted(zip(table.numbers("hu"), table.numbers(columns[0]), strict=True))
