"""Everything that is settled before beams are chosen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from beamwright.errors import Refusal
from beamwright.evaluation.goals import BEYOND_2_CM, Criterion
from beamwright.evaluation.limits import TARGET_ONLY
from beamwright.machine.beam_model import nominal_mv
from beamwright.machine.linac import Machine, load_machine
from beamwright.machine.technique import Technique
from beamwright.patient.anatomy import Anatomy, Structure, build_anatomy, check_target
from beamwright.patient.case import Case, Identity, Roi
from beamwright.patient.names import ROLE_PATTERNS, find_roi, name_key
from beamwright.planning.prescription import Prescription, same_dose
from beamwright.planning.protocol import TARGET, Protocol, load_protocol
from beamwright.planning.request import Request
from beamwright.planning.targets import Targets

HIGHEST_MV_WITH_DEVICE = 10
DEVICE = "implanted_device"


@dataclass(frozen=True)
class Brief:
    """A request with the files that it names read."""

    request: Request
    protocol: Protocol
    machine: Machine

    @property
    def technique(self) -> Technique:
        return self.request.delivery or self.machine.delivery

    @classmethod
    def of(cls, request: Request) -> "Brief":
        if request.protocol is None:
            raise Refusal("No protocol is given. Name one with --protocol, or in the export's request.yaml.")
        protocol = load_protocol(request.protocol)
        request.check_for(protocol.site)
        return cls(request, protocol, load_machine(request.machine))


@dataclass(frozen=True, eq=False)
class Setup(Brief):
    identity: Identity
    anatomy: Anatomy
    prescription: Prescription
    levels: Mapping[str, float]  # Total Gy by target role, the highest first, which is TARGET
    tps_ratio: np.ndarray | None = None  # The TPS's dose over ours in each voxel, once it has sent one back

    def as_in_tps(self, dose_gy: np.ndarray) -> np.ndarray:
        return dose_gy if self.tps_ratio is None else dose_gy * self.tps_ratio

    @cached_property
    def targets(self) -> np.ndarray:
        """All dose levels together."""
        return np.any([self.anatomy.structures[role].mask for role in self.levels], axis=0)

    @cached_property
    def criteria(self) -> tuple[Criterion, ...]:
        """The protocol's goals in order. Coverage goals repeat for each lower dose level."""
        target_cc = np.count_nonzero(self.anatomy.structures[TARGET].mask) * self.anatomy.grid.voxel_cc
        criteria = []
        for goal in self.protocol.goals:
            if goal.goal.kind in TARGET_ONLY and len(self.levels) > 1:
                continue  # Conformity to the top level says little when a lower one surrounds it.
            coverage = goal.role == TARGET and not goal.goal.at_most
            roles = self.levels if coverage else {goal.role: self.prescription.total_gy}
            criteria += [Criterion(role, *goal.limits(target_cc), goal.mandatory, gy) for role, gy in roles.items()]
        return tuple(criteria)

    def allows_automatically(self, energy: str) -> bool:
        """Neutrons from beams above 10 MV can upset a pacemaker or defibrillator."""
        return DEVICE not in self.anatomy.structures or nominal_mv(energy) <= HIGHEST_MV_WITH_DEVICE


def anatomy_for(case: Case, brief: Brief, targets: Targets, more_roles: Iterable[str] = ()) -> Anatomy:
    """The anatomy with every role that the protocol needs, and the targets by falling dose."""
    protocol = brief.protocol
    named: dict[str, Sequence[Roi]] = {}
    for role, names in protocol.structures.items():
        if rois := [roi for roi in case.drawn if name_key(roi.name) in map(name_key, names)]:
            named[role] = rois
    for role, name in brief.request.structure.items():
        if role not in (known := {*ROLE_PATTERNS, *protocol.structures}):
            raise Refusal(f"There is no role {role!r}. Use one of: {', '.join(sorted(known))}.")
        named[role] = [find_roi(name, case.rois)]
    total = (brief.request.prescription or protocol.prescription).total_gy
    for role, level_gy in dose_levels(targets, total).items():
        if rois := [roi for roi, dose in targets if same_dose(dose or total, level_gy)]:
            named[role] = rois
    roles = [*sorted(protocol.roles - {TARGET}), *more_roles, DEVICE]
    anatomy = build_anatomy(case, brief.machine.density_table, protocol.grid_mm, roles, named)
    for roi, _ in targets:
        check_target(roi, case, anatomy)
    return anatomy


def dose_levels(targets: Targets, total_gy: float) -> dict[str, float]:
    lower = sorted({dose for _, dose in targets if dose and not same_dose(dose, total_gy)}, reverse=True)
    return {TARGET: total_gy} | {f"{TARGET}_{rank}": dose for rank, dose in enumerate(lower, 2)}


def make_setup(case: Case, brief: Brief, anatomy: Anatomy, targets: Targets, prescription: Prescription) -> Setup:
    """Add the structures that the goals derive from others: margins, and the tissue 2 cm from the target."""
    structures, grid = dict(anatomy.structures), anatomy.grid
    for goal in brief.protocol.goals:
        if goal.margin_mm and (core := structures.get(goal.structure)):
            grown = grid.grown(core.mask, goal.margin_mm + 1e-3) & anatomy.body
            structures[goal.role] = Structure(grown, f"{core.source}, plus {goal.margin_mm:g} mm")
        if goal.goal.kind == "D2cm":
            # Distances run between voxel centres, and the target's surface lies half a voxel beyond its last one.
            beyond = anatomy.body & ~grid.grown(structures[TARGET].mask, 20 + grid.spacing_mm[0] / 4)
            structures[BEYOND_2_CM] = Structure(beyond, "the body, 2 cm or more from the target")
    anatomy = replace(anatomy, structures=structures)
    levels = dose_levels(targets, prescription.total_gy)
    return Setup(brief.request, brief.protocol, brief.machine, case.identity, anatomy, prescription, levels)
