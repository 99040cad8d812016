"""An archive of synthetic breast patients, planned by the optimiser alone. No clinical breast plans are public."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from beamwright.breast.planner import high_energy
from beamwright.breast.radiographs import NAMES, take_radiographs
from beamwright.breast.setup import set_up
from beamwright.formats.dicom.case_writer import write_case
from beamwright.formats.dicom.plan_reader import read_plan
from beamwright.formats.dicom.plan_writer import write_rtplan
from beamwright.optimisation.loop import Optimiser
from beamwright.patient.case import Case
from beamwright.phantoms.breast import breast_patient
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Plan
from beamwright.planning.setup import Brief

CLEARLY_COOLER_CC = 25.0  # Less of the body above 105 %, at the same coverage


def optimised_plan(case: Case, brief: Brief) -> Plan:
    """With no learned model. Energies are mixed where a second plan shows that to be clearly better."""
    journal = Journal()
    setup, tangents = set_up(case, brief, read_plan, journal)
    optimiser, named = Optimiser(setup), list(zip(NAMES, take_radiographs(setup, tangents), strict=True))

    def planned(*energies: str) -> tuple[Plan, float]:
        fields = [one.field(name, mv, np.ones(one.beamlets.max() + 1)) for name, one in named for mv in energies]
        plan = Plan.of(setup, optimiser.optimise(fields, journal), journal)
        return plan, plan.statistics.volume_cc("body", 1.05 * setup.prescription.total_gy)

    low, high = setup.machine.lowest_energy, high_energy(setup)
    single, hot_cc = planned(low)
    if high is None or hot_cc < CLEARLY_COOLER_CC:
        return single
    mixed, cooler_cc = planned(low, high)
    return mixed if hot_cc - cooler_cc >= CLEARLY_COOLER_CC else single


@contextmanager
def archive_of(cohort: Path | range, brief: Brief, journal: Journal) -> Iterator[Path]:
    """The folder itself, or a temporary archive of the synthetic patients with these seeds."""
    if isinstance(cohort, Path):
        yield cohort
        return
    with TemporaryDirectory() as root:
        with journal.stage("patients"):
            for done, seed in enumerate(cohort):
                journal.advance(done / len(cohort))
                case, folder = breast_patient(seed), Path(root, f"synthetic {seed:04}")
                write_case(case, folder)
                write_rtplan(optimised_plan(case, brief), folder / "RP.dcm")
        yield Path(root)
