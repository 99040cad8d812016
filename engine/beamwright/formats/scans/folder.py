"""Every measurement in a folder, whatever its format."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from beamwright.errors import Refusal
from beamwright.formats.dicom.files import files_under
from beamwright.formats.scans.curve import Curve
from beamwright.formats.scans.scanners import Reading, read_mcc, read_rfa300, read_w2cad
from beamwright.formats.scans.table import read_output_matrix, read_scan_table
from beamwright.formats.tables import read_text

MAX_CURVES = 5000
_SUFFIXES = (".mcc", ".asc", ".csv", ".tsv")
_SCANNERS = {"BEGIN_SCAN": read_mcc, "$NUMS": read_w2cad, ":MSR": read_rfa300}


def read_scan_file(path: Path) -> list[Reading]:
    try:
        if path.suffix.lower() in (".csv", ".tsv"):
            return [*(read_output_matrix(path) or read_scan_table(path))]
        text = read_text(path)
        for mark, reader in _SCANNERS.items():
            if mark in text[:5000].upper():
                return list(reader(text))
        raise ValueError("it is no PTW, w2CAD or RFA300 file")
    except (ValueError, IndexError) as error:
        raise Refusal(f"Cannot read {path.name}: {error}.") from None
    except KeyError as error:
        raise Refusal(f"Cannot read {path.name}: a scan has no {error.args[0]}.") from None


def energy_in_names(names: Iterable[str]) -> str | None:
    """From the first name that has one, such as `6MV`, `10X-FFF` or `06 MV`."""
    for name in names:
        if found := re.search(r"(?<![\dx.])(\d{1,2})[ _-]?(?:(?:mv|x(?![a-z]*\d))[ _-]?(fff)?|(fff))", name.lower()):
            return f"{int(found[1])}{'FFF' * bool(found[2] or found[3])}"
    return None


def read_scans(folder: Path, energy: str | None = None) -> tuple[dict[str, list[Curve]], list[str]]:
    """Curves by energy, and notes on what was left out. `energy` is for files that do not state theirs."""
    if not folder.is_dir():
        raise Refusal(f"There is no folder {folder}.")
    curves: dict[str, list[Curve]] = {}
    notes = []
    for path in files_under(folder):
        name = path.relative_to(folder).as_posix()
        if path.name.startswith((".", "~")):
            continue
        if path.suffix.lower() not in _SUFFIXES:
            notes.append(f"{name} was not read: measurements end in {', '.join(_SUFFIXES)}.")
            continue
        implied = energy or energy_in_names(reversed([folder.resolve().name, *name.split("/")]))
        for reading in read_scan_file(path):
            if isinstance(reading, str):
                notes.append(f"{name}: {reading} was left out.")
                continue
            # RFA300 has no field for the flattening filter, so only a name can say that a beam has none.
            stated = implied if implied == f"{reading.energy}FFF" else reading.energy or implied
            if not stated:
                raise Refusal(f"{name} does not say its energy. Give --energy, or put it in a folder called like 6MV.")
            curves.setdefault(stated, []).append(replace(reading, energy=stated))
        if sum(map(len, curves.values())) > MAX_CURVES:
            raise Refusal(f"{folder} holds over {MAX_CURVES:,} curves. Keep one machine's open fields.")
    if not curves:
        raise Refusal(f"{folder} holds no open-field photon measurement in {', '.join(_SUFFIXES)} files.")
    return curves, list(dict.fromkeys(notes))
