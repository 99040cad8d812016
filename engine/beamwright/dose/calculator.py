"""Absolute dose of deliverable beams in a patient, from the accurate engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from beamwright.beams.fan import Fan
from beamwright.beams.frame import BeamFrame
from beamwright.beams.view import Window
from beamwright.compute import kernel, parallel_map
from beamwright.delivery.beam import Beam
from beamwright.delivery.fluence import delivered_fluence
from beamwright.dose.accurate import BeamDose, BeamPath
from beamwright.dose.water import reference_field
from beamwright.machine.linac import Machine
from beamwright.patient.anatomy import Anatomy
from beamwright.patient.grid import Grid, triple

_PATH_STEP_MM = 10.0  # Jaws that move a little between rounds of optimisation keep their traced path.
_POINTS_PER_TASK = 100_000
_BEAMS_AT_ONCE = 16


def _summed(parts: Sequence[tuple[Fan, np.ndarray]], points_mm: np.ndarray) -> np.ndarray:
    def at(chunk: np.ndarray) -> np.ndarray:
        return np.sum([fan.read(values, chunk, inverse_square=True) for fan, values in parts], axis=0)

    return np.concatenate(parallel_map(at, np.array_split(points_mm, 2 + len(points_mm) // _POINTS_PER_TASK)))


@kernel
def _doubled(sparse: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Linear interpolation onto a grid twice as fine, within a region."""
    out = np.zeros(region.shape, np.float32)
    row = np.empty(sparse.shape[2], np.float32)
    for k in range(region.shape[0]):
        below, above = sparse[k // 2], sparse[(k + 1) // 2]
        for j in range(region.shape[1]):
            j0, j1 = j // 2, (j + 1) // 2
            for i in range(len(row)):
                row[i] = (below[j0, i] + below[j1, i] + above[j0, i] + above[j1, i]) / 8
            for i in range(region.shape[2]):
                if region[k, j, i]:
                    out[k, j, i] = row[i // 2] + row[(i + 1) // 2]
    return out


@dataclass(eq=False)
class DoseCalculator:
    anatomy: Anatomy
    machine: Machine
    _paths: dict[str, tuple[tuple[BeamFrame, Window, str], BeamPath]] = field(default_factory=dict)

    def beam_doses(self, beams: Sequence[Beam]) -> list[BeamDose]:
        """In Gy per fraction."""
        scale = {beam.energy: reference_field(self.machine.beam_model(beam.energy)).gy_per_unit for beam in beams}
        _ = self.anatomy.smoothed_density  # Made once here, not by every thread.

        def one(beam: Beam) -> BeamDose:
            model = self.machine.beam_model(beam.energy)
            key = (beam.frame, beam.window.snapped(_PATH_STEP_MM), beam.energy)
            traced = self._paths.get(beam.name)
            if traced is None or traced[0] != key:
                traced = key, BeamPath.through(self.anatomy, beam.frame, key[1], model)
                if len(self._paths) < 2 * _BEAMS_AT_ONCE:
                    self._paths[beam.name] = traced
            fluence = delivered_fluence(beam, model) * scale[beam.energy]
            return traced[1].dose(fluence, beam.mu * scale[beam.energy], model)

        return parallel_map(one, beams)

    def on_grid(self, doses: Sequence[BeamDose]) -> np.ndarray:
        """Their sum over the whole body."""
        anatomy = self.anatomy
        # Scatter varies slowly, so it is read at every second voxel of each axis, which is an eighth of the work.
        scatter = _summed([(dose.coarse, dose.scatter) for dose in doses], self._sparse_points_mm.reshape(-1, 3))
        total = _doubled(scatter.reshape(self._sparse_points_mm.shape[:3]), anatomy.dose_region)
        total[anatomy.dose_region] += _summed([(dose.fine, dose.electrons) for dose in doses], anatomy.dose_points_mm)
        return total

    @cached_property
    def _sparse_points_mm(self) -> np.ndarray:
        grid = self.anatomy.grid
        sparse = Grid(grid.origin_mm, triple(2 * np.array(grid.spacing_mm)), tuple(n // 2 + 2 for n in grid.shape))
        return sparse.points_mm(np.ones(sparse.shape, bool)).reshape(*sparse.shape, 3)

    def dose_per_fraction_gy(self, beams: Sequence[Beam]) -> np.ndarray:
        total = self.on_grid(self.beam_doses(beams[:_BEAMS_AT_ONCE]))
        for start in range(_BEAMS_AT_ONCE, len(beams), _BEAMS_AT_ONCE):
            total += self.on_grid(self.beam_doses(beams[start : start + _BEAMS_AT_ONCE]))
        return total
