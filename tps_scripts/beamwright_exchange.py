"""Exchange 1 with the Beamwright service, for the Python scripts. Needs only the standard library of Python 3.8."""

import json
import time
import uuid
from pathlib import Path
from typing import Dict, List, NamedTuple, Tuple


class Stopped(Exception):
    """The script stops here, and says why."""


class Reply(NamedTuple):
    values: Dict[str, str]
    beams: List[List[str]]  # Name, energy, dose rate, MU, gantry, collimator, couch, isocentre x y z, X1, X2, Y1, Y2
    folder: Path

    @property
    def verdict(self) -> str:
        return f"{self.values['name']}. It is unapproved. The report is {self.folder / 'report.html'}"


def ask(
    inbox: str, outbox: str, patient_id: str, structure_set_uid: str, options: Dict[str, str], timeout_s: float
) -> Reply:
    """Call this once the export is over. Returns only a plan of this patient and this structure set."""
    request_id = uuid.uuid4().hex
    asked = {"exchange": 1, "patient_id": patient_id, "structure_set_uid": structure_set_uid, "request": options}
    partial = Path(inbox, request_id + ".tmp")
    partial.write_text(json.dumps(asked, ensure_ascii=False), encoding="utf-8")  # JSON is YAML too.
    partial.rename(Path(inbox, request_id + ".request.yaml"))
    path, deadline = Path(outbox, "replies", request_id + ".txt"), time.monotonic() + timeout_s
    while not path.exists():
        if time.monotonic() > deadline:
            raise Stopped(f"Beamwright did not answer within {timeout_s:g} s. See its status page.")
        time.sleep(0.25)
    lines = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    values = {line[0]: line[1] for line in lines}
    if values["exchange"] != "1":
        raise Stopped("Beamwright answered in a newer exchange. Update this script.")
    if values["status"] != "planned":
        raise Stopped("Beamwright refused: " + values["reason"])
    if (values["patient_id"], values["structure_set_uid"]) != (patient_id.strip(), structure_set_uid):
        raise Stopped("The plan is for another patient or structure set. Nothing was changed.")
    return Reply(values, [line[1:] for line in lines if line[0] == "beam"], Path(outbox, values["folder"]))


def read_fluence(folder: Path, beam_name: str) -> Tuple[List[List[float]], float, float]:
    """Rows from the Y2 side, and the first pixel's centre."""
    lines = (folder / "fluence" / (beam_name + ".optimal_fluence")).read_text(encoding="ascii").splitlines()
    rows = [[float(value) for value in line.split()] for line in lines[9:] if line.strip()]
    return rows, float(lines[6].split()[1]), float(lines[7].split()[1])
