"""An archive of synthetic breast patients, planned by the optimiser alone. No clinical breast plans are public."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from beamwright.breast.planner import high_energy
from beamwright.breast.radiographs import NAMES, take_radiographs
from beamwright.breast.setup import set_up
from beamwright.compute import parallel_map
from beamwright.formats.dicom.case_writer import write_case
from beamwright.formats.dicom.plan_reader import read_plan
from beamwright.formats.dicom.plan_writer import write_rtplan
from beamwright.optimisation.loop import Optimiser
from beamwright.optimisation.trial import Trials
from beamwright.patient.case import Case
from beamwright.phantoms.breast import breast_patient
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Plan
from beamwright.planning.setup import Brief

CLEARLY_COOLER = 0.005  # Of the prescription, in the body's hottest 20 cc at the same coverage


def optimised_plan(case: Case, brief: Brief) -> Plan:
    """With no learned model. Energies are mixed where trial plans show that to be clearly better."""
    journal = Journal()
    setup, tangents = set_up(case, brief, read_plan, journal)
    optimiser, radiographs = Optimiser(setup), take_radiographs(setup, tangents)
    low, high, trials = setup.machine.lowest_energy, high_energy(setup), Trials(setup, optimiser.sampler, 12_000)
    options = [
        [
            one.field(name, e, np.ones(one.beamlets.max() + 1))
            for name, one in zip(NAMES, radiographs, strict=True)
            for e in energies
        ]
        for energies in ([low], [low, high or low])
    ]
    results = parallel_map(lambda fields: trials.run([*map(trials.prepare, fields)], 120).statistics, options)
    single, mixed = (
        one.hottest_gy("body", 20 / one.volume_cc("body")) / setup.prescription.total_gy for one in results
    )
    return Plan.of(
        setup, optimiser.optimise(options[bool(high and single - mixed >= CLEARLY_COOLER)], journal), journal
    )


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
