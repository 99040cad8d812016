"""A finished plan."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from beamwright.beams.fan import depths_mm
from beamwright.beams.frame import SAD_MM
from beamwright.beams.view import silhouette
from beamwright.delivery.beam import Beam, Field
from beamwright.delivery.fluence import delivered_fluence
from beamwright.dose.accurate import BeamDose
from beamwright.dose.water import reference_field
from beamwright.evaluation.goals import DoseStatistics, GoalResult
from beamwright.planning.journal import Journal
from beamwright.planning.protocol import TARGET
from beamwright.planning.setup import DEVICE, Setup

_NEAR_SCAN_END_MM = 15.0
_SOFT_TISSUE = (0.85, 1.15)


@dataclass(frozen=True, eq=False)
class Delivery:
    """Fields, the beams that deliver them, and the accurate dose of those beams."""

    fields: tuple[Field, ...]
    beams: tuple[Beam, ...]
    dose_gy: np.ndarray  # Over the whole course
    reference_mm: np.ndarray
    reference_gy: np.ndarray  # At that point, per beam and fraction


@dataclass(frozen=True)
class BeamCheck:
    """What the linac and a second MU check need to know about a beam."""

    ssd_mm: float | None  # None where the central axis misses the body
    beam_on_s: float
    depth_mm: float  # Of the reference point, as are the next two
    water_depth_mm: float
    dose_gy: float


@dataclass(frozen=True, eq=False)
class Plan(Delivery):
    setup: Setup
    journal: Journal
    uid: str = field(default_factory=lambda: f"2.25.{uuid.uuid4().int}")  # The RTPLAN's SOP instance UID
    alternatives: Mapping[str, "Plan"] = field(default_factory=dict)  # Trade-offs, by emphasis

    @classmethod
    def of(cls, setup: Setup, delivery: Delivery, journal: Journal) -> "Plan":
        return cls(**{one.name: getattr(delivery, one.name) for one in fields(Delivery)}, setup=setup, journal=journal)

    @cached_property
    def statistics(self) -> DoseStatistics:
        return DoseStatistics(self.setup.anatomy, self.dose_gy)

    @cached_property
    def goals(self) -> tuple[GoalResult, ...]:
        return self.statistics.results(self.setup.criteria)

    @cached_property
    def goals_in_tps(self) -> tuple[GoalResult, ...]:
        """As the TPS is expected to find them, going by the dose that it sent back."""
        return DoseStatistics(self.setup.anatomy, self.setup.as_in_tps(self.dose_gy)).results(self.setup.criteria)

    @property
    def passes(self) -> bool:
        """Whether every mandatory goal is met."""
        return not any(goal.fails_plan for goal in self.goals)

    @property
    def mu(self) -> float:
        """Per fraction."""
        return sum(beam.mu for beam in self.beams)

    @property
    def label(self) -> str:
        """At most 13 characters, for Eclipse."""
        aim = "TPS" if self.setup.tps_ratio is not None else (self.setup.request.emphasis or "")[:3].upper()
        return f"BW {self.setup.protocol.site.upper()} {aim}".strip() if self.passes else "BW GOALS FAIL"

    @property
    def name(self) -> str:
        warnings = [] if self.passes else ["MANDATORY GOAL MISSED"]
        warnings += [] if self.setup.machine.commissioned else ["UNCOMMISSIONED"]
        return " ".join([*warnings, "Beamwright", self.setup.protocol.site, str(self.setup.prescription)])[:64]

    @cached_property
    def fluences(self) -> tuple[np.ndarray, ...]:
        """What each beam delivers, in MU per fraction."""
        return tuple(delivered_fluence(beam, self.setup.machine.beam_model(beam.energy)) for beam in self.beams)

    def optimal_fluence(self, index: int) -> np.ndarray:
        """A beam's fluence on Eclipse's scale, where 1 gives the fraction's dose at 10 cm depth in the reference field.

        What only leaks through closed leaves is left out, or the TPS would open its leaves to deliver it.
        """
        beam, fluence = self.beams[index], self.fluences[index]
        model = self.setup.machine.beam_model(beam.energy)
        scale = reference_field(model).gy_per_mu_at_10_cm / self.setup.prescription.fraction_gy
        return np.where(fluence > 1.05 * model.leaf_transmission * beam.mu, fluence * scale, 0)

    @cached_property
    def checks(self) -> tuple[BeamCheck, ...]:
        anatomy, machine = self.setup.anatomy, self.setup.machine
        body = anatomy.body.view(np.uint8)
        checks = []
        for beam, dose_gy in zip(self.beams, self.reference_gy, strict=True):
            behind_mm = 300.0  # The isocentre itself may lie in air.
            far_point = beam.frame.isocentre_mm - behind_mm * beam.frame.axes[2]
            skin_mm, _ = depths_mm(anatomy, body, beam.frame, far_point)
            seconds = beam.beam_on_s(machine.beam_model(beam.energy).dose_rate_mu_min, machine.mlc)
            depths = depths_mm(anatomy, body, beam.frame, self.reference_mm)
            checks.append(
                BeamCheck(SAD_MM + behind_mm - skin_mm if skin_mm else None, seconds, *depths, float(dose_gy))
            )
        return tuple(checks)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the person who approves the plan should know."""
        anatomy = self.setup.anatomy
        notes = [*anatomy.notes, *self.journal.notes]
        for role, what in (("metal", "Metal"), (DEVICE, "The implanted device")):
            if (mask := anatomy.mask(role)) is not None:
                points = anatomy.grid.points_mm(mask)
                crossing = [
                    beam.name
                    for beam, fluence in zip(self.beams, self.fluences, strict=True)
                    if (silhouette(beam.frame, points) & (fluence > 0.05 * fluence.max())).any()
                ]
                if crossing:
                    notes.append(f"{what} lies in the path of {', '.join(crossing)}. Check the dose in and behind it.")
        planes = anatomy.grid.box(self.setup.targets, _NEAR_SCAN_END_MM)[0]
        if planes.start == 0 or planes.stop == anatomy.grid.shape[0]:
            notes.append("The CT ends close to the target, so scatter from beyond it is missing from the dose.")
        if self.setup.tps_ratio is not None:
            notes.append("This plan is tuned to the TPS's dose. The dose shown here is still Beamwright's own.")
        if DEVICE in anatomy.structures:
            highest = self.statistics.hottest_gy(DEVICE, 0)
            notes.append(f"The implanted device gets up to {highest:.1f} Gy. Dose far outside a field is only a guide.")
        return tuple(notes)


def reference_point_mm(setup: Setup) -> np.ndarray:
    """A point for the second MU check: deep in the target, and in soft tissue if the target holds any."""
    anatomy, grid = setup.anatomy, setup.anatomy.grid
    target = anatomy.structures[TARGET].mask
    box = grid.box(target, 5)
    density = anatomy.smoothed_density[box]
    soft = target[box] & (density > _SOFT_TISSUE[0]) & (density < _SOFT_TISSUE[1])
    inner = grid.cropped(box)
    depth = inner.distance_mm(~(soft if soft.any() else target[box]), 200)
    return inner.points_mm(np.array([depth.argmax()]))[0].astype(float).round(1)


def doses_at(point_mm: np.ndarray, doses: Sequence[BeamDose]) -> np.ndarray:
    return np.array([dose.at(point_mm[None])[0] for dose in doses], float)
