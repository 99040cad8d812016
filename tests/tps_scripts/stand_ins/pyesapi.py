"""A stand-in for PyESAPI with its documented signatures and limits. On disposal it writes what was saved, as JSON."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

CalculationType = SimpleNamespace(PhotonLeafMotions="leaves", PhotonVolumeDose="dose")
VRect = {float: lambda x1, y1, x2, y2, /: [x1, x2, y1, y2]}


def VVector(x, y, z, /):
    return [x, y, z]


def LMCVOptions(fixed_jaws, /):
    return "LMCV"


def ExternalBeamMachineParameters(machine, energy, dose_rate, technique, mode, /):
    assert (machine, dose_rate, technique, mode) == ("GENERIC", 400, "STATIC", None) and isinstance(dose_rate, int)
    assert energy in ("6X", "10X", "15X")
    return energy


def Fluence(pixels, origin_x, origin_y, /):
    assert pixels.dtype == "float32" and 2 <= min(pixels.shape) <= max(pixels.shape) <= 1024 and pixels.min() >= 0
    return {"rows": len(pixels), "origin": [origin_x, origin_y], "pixels": pixels.ravel().tolist()}


class DoseValue:
    DoseUnit = SimpleNamespace(Gy="Gy", cGy="cGy")

    def __init__(self, value, unit, /):
        assert unit == "Gy"
        self.value = value


class Beam(SimpleNamespace):
    def SetOptimalFluence(self, fluence, /):
        self.fluence = fluence


class Plan:
    def __init__(self):
        self.Id, self.beams, self.models, self.prescription, self.leaves, self.dose = (
            "Plan1",
            [],
            {},
            None,
            False,
            False,
        )

    def SetPrescription(self, fractions, dose, percentage, /):
        self.prescription = [fractions, dose.value, percentage]

    def SetCalculationModel(self, kind, name, /):
        self.models[kind] = name

    def AddStaticBeam(self, energy, jaws, collimator, gantry, couch, isocentre, /):
        assert all(0 <= angle < 360 for angle in (collimator, gantry, couch))
        self.beams.append(Beam(energy=energy, geometry=[gantry, collimator, couch, *isocentre, *jaws], fluence=None))
        return self.beams[-1]

    def CalculateLeafMotions(self, options, /):
        self.leaves = bool(self.prescription and "leaves" in self.models and all(beam.fluence for beam in self.beams))
        return SimpleNamespace(Success=self.leaves)

    def CalculateDose(self):
        self.dose = self.leaves and "dose" in self.models
        return SimpleNamespace(Success=self.dose)

    def saved(self):
        assert len(self.Id) <= 13 and all(len(beam.Id) <= 16 for beam in self.beams)
        beams = [{"id": b.Id, "energy": b.energy, "geometry": b.geometry, **b.fluence} for b in self.beams]
        return {"id": self.Id, "dose": self.dose, "prescription": self.prescription, "beams": beams}


class Course(SimpleNamespace):
    def AddExternalPlanSetup(self, structure_set, /):
        assert self.patient.modifying and structure_set in self.patient.StructureSets
        self.PlanSetups.append(Plan())
        return self.PlanSetups[-1]


class Patient:
    def __init__(self, patient_id, series, structure_set):
        image = SimpleNamespace(Series=SimpleNamespace(UID=series))
        self.Id, self.Courses, self.modifying = patient_id, [], False
        self.StructureSets = [SimpleNamespace(Id="CT_1", UID=structure_set, Image=image)]

    def CanModifyData(self):
        return True

    def BeginModifications(self):
        self.modifying = True

    def AddCourse(self):
        assert self.modifying
        self.Courses.append(Course(Id="C1", PlanSetups=[], patient=self))
        return self.Courses[-1]


class Application:
    def __init__(self, name, /):
        self._patients = {row[0]: Patient(*row) for row in json.loads(os.environ["STAND_IN_PATIENTS"])}
        self._open, self._saved = None, {}

    def OpenPatientById(self, patient_id, /):
        assert self._open is None, "only one patient may be open"
        self._open = self._patients.get(patient_id)
        return self._open

    def SaveModifications(self):
        self._saved[self._open.Id] = [plan.saved() for course in self._open.Courses for plan in course.PlanSetups]

    def ClosePatient(self):
        self._open.modifying, self._open = False, None

    def Dispose(self):
        Path(os.environ["STAND_IN_SAVED"]).write_text(json.dumps(self._saved))


CustomScriptExecutable = SimpleNamespace(CreateApplication=Application)
