"""Each script against a running bridge. DCMTK's movescu is real, and pynetdicom plays Varian's DICOM daemon."""

import json
import os
import re
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pynetdicom import AE, evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelMove

import beamwright
from beamwright.beams.view import CENTRES_MM, VIEW_SHAPE
from beamwright.formats.dicom.case_writer import write_case
from beamwright_bridge.sending import without_delay
from breast_checks import write_physicians_plan
from bridge_support import DCMTK, Bridge, exported, until
from support import ROOT, result, run, tool, with_rois

SCRIPTS, STAND_INS = ROOT / "tps_scripts", Path(__file__).parent / "stand_ins"


class Clinic(Bridge):
    def __init__(self, folder):
        super().__init__(folder)
        self.database, self.daemon = [], AE("VMSDBD")
        self.daemon.require_called_aet, self.daemon.require_calling_aet = True, ["ESAPI"]
        self.daemon.add_supported_context(StudyRootQueryRetrieveInformationModelMove)
        for sop_class in (pydicom.uid.CTImageStorage, pydicom.uid.RTStructureSetStorage, pydicom.uid.RTPlanStorage):
            self.daemon.add_requested_context(sop_class)
        server = self.daemon.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_MOVE, self._move)])
        self.daemon_port = server.server_address[1]

    def _move(self, event):
        """Varian's daemon finds a series or an object by its own UID alone."""
        key = {"SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}[event.identifier.QueryRetrieveLevel]
        found = [dataset for dataset in self.database if dataset.get(key) == event.identifier.get(key)]
        yield "127.0.0.1", self.port, {"evt_handlers": [(evt.EVT_CONN_OPEN, without_delay)]}
        yield len(found)
        yield from ((0xFF00, dataset) for dataset in found)

    def admit(self, folder):
        """Put an export into the database, and return its patient ID, series UID and structure set UID."""
        self.database += map(pydicom.dcmread, folder.iterdir())
        structure_set = pydicom.dcmread(folder / "RS.dcm")
        return [
            structure_set.PatientID,
            pydicom.dcmread(folder / "CT.0001.dcm").SeriesInstanceUID,
            structure_set.SOPInstanceUID,
        ]

    def configured(self, script, folder, protocol, outbox=None, *more):
        """The script with its site settings edited, as a site would."""
        text = (SCRIPTS / script).read_text()
        settings = {
            r"\\beamwright\inbox": self.inbox, r"\\beamwright\outbox": outbox or self.outbox, "lung-60-30": protocol,
            r"C:\dcmtk\bin\movescu.exe": tool("movescu"), '"aria"': '"127.0.0.1"', '"beamwright"': '"127.0.0.1"',
            "51402": self.daemon_port, "11112": self.port, **dict(more),
        }  # fmt: skip
        for old, new in settings.items():
            text = text.replace(old, str(new))
        (folder / Path(script).name).write_text(text)
        return folder / Path(script).name

    def plan_for(self, patient_id):
        return self.outbox / [job for job in self.jobs() if job["patient_id"] == patient_id][-1]["outbox_name"]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("clinic") / "site")
    yield clinic.start()
    clinic.daemon.shutdown()
    clinic.stop()


@pytest.fixture(scope="module")
def acceptance(tmp_path_factory):
    folder = tmp_path_factory.mktemp("acceptance") / "kit"
    assert run("acceptance", "--out", folder) == 0
    return folder


@pytest.fixture(scope="module")
def phantom(clinic, acceptance):
    return clinic.admit(acceptance / "phantom")


@pytest.fixture(scope="module")
def no_target(clinic, tmp_path_factory):
    return clinic.admit(
        exported(tmp_path_factory.mktemp("in"), "O'Neil: 1", lambda case: with_rois(case, without=["PTV"]))
    )


def eclipse(script, *arguments):
    program = script.with_suffix(".exe")
    subprocess.run([tool("mcs"), "-langversion:5", f"-out:{program}", script, STAND_INS / "Esapi.cs"], check=True)
    done = subprocess.run([tool("mono"), program, *map(str, arguments)], capture_output=True, text=True, env=DCMTK)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def assert_arrived_whole(arrived, folder):
    plan = beamwright.open_plan(folder)
    prescription = plan.setup.prescription
    assert arrived["dose"] and arrived["prescription"] == [prescription.fractions, prescription.fraction_gy, 1]
    for index, (theirs, ours) in enumerate(zip(arrived["beams"], plan.beams, strict=True)):
        frame = ours.frame
        assert (theirs["id"], theirs["energy"]) == (ours.name, ours.energy + "X")
        assert theirs["geometry"] == [
            frame.gantry_deg,
            frame.collimator_deg,
            frame.couch_deg,
            *frame.isocentre_mm,
            *ours.window,
        ]
        pixels, placed = np.reshape(theirs["pixels"], (theirs["rows"], -1)), np.zeros(VIEW_SHAPE)
        for (row, column), value in np.ndenumerate(pixels):
            x, y = theirs["origin"][0] + 2.5 * column, theirs["origin"][1] - 2.5 * row
            placed[list(CENTRES_MM).index(y), list(CENTRES_MM).index(x)] = value
        assert np.abs(placed - plan.optimal_fluence(index)).max() < 1e-4


def test_the_acceptance_kit_tells_its_probes_apart(acceptance, case):
    doses = {probe["roi"]: probe["dose_gy"] for probe in result(acceptance / "plan")["details"]["probes"]}
    assert list(doses.values()) == pytest.approx([2, 1.2, 0.6, 1.6, 0.8, 0], abs=0.2)
    with pytest.raises(beamwright.Refusal, match="only for the phantom"):
        beamwright.plan(case, protocol="acceptance")


