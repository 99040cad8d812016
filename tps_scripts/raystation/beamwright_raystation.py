"""Plan the open examination with Beamwright, import the plan and compute its dose. Set-up: README.md."""

import shutil
import struct
import tempfile
from pathlib import Path
from typing import Any, Dict

from beamwright_exchange import Stopped, ask

try:
    from raystation import get_current
except ImportError:  # Up to RayStation 2024B
    from connect import get_current

# ---- Site settings ----
INBOX = r"\\beamwright\inbox"
OUTBOX = r"\\beamwright\outbox"
NODE = {"Node": "beamwright", "Port": 11112, "CalledAE": "BW_SCRIPT", "CallingAE": "RAYSTATION"}
OPTIONS = {"protocol": "lung-60-30"}
TIMEOUT_S = 300
DOSE_ALGORITHM = "CCDose"
DOSE_GRID_CM = 0.25
# -----------------------


def exported_structure_set_uid(case: Any, examination: str) -> str:
    """The API does not tell the UID that an export will carry, so read it from a file's meta header."""
    with tempfile.TemporaryDirectory() as folder:
        case.ScriptableDicomExport(
            ExportFolderPath=folder, RtStructureSetsForExaminations=[examination], IgnorePreConditionWarnings=False
        )
        (head,) = (path.read_bytes()[:1024] for path in Path(folder).glob("RS*"))
    at = head.index(b"\x02\x00\x03\x00UI") + 8
    return head[at : at + struct.unpack("<H", head[at - 2 : at])[0]].rstrip(b"\0 ").decode()


def import_plan(patient: Any, case: Any, rtplan: Path) -> Any:
    database, before = get_current("PatientDB"), {plan.Name for plan in case.TreatmentPlans}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(rtplan, folder)  # Alone, so that Beamwright's own dose stays out.
        found: Dict[str, str] = {"PatientID": patient.PatientID}
        (found,) = database.QueryPatientsFromPath(Path=folder, SearchCriterias=found)
        (found,) = database.QueryStudiesFromPath(Path=folder, SearchCriterias=found)
        series = database.QuerySeriesFromPath(Path=folder, SearchCriterias=found)
        patient.ImportDataFromPath(
            Path=folder, SeriesOrInstances=series, CaseName=case.CaseName, AllowMismatchingPatientID=False
        )
    (plan,) = (plan for plan in case.TreatmentPlans if plan.Name not in before)
    return plan


def compute_dose(beam_set: Any) -> None:
    beam_set.SetDefaultDoseGrid(VoxelSize=dict.fromkeys("xyz", DOSE_GRID_CM))
    settings = getattr(beam_set.FractionDose, "InputSettingsForFinalDose", None)
    if settings is None:
        beam_set.ComputeDose(ComputeBeamDoses=True, DoseAlgorithm=DOSE_ALGORITHM, ForceRecompute=True)
    else:  # From RayStation 2025
        settings.DoseAlgorithm = DOSE_ALGORITHM
        beam_set.ComputeDose(RunEntryValidation=True)


def main() -> None:
    patient, case, examination = (get_current(name) for name in ("Patient", "Case", "Examination"))
    patient.Save()
    names, uid = [examination.Name], exported_structure_set_uid(case, examination.Name)
    case.ScriptableDicomExport(
        Connection=NODE, Examinations=names, RtStructureSetsForExaminations=names, IgnorePreConditionWarnings=False
    )
    reply = ask(INBOX, OUTBOX, patient.PatientID, uid, OPTIONS, TIMEOUT_S)
    if taken := {reply.values["label"], reply.values["name"]} & {plan.Name for plan in case.TreatmentPlans}:
        raise Stopped(f"This case already has a plan called {taken.pop()}. Rename it, and run the script again.")
    plan = import_plan(patient, case, reply.folder / "rtplan.dcm")
    compute_dose(plan.BeamSets[0])
    patient.Save()
    print(f"Imported {reply.verdict}")


if __name__ == "__main__":
    main()  # RayStation shows an exception's message in a dialog.
