"""The isocentre, and a field that covers the target from any gantry angle."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from beamwright.beams.frame import BeamFrame
from beamwright.beams.view import HALF_FIELD_MM, PIXEL_MM, silhouette
from beamwright.delivery.beam import Field, number_beamlets
from beamwright.errors import Refusal
from beamwright.patient.grid import Triple, triple
from beamwright.planning.setup import Setup

MARGIN_MM = 8.5  # Round the target's voxel centres: room for the penumbra in lung.


class FieldMaker:
    def __init__(self, setup: Setup, energy: str) -> None:
        self.setup, self.energy = setup, energy
        targets = setup.targets
        box = setup.anatomy.grid.box(targets, 3)
        surface = targets[box] & ~ndimage.minimum_filter(targets[box], 5, mode="constant")
        self.surface_mm = setup.anatomy.grid.cropped(box).points_mm(surface)

    @cached_property
    def isocentre_mm(self) -> Triple:
        """The middle of the targets' extent, which keeps the fields on the narrow central leaves."""
        return triple(((self.surface_mm.min(axis=0) + self.surface_mm.max(axis=0)) / 2).round())

    def frame(self, gantry_deg: float, collimator_deg: float = 0.0) -> BeamFrame:
        return BeamFrame(self.isocentre_mm, gantry_deg, collimator_deg, position=self.setup.anatomy.position)

    def aperture(self, frame: BeamFrame) -> np.ndarray:
        x, y, _ = frame.project(self.surface_mm)
        mlc = self.setup.machine.mlc
        if np.abs(x).max() > min(HALF_FIELD_MM, mlc.leaf_overtravel_mm) or np.abs(y).max() > mlc.boundaries_mm[-1]:
            raise Refusal(f"The target is larger than the {mlc.model}'s field. It needs more than one isocentre.")
        return ndimage.distance_transform_edt(~silhouette(frame, self.surface_mm), PIXEL_MM) <= MARGIN_MM

    def field(self, frame: BeamFrame, name: str = "", columns: int = 1, pairs: int = 1) -> Field:
        """With a flat fluence, as a start."""
        beamlets = number_beamlets(self.aperture(frame), self.setup.machine.mlc, columns, pairs)
        return Field(name, frame, self.energy, beamlets, np.ones(beamlets.max() + 1, np.float32))
