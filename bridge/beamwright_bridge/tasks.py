"""What runs in a worker. The engine is loaded there, and not in the process that listens."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import beamwright
from beamwright.planning.journal import Journal
from beamwright.planning.request import Request


def warm_up() -> None:
    """Load, or compile, every kernel that a lung plan needs, before the first patient waits for it."""
    from beamwright.phantoms.lung import lung_patient

    with TemporaryDirectory() as folder:
        plan = beamwright.plan(lung_patient(0, "right", 10), protocol="lung-60-30", angles=(0, 200, 280))
        beamwright.write_plan(plan, Path(folder, "plan"))


def plan_files(paths: list[Path], options: dict[str, Any], out: Path, details: dict[str, Any]) -> None:
    from beamwright.formats.dicom.case import case_from
    from beamwright.formats.dicom.files import Export

    journal = Journal(details=details)
    with journal.stage("reading"):
        case = case_from(Export.of(paths))
    beamwright.write_plan(beamwright.plan(case, Request.checked(options, "The request"), journal=journal), out)


def tune_to_dose(folder: Path, dose: Path, tps_plan: Path | None, out: Path, details: dict[str, Any]) -> None:
    tuned = beamwright.tune(beamwright.open_plan(folder), tps_dose=dose, tps_plan=tps_plan)
    tuned.journal.details |= details
    beamwright.write_plan(tuned, out)
