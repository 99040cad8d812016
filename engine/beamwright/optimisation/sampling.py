"""The voxels that the optimiser looks at: many near the target's edge, few far away."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from beamwright.evaluation.goals import DoseStatistics
from beamwright.planning.setup import Setup

RING_REACH_MM = 40.0
_EDGE_MM = 6.0
# Steps of the R3 sequence: any threshold on it picks voxels that are spread evenly, with no lattice to alias on.
_R3 = (0.5497004779, 0.6710436067, 0.8191725134)


@dataclass(frozen=True, eq=False)
class Sample:
    voxels: np.ndarray  # Flat indices
    weights: np.ndarray  # How many voxels each stands for
    points_mm: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        return values.ravel()[self.voxels]


@dataclass(eq=False)
class SampleStatistics(DoseStatistics):
    """For a dose that is known only at a sample's voxels."""

    sample: Sample = field(kw_only=True)

    def _within(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        inside = self.sample.of(self.anatomy.structures[role].mask)
        return self.scale * self.dose_gy[inside], self.sample.weights[inside]

    def volume_cc(self, role: str, at_least_gy: float = 0.0) -> float:
        doses, weights = self._within(role)
        return float(weights[doses >= at_least_gy].sum()) * self.anatomy.grid.voxel_cc

    def mean_gy(self, role: str) -> float:
        doses, weights = self._within(role)
        return float(np.average(doses, weights=weights))

    def hottest_gy(self, role: str, share: float) -> float:
        doses, weights = self._within(role)
        order = np.argsort(-doses)
        return float(np.interp(share * weights.sum(), weights[order].cumsum(), doses[order]))


class Sampler:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        grid = setup.anatomy.grid
        self.distance_mm = {
            role: grid.distance_mm(setup.anatomy.structures[role].mask, RING_REACH_MM) for role in setup.levels
        }

    @cached_property
    def _dither(self) -> np.ndarray:
        k, j, i = (np.arange(n) * step % 1 for n, step in zip(self._setup.anatomy.grid.shape, _R3, strict=True))
        total = k.astype(np.float32)[:, None, None] + (j[:, None] + i).astype(np.float32)
        return (total - np.floor(total)).ravel()

    @cached_property
    def _zones(self) -> list[tuple[np.ndarray, float]]:
        """Voxels, and the share of the points that they get."""
        setup, anatomy = self._setup, self._setup.anatomy
        distance = np.min(list(self.distance_mm.values()), axis=0)
        box = anatomy.grid.box(setup.targets, _EDGE_MM)
        rim = np.zeros_like(setup.targets)
        rim[box] = anatomy.grid.cropped(box).grown(~setup.targets[box], _EDGE_MM) & setup.targets[box]
        zones = [(setup.targets, 0.2), (rim | ((distance > 0) & (distance <= _EDGE_MM)), 0.4)]
        zones += [(distance <= RING_REACH_MM, 0.25), (anatomy.body, 0.25)]
        organs = {criterion.measured_on for criterion in setup.criteria} | set(setup.protocol.spare)
        zones += [(anatomy.structures[role].mask, 0.025) for role in sorted(organs & set(anatomy.structures))]
        return [(np.flatnonzero(mask & anatomy.body), share) for mask, share in zones]

    def draw(self, points: int, watched: np.ndarray | None = None) -> Sample:
        """About so many voxels, and all the watched ones."""
        chance = np.zeros_like(self._dither)
        rates = [min(points * share / max(len(voxels), 1), 1) for voxels, share in self._zones]
        for zone in np.argsort(rates):
            chance[self._zones[zone][0]] = rates[zone]
        if watched is not None:
            chance[watched] = 1
        voxels = np.flatnonzero(self._dither < chance)
        return Sample(voxels, 1 / chance[voxels], self._setup.anatomy.grid.points_mm(voxels))
