"""Synthetic whole-breast patients."""

from dataclasses import replace

import numpy as np

from beamwright.patient.case import Case
from beamwright.phantoms.shapes import Space, paint, synthetic_case
from beamwright.phantoms.thorax import Thorax

SMALLEST_CC, LARGEST_CC = 300.0, 2500.0
_GOLDEN = 0.6180339887


def breast_patient(seed: int, side: str | None = None, volume_cc: float | None = None) -> Case:
    """Seeds in a row alternate sides, and spread over the volumes."""
    rng = np.random.default_rng([2, seed])
    side = side or ("left", "right")[seed % 2]
    wanted_cc = volume_cc or SMALLEST_CC + (LARGEST_CC - SMALLEST_CC) * ((seed * _GOLDEN + 0.5) % 1) ** 1.2
    size = np.log(wanted_cc / SMALLEST_CC) / np.log(LARGEST_CC / SMALLEST_CC)
    space = Space.centred((620, 460, 300), pixel_mm=2.5)
    thorax = Thorax.random(rng, space, float(np.clip(2 * size**1.3 + rng.uniform(-0.2, 0.1), 0, 2)))
    thorax = replace(thorax, fat_mm=thorax.fat_mm + float(16 * size**3 * rng.uniform(0.7, 1)))
    # The breast is a mound on the chest wall, over a patch that runs from beside the sternum to the flank.
    turn_deg = np.degrees(np.arctan2(np.abs(space.x) / thorax.half_width_mm, -space.y / thorax.half_depth_mm))
    medial, lateral = rng.uniform(3, 9), rng.uniform(78, 88) + 14 * size
    half_length, middle_z = 66 + 20 * size + rng.uniform(-5, 5), rng.uniform(-15, 5)
    across = (2 * turn_deg - medial - lateral) / (lateral - medial)
    along = (space.z - middle_z) / half_length
    patch = (np.abs(across) ** 2.6 + np.abs(along) ** 2.6) ** (1 / 2.6)
    sag, droop, roundness = rng.uniform(0, 0.35), rng.uniform(0, 0.4), rng.uniform(0.9, 1.4)
    mound = (1 - (patch / 1.12) ** 2).clip(0) ** roundness * (1 + sag * across.clip(-1, 1) - droop * along.clip(-1, 1))
    mound = mound.astype(np.float32)
    on_side = (1 if side == "left" else -1) * space.x
    chest = np.maximum((patch - 1) * 60, 1 - thorax.cage).astype(np.float32)
    voxel_cc, height = 2.5 * 2.5 * 3 / 1000, 30.0
    for _ in range(5):
        found_cc = np.count_nonzero((chest < 0) & (thorax.trunk + 5 < height * mound) & (on_side > 0)) * voxel_cc
        height = float(np.clip(height + 0.8 * (wanted_cc / found_cc - 1) * (height + 2 * thorax.fat_mm), 4, 125))
    body = thorax.trunk - height * mound
    breast = np.maximum(chest, body + 3)
    treated, other = np.maximum(breast, -on_side), np.maximum(breast, on_side)
    bed_deg, bed_z = np.radians(rng.uniform(35, 55)), middle_z + rng.uniform(-25, 25)
    out = thorax.fat_mm + 0.5 * height
    x, y = (1.08 * thorax.half_width_mm + out) * np.sin(bed_deg), -(1.08 * thorax.half_depth_mm + out) * np.cos(bed_deg)
    bed = np.maximum(space.ellipsoid((x if side == "left" else -x, y, bed_z), (17, 17, 15)), treated + 2)
    hounsfield = thorax.hounsfield(body)
    paint(hounsfield, bed, 10)
    other_name = "Breast_R" if side == "left" else "Breast_L"
    solids = {("PTV_Breast", "PTV"): treated, (other_name, "ORGAN"): other, ("Tumor Bed", "CTV"): bed}
    return synthetic_case(f"Breast-{seed}", space, hounsfield, thorax.rois(body) | solids)