def test_eclipse_twice_with_off_centre_turned_mixed_beams(clinic, phantom, tmp_path):
    state, said = eclipse(clinic.configured("eclipse/Beamwright.cs", tmp_path, "acceptance"), *phantom, 2)
    assert [plan["id"] for plan in state["plans"]] == ["BW ACCEPTANCE", "BW ACCEPTA 2"], said
    assert [(beam["energy"], beam["geometry"][1]) for beam in state["plans"][0]["beams"]] == [("6X", 30), ("15X", 315)]
    assert_arrived_whole(state["plans"][1], clinic.plan_for(phantom[0]))
    assert "unapproved" in said


def test_eclipse_with_the_open_plans_tangents(clinic, breast_case, breast_plan, tmp_path):
    write_case(breast_case, tmp_path / "in")
    write_physicians_plan(breast_plan, tmp_path / "in" / "RP.dcm")
    script = clinic.configured(
        "eclipse/Beamwright.cs", tmp_path, "breast-50-25", None, ("HasTangents = false", "HasTangents = true")
    )
    state, _ = eclipse(script, *clinic.admit(tmp_path / "in"), 1, breast_plan.uid)
    folder = clinic.plan_for(breast_case.identity.patient_id)
    assert_arrived_whole(state["plans"][0], folder)
    assert "from Tangents" in [choice["value"] for choice in result(folder)["choices"]]


def test_eclipse_shows_a_refusal_and_changes_nothing(clinic, no_target, tmp_path):
    state, said = eclipse(clinic.configured("eclipse/Beamwright.cs", tmp_path, "lung-60-30"), *no_target, 1)
    assert "No ROI is a PTV" in said and not state["modified"]


@pytest.mark.parametrize(
    ("tampered", "words"),
    [("patient_id", "another patient"), ("structure_set_uid", "another patient"), (None, "did not answer")],
)
@pytest.mark.parametrize("script", ["eclipse/Beamwright.cs", "eclipse/beamwright_pyesapi.py"])
def test_a_wrong_or_missing_reply_changes_nothing(clinic, phantom, tmp_path, script, tampered, words):
    (tmp_path / "replies").mkdir()
    earlier = set(clinic.outbox.glob("replies/*.txt"))

    def relay():
        (reply,) = until(lambda: set(clinic.outbox.glob("replies/[!.]*.txt")) - earlier)
        if tampered:
            (tmp_path / "next").write_text(re.sub(f"(?m)^{tampered}\t.*", f"{tampered}\t9", reply.read_text()))
            (tmp_path / "next").rename(tmp_path / "replies" / reply.name)

    (thread := threading.Thread(target=relay)).start()
    path = clinic.configured(script, tmp_path, "acceptance", tmp_path, ("= 300", "= 60" if tampered else "= 3"))
    state, said = eclipse(path, *phantom, 1) if script.endswith(".cs") else pyesapi(path, [phantom], phantom[0])
    thread.join()
    assert words in said and not any(state.values())


def pyesapi(script, patients, *arguments):
    saved = script.with_name("saved.json")
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, (SCRIPTS, STAND_INS))),
        "STAND_IN_PATIENTS": json.dumps(patients),
        "STAND_IN_SAVED": str(saved),
    }
    done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, env=DCMTK | environment)
    return json.loads(saved.read_text()), done.stdout + done.stderr


def test_pyesapi_goes_through_a_list(clinic, phantom, no_target, tmp_path):
    (tmp_path / "list.txt").write_text(
        f"NOBODY\n{no_target[0]}\n\n{phantom[0]}\tCT_1\n{phantom[0]}\n", encoding="utf-8-sig"
    )
    script = clinic.configured("eclipse/beamwright_pyesapi.py", tmp_path, "acceptance")
    saved, said = pyesapi(script, [phantom, no_target], "--list", tmp_path / "list.txt")
    assert list(saved) == [phantom[0]] and said.count("NOT PLANNED") == 2 and "only for the phantom" in said
    assert [plan["id"] for plan in saved[phantom[0]]] == ["BW ACCEPTANCE", "BW ACCEPTA 2"]
    assert_arrived_whole(saved[phantom[0]][0], clinic.plan_for(phantom[0]))


@pytest.mark.parametrize(("module", "beam_set"), [("connect", "BeamSet"), ("raystation", "BeamSet2025")])
def test_raystation(clinic, clean_export, tmp_path, monkeypatch, module, beam_set):
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.syspath_prepend(STAND_INS)
    import raystation_api
    from beamwright_exchange import Stopped

    system = raystation_api.RayStation(clean_export, getattr(raystation_api, beam_set))
    for name in ("connect", "raystation"):
        monkeypatch.setitem(sys.modules, name, system if name == module else None)
    script = clinic.configured("raystation/beamwright_raystation.py", tmp_path, "lung-60-30")
    runpy.run_path(script, run_name="__main__")
    with pytest.raises(Stopped, match="already has a plan"):
        runpy.run_path(script, run_name="__main__")
    (plan,) = system.TreatmentPlans
    assert plan.BeamSets[0].algorithm == "CCDose" and plan.BeamSets[0].dataset.ApprovalStatus == "UNAPPROVED"
    assert plan.BeamSets[0].dataset == pydicom.dcmread(clinic.plan_for("SMALL") / "rtplan.dcm")
