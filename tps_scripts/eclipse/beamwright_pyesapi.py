"""Plan patients with Beamwright in a research Eclipse. Set-up: README.md.

python beamwright_pyesapi.py PATIENT_ID [STRUCTURE_SET_ID]
python beamwright_pyesapi.py --list patients.txt     one patient to a line; a tab, then the structure set, if needed
"""

import subprocess
import sys
from pathlib import Path
from typing import Any, List, Optional

import pyesapi
from beamwright_exchange import Reply, Stopped, ask, read_fluence
from System import Array, Single

# ---- Site settings ----
INBOX = r"\\beamwright\inbox"
OUTBOX = r"\\beamwright\outbox"
MOVESCU = r"C:\dcmtk\bin\movescu.exe"
DAEMON_HOST, DAEMON_PORT, DAEMON_AE = "aria", 51402, "VMSDBD"
CALLING_AE, BEAMWRIGHT_AE = "ESAPI", "BW_SCRIPT"
OPTIONS = {"protocol": "lung-60-30"}
TIMEOUT_S = 300
COURSE_ID = "Beamwright"
DOSE_IN_CGY = False
LEAF_MOTION_MODEL, DOSE_MODEL = "Varian Leaf Motion Calculator [15.6.06]", "AAA_15606"
# -----------------------


def export(structure_set: Any) -> None:
    for level, key in (
        ("SERIES", "0020,000E=" + structure_set.Image.Series.UID),
        ("IMAGE", "0008,0018=" + structure_set.UID),
    ):
        command = [
            MOVESCU,
            "-aet",
            CALLING_AE,
            "-aec",
            DAEMON_AE,
            "-aem",
            BEAMWRIGHT_AE,
            "-S",
            "-k",
            "0008,0052=" + level,
        ]
        done = subprocess.run(
            [*command, "-k", key, DAEMON_HOST, str(DAEMON_PORT)], capture_output=True, timeout=TIMEOUT_S
        )
        if done.returncode:
            raise Stopped("The DICOM daemon did not export: " + done.stderr.decode(errors="replace"))


def fluence_of(reply: Reply, beam_name: str) -> Any:
    """PyESAPI's own helper centres the map and needs collimator 0, so fill the .NET array here."""
    rows, origin_x, origin_y = read_fluence(reply.folder, beam_name)
    pixels = Array.CreateInstance(Single, len(rows), len(rows[0]))
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            pixels[row, column] = value
    return pyesapi.Fluence(pixels, origin_x, origin_y)


def add_plan(patient: Any, structure_set: Any, reply: Reply) -> Any:
    fluences = [fluence_of(reply, beam[0]) for beam in reply.beams]
    patient.BeginModifications()
    course = next((one for one in patient.Courses if one.Id == COURSE_ID), None) or patient.AddCourse()
    course.Id, label, taken = COURSE_ID, reply.values["label"], {one.Id.upper() for one in course.PlanSetups}
    plan = course.AddExternalPlanSetup(structure_set)
    plan.Id = next(name for name in (label, *(f"{label[:10]} {n}" for n in range(2, 100))) if name.upper() not in taken)
    plan.Name, fractions = reply.values["name"], int(reply.values["fractions"])
    unit, per_gy = (pyesapi.DoseValue.DoseUnit.cGy, 100) if DOSE_IN_CGY else (pyesapi.DoseValue.DoseUnit.Gy, 1)
    plan.SetPrescription(
        fractions, pyesapi.DoseValue(per_gy * float(reply.values["prescription_gy"]) / fractions, unit), 1.0
    )
    for (name, energy, dose_rate, *numbers), fluence in zip(reply.beams, fluences):
        _, gantry, collimator, couch, x, y, z, x1, x2, y1, y2 = map(float, numbers)
        mode = "FFF" if energy.endswith("FFF") else None
        machine = pyesapi.ExternalBeamMachineParameters(
            reply.values["machine"], energy.replace("FFF", "") + "X", int(dose_rate), "STATIC", mode
        )
        beam = plan.AddStaticBeam(
            machine, pyesapi.VRect[float](x1, y1, x2, y2), collimator, gantry, couch, pyesapi.VVector(x, y, z)
        )
        beam.Id = name
        beam.SetOptimalFluence(fluence)
    plan.SetCalculationModel(pyesapi.CalculationType.PhotonLeafMotions, LEAF_MOTION_MODEL)
    plan.SetCalculationModel(pyesapi.CalculationType.PhotonVolumeDose, DOSE_MODEL)
    if not (plan.CalculateLeafMotions(pyesapi.LMCVOptions(True)).Success and plan.CalculateDose().Success):
        raise Stopped("Eclipse could not calculate the leaf motions or the dose. Nothing was saved.")
    return plan


def plan_patient(app: Any, patient_id: str, structure_set_id: Optional[str] = None) -> str:
    patient = app.OpenPatientById(patient_id)
    if patient is None:
        raise Stopped("There is no such patient.")
    try:
        sets = [one for one in patient.StructureSets if structure_set_id in (None, one.Id)]
        if len(sets) != 1:
            raise Stopped("Name one of the structure sets: " + ", ".join(one.Id for one in patient.StructureSets))
        if not patient.CanModifyData():
            raise Stopped("This database is read-only for Python. A clinical system needs the C# script.")
        export(sets[0])
        reply = ask(INBOX, OUTBOX, patient.Id, sets[0].UID, OPTIONS, TIMEOUT_S)
        plan = add_plan(patient, sets[0], reply)
        app.SaveModifications()
        return f"Created {plan.Id}: {reply.verdict}"
    finally:
        app.ClosePatient()


def main(arguments: List[str]) -> int:
    if not 1 <= len(arguments) <= 2:
        sys.exit(__doc__)
    patients = [arguments]
    if arguments[0] == "--list":
        lines = Path(arguments[-1]).read_text(encoding="utf-8-sig").splitlines()
        patients = [[cell.strip() for cell in line.strip().split("\t")] for line in lines if line.strip()]
    app, failures = pyesapi.CustomScriptExecutable.CreateApplication("Beamwright"), 0
    try:
        for names in patients:
            try:
                print(names[0], plan_patient(app, *names), sep="\t", flush=True)
            except Exception as error:  # One patient must not end the night's run.
                print(names[0], f"NOT PLANNED: {error}", sep="\t", flush=True)
                failures += 1
    finally:
        app.Dispose()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
