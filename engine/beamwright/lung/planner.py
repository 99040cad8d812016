"""The lung IMRT planner."""

from beamwright.beams.frame import BeamFrame
from beamwright.beams.view import Window
from beamwright.delivery.carriage import widest_sweep_mm
from beamwright.errors import Refusal
from beamwright.lung.fields import FieldMaker
from beamwright.optimisation.loop import Optimiser
from beamwright.patient.case import Case
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Plan
from beamwright.planning.setup import Brief, Setup, anatomy_for, make_setup
from beamwright.planning.targets import find_targets, no_target, resolve_prescription


def set_up(case: Case, brief: Brief) -> Setup:
    targets = find_targets(case, brief.request)
    if not targets:
        raise no_target(case)
    prescription = resolve_prescription(targets, brief.request, brief.protocol)
    return make_setup(case, brief, anatomy_for(case, brief, targets), targets, prescription)


def choose_energy(setup: Setup, journal: Journal) -> str:
    if setup.request.energy:
        energy, why = setup.request.energy, "The request names it."
    elif setup.protocol.energy and setup.allows_automatically(setup.protocol.energy):
        energy, why = setup.protocol.energy, "The protocol names it."
    else:
        energy, why = setup.machine.lowest_energy, "The machine's lowest energy has the sharpest penumbra in lung."
        if not setup.allows_automatically(energy):
            raise Refusal("An implanted device is drawn, and the machine has no energy of 10 MV or less.")
    setup.machine.beam_model(energy)
    journal.choose("Energy", f"{energy} MV", why)
    return energy


def fitting_frame(maker: FieldMaker, gantry_deg: float) -> BeamFrame:
    """The collimator stays at 0, unless a quarter turn saves splitting the field."""
    x1, x2, y1, y2 = Window.round(maker.aperture(maker.frame(gantry_deg)))
    return maker.frame(gantry_deg, 90.0 if x2 - x1 > widest_sweep_mm(maker.setup.machine.mlc) >= y2 - y1 else 0.0)


def plan_case(case: Case, brief: Brief, journal: Journal) -> Plan:
    with journal.stage("anatomy"):
        setup = set_up(case, brief)
    with journal.stage("beams"):
        maker = FieldMaker(setup, choose_energy(setup, journal))
        if not brief.request.angles:
            raise Refusal("No gantry angles are given. List them with --angles.")
        frames = [fitting_frame(maker, angle) for angle in brief.request.angles]
        fields = [maker.field(frame, f"B{n}_G{frame.gantry_deg:03.0f}") for n, frame in enumerate(frames, 1)]
    with journal.stage("optimisation"):
        delivery = Optimiser(setup, conformal=True).optimise(fields, journal)
    return Plan.of(setup, delivery, journal)
