"""Read a case, plan it, write it."""

from importlib import import_module
from pathlib import Path
from typing import Any

from beamwright.dose.recalculation import recalculate
from beamwright.formats.dicom.case import read_case
from beamwright.formats.dicom.dose import write_rtdose
from beamwright.formats.dicom.plan_reader import read_plan
from beamwright.formats.output import check_unused, whole
from beamwright.machine.linac import load_machine
from beamwright.patient.anatomy import build_anatomy
from beamwright.patient.case import Case
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Plan
from beamwright.planning.request import Request
from beamwright.planning.setup import Brief
from beamwright.report.folder import write_plan

__all__ = ["Case", "Plan", "Request", "plan", "plan_folder", "read_case", "write_dose", "write_plan"]

DOSE_GRID_MM = 2.5


def plan(case: Case, request: Request | None = None, *, journal: Journal | None = None, **options: Any) -> Plan:
    """Plan a case. Keyword options override the request, which overrides the export's own `request.yaml`."""
    request = Request.checked(options, "The request").over(request or Request())
    brief = Brief.of(request.for_export(case.request_file))
    return import_module(f"beamwright.{brief.protocol.site}.planner").plan_case(case, brief, journal or Journal())


def plan_folder(case_folder: Path, request: Request, out: Path, journal: Journal | None = None) -> Plan:
    """All three steps."""
    journal = journal or Journal()
    check_unused(out)
    with journal.stage("reading"):
        case = read_case(case_folder)
    finished = plan(case, request, journal=journal)
    write_plan(finished, out)
    return finished


def write_dose(case: Case, rtplan: Path | str, out: Path | str, machine: str = "generic") -> float:
    """Compute any static-gantry photon RTPLAN on a case, write its RTDOSE, and return its maximum in Gy."""
    imported, linac = read_plan(Path(rtplan)), load_machine(machine)
    imported.check_is_modelled()
    imported.check_belongs_to(case)
    with whole(Path(out), folder=False) as partial:
        anatomy = build_anatomy(case, linac.density_table, DOSE_GRID_MM)
        dose_gy = recalculate(imported, anatomy, linac)
        comment = f"Beamwright, {'' if linac.commissioned else 'UNCOMMISSIONED '}beam model {linac.name}"
        write_rtdose(anatomy.grid, dose_gy, case.identity, imported.uid, comment, partial)
    return float(dose_gy.max())
