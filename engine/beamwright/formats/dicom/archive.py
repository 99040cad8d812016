"""Finding the cases in a tree of exports."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from beamwright.errors import Refusal
from beamwright.formats.dicom.case import case_from
from beamwright.formats.dicom.files import (
    CT,
    STRUCTURE_SET,
    Export,
    files_under,
    is_request_file,
    open_dicom,
    peek_class,
    reading,
)
from beamwright.patient.case import Case


@dataclass(frozen=True)
class ArchivedCase:
    name: str  # Its path from the archive's root
    folder: Path
    paths: tuple[Path, ...]

    def of_class(self, sop_class: str) -> list[Path]:
        return [path for path in self.paths if peek_class(path) == sop_class]

    def read(self) -> Case:
        return case_from(Export.of(list(self.paths)))


def classify_tree(root: Path, skipped: Collection[Path] = ()) -> dict[Path, str]:
    """Every file with its SOP class, which is empty for anything that is not DICOM."""
    if not root.is_dir():
        raise Refusal(f"There is no folder {root}.")
    return {path: peek_class(path) for path in files_under(root, skipped) if path.is_file()}


def _patient_of(path: Path) -> str | None:
    with suppress(Refusal), reading(path.name):
        return str(dataset.get("PatientID", "")) if (dataset := open_dicom(path)) else None
    return None


def find_cases(
    root: Path, classes: dict[Path, str] | None = None, skipped: Collection[Path] = ()
) -> list[ArchivedCase]:
    """One case for each structure set, with the files of the nearest folder above it that also holds a CT.

    A CT with no structure set near it is listed too, so that it is refused in plain sight and not overlooked.
    """
    classes = classify_tree(root, skipped) if classes is None else classes
    with_ct = {folder for path, kind in classes.items() if kind == CT for folder in path.parents}
    homes: dict[Path, list[Path]] = defaultdict(list)
    for path, kind in classes.items():
        if kind == STRUCTURE_SET:
            homes[next((folder for folder in path.parents if folder in with_ct), root)].append(path)
    files = defaultdict(list)
    for path, kind in classes.items():
        home = next((folder for folder in path.parents if folder in homes), path.parent if kind == CT else None)
        if home and kind != STRUCTURE_SET:
            files[home].append(path)
    cases = []
    for home in sorted({*homes, *files}):
        name, sets = home.relative_to(root).as_posix(), homes.get(home, [])
        if len(sets) <= 1:
            cases.append(ArchivedCase(root.resolve().name if name == "." else name, home, (*sets, *files[home])))
            continue
        by_patient = defaultdict(list)
        for path in files[home]:
            by_patient[_patient_of(path) if classes[path] else None].append(path)
        requests = [path for path in by_patient[None] if is_request_file(path) and path.parent == home]
        cases += [
            ArchivedCase(one.relative_to(root).as_posix(), home, (one, *by_patient[_patient_of(one)], *requests))
            for one in sets
        ]
    return cases
