"""A stand-in for RayStation's scripting API, whose methods take keywords only. A test installs it under either name."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pydicom

from support import tool


class BeamSet:
    def __init__(self, dataset):
        self.dataset, self.FractionDose, self.grid, self.algorithm = dataset, SimpleNamespace(), None, None

    def SetDefaultDoseGrid(self, *, VoxelSize):
        assert set(VoxelSize) == set("xyz") and max(VoxelSize.values()) < 1, "lengths are in cm"
        self.grid = VoxelSize

    def ComputeDose(self, *, ComputeBeamDoses, DoseAlgorithm, ForceRecompute):
        self.algorithm = self.grid and DoseAlgorithm


class BeamSet2025(BeamSet):
    def __init__(self, dataset):
        super().__init__(dataset)
        self.FractionDose.InputSettingsForFinalDose = SimpleNamespace(DoseAlgorithm=None)

    def ComputeDose(self, *, RunEntryValidation):
        self.algorithm = self.grid and self.FractionDose.InputSettingsForFinalDose.DoseAlgorithm


class RayStation:
    """Plays the patient, the case, the examination and the database at once."""

    CaseName, Name = "Case 1", "CT 1"

    def __init__(self, export, beam_set):
        self._export, self._beam_set, self._saved, self.TreatmentPlans = export, beam_set, False, []
        self.PatientID = pydicom.dcmread(export / "RS.dcm").PatientID

    def get_current(self, name):
        assert name in ("Patient", "Case", "Examination", "PatientDB")
        return self

    def Save(self):
        self._saved = True

    def ScriptableDicomExport(
        self,
        *,
        IgnorePreConditionWarnings,
        RtStructureSetsForExaminations,
        Examinations=(),
        ExportFolderPath=None,
        Connection=None,
    ):
        assert self._saved and not IgnorePreConditionWarnings and RtStructureSetsForExaminations == [self.Name]
        assert (ExportFolderPath is None) != (Connection is None)
        if ExportFolderPath:
            return shutil.copy(self._export / "RS.dcm", Path(ExportFolderPath, "RS1.2.dcm"))
        assert Examinations == [self.Name]
        titles = ["-aet", Connection["CallingAE"], "-aec", Connection["CalledAE"]]
        subprocess.run(
            [tool("storescu"), *titles, "+sd", Connection["Node"], str(Connection["Port"]), self._export], check=True
        )
        return ""

    def _query(self, path, criteria, keyword):
        datasets = [pydicom.dcmread(file) for file in Path(path).iterdir()]
        return [
            criteria | {keyword: one.get(keyword)}
            for one in datasets
            if all(one.get(k) == v for k, v in criteria.items())
        ]

    def QueryPatientsFromPath(self, *, Path, SearchCriterias):
        return self._query(Path, SearchCriterias, "PatientName")

    def QueryStudiesFromPath(self, *, Path, SearchCriterias):
        return self._query(Path, SearchCriterias, "StudyInstanceUID")

    def QuerySeriesFromPath(self, *, Path, SearchCriterias):
        assert "StudyInstanceUID" in SearchCriterias
        return self._query(Path, SearchCriterias, "SeriesInstanceUID")

    def ImportDataFromPath(self, *, Path, SeriesOrInstances, CaseName, AllowMismatchingPatientID):
        assert CaseName == self.CaseName and not AllowMismatchingPatientID
        dataset = pydicom.dcmread(f"{Path}/rtplan.dcm")
        assert [one["SeriesInstanceUID"] for one in SeriesOrInstances] == [dataset.SeriesInstanceUID]
        self.TreatmentPlans.append(SimpleNamespace(Name=dataset.RTPlanName, BeamSets=[self._beam_set(dataset)]))
        return ""
