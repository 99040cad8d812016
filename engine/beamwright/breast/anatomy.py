"""The breast's own structures: the target as it is evaluated, its side, and the organs on each side."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from beamwright.beams.view import is_lit
from beamwright.breast.tangents import Tangents
from beamwright.errors import Refusal
from beamwright.patient.anatomy import Anatomy, Structure
from beamwright.patient.case import Case, Roi
from beamwright.patient.names import is_ptv, letters, listed, rois_for_role, side_in_name
from beamwright.planning.protocol import TARGET
from beamwright.planning.request import Request
from beamwright.planning.targets import Targets, find_targets

SKIN_CROP_MM = 5.0
WHOLE_TARGET = "whole_target"  # As drawn, up to the skin
ROLES = ("lungs", "heart", "breast_left", "breast_right", "contralateral_breast", "tumour_bed", "arms")
_NODAL = re.compile(r"axill|supracl|infracl|nod(e|al)|(?<![a-z])([cp]tvn|sc[vfl]?|i?m[nc]|ln|ax|level)(?![a-z])")
_BOOST = re.compile(r"boost|lump|bed|cavity|seroma")
_BREAST = re.compile(
    r"(ctv)?(l|r|lt|rt|left|right|ipsi(lateral)?)?(whole)?breast(l|r|lt|rt|left|right|ipsi(lateral)?)?(ctv)?|ctvwb"
)
_FIELD_EDGE_PIXELS = 3
_LEAST_ON_ONE_SIDE = 0.8


def nodal_rois(case: Case) -> list[Roi]:
    return [roi for roi in case.drawn if _NODAL.search(roi.name.lower())]


def breast_targets(case: Case, request: Request) -> Targets:
    """A sole PTV, or failing that a sole breast. Empty if there is neither."""
    targets = find_targets(case, request, [roi for roi in case.drawn if _BREAST.fullmatch(letters(roi.name))])
    if len({dose for _, dose in targets}) > 1:
        raise Refusal("Whole-breast tangents give one dose level. Plan a boost or nodes on their own.")
    if not request.target and any(
        _NODAL.search(roi.name.lower()) or _BOOST.search(roi.name.lower()) for roi, _ in targets
    ):
        names = listed(filter(is_ptv, case.drawn))
        raise Refusal(f"The only PTV, {names}, looks like nodes or a boost. Name the whole breast with --target.")
    return targets


def under_skin(anatomy: Anatomy, near: np.ndarray, reach_mm: float = 0) -> np.ndarray:
    """The body from SKIN_CROP_MM inwards, in the block round a mask."""
    grid, deep = anatomy.grid, np.zeros_like(near)
    box = grid.box(near, reach_mm + 2 * SKIN_CROP_MM)
    # The skin lies half a voxel short of the first voxel outside.
    deep[box] = ~grid.cropped(box).grown(~anatomy.body[box], SKIN_CROP_MM + grid.spacing_mm[0] / 2)
    return deep


def tissue_in_fields(anatomy: Anatomy, tangents: Tangents) -> Structure:
    """A target for a case with no contour: inside both fields, and clear of their edges, the lungs and the heart."""
    grid, inside = anatomy.grid, anatomy.body.copy()
    for tangent in tangents:
        inner = ndimage.binary_erosion(tangent.aperture, iterations=_FIELD_EDGE_PIXELS)
        inside[inside] = is_lit(tangent.frame, inner, grid.points_mm(inside))
    for role in ("lungs", "heart"):
        if (organ := anatomy.mask(role)) is not None and inside.any():
            box = grid.box(inside, 10)
            inside[box] &= ~grid.cropped(box).grown(organ[box], SKIN_CROP_MM)
    labels, count = ndimage.label(inside)
    if not count:
        raise Refusal("The tangents cross no tissue. Check their isocentre, or draw a target.")
    return Structure(labels == np.bincount(labels[inside]).argmax(), "the tissue in the fields")


def midline_mm(anatomy: Anatomy) -> float:
    """From the lungs where there are two, since one arm down would pull the body's middle aside."""
    both = "lung_left" in anatomy.structures and "lung_right" in anatomy.structures
    columns = np.flatnonzero(anatomy.structures["lungs" if both else "body"].mask.any(axis=(0, 1)))
    return float(anatomy.grid.axis_mm(0)[columns[[0, -1]]].mean())


def side_of(anatomy: Anatomy) -> str:
    columns = anatomy.structures[TARGET].mask.sum(axis=(0, 1))
    on_left = columns[anatomy.grid.axis_mm(0) > midline_mm(anatomy)].sum() / columns.sum()
    if 1 - _LEAST_ON_ONE_SIDE < on_left < _LEAST_ON_ONE_SIDE:
        raise Refusal("The target lies on both sides of the midline. Plan one breast at a time.")
    return "left" if on_left > 0.5 else "right"


def with_breast_roles(anatomy: Anatomy, target_rois: Sequence[Roi]) -> Anatomy:
    side, structures = side_of(anatomy), dict(anatomy.structures)
    other = "right" if side == "left" else "left"
    if wrong := [
        roi for roi in target_rois if side_in_name(roi.name) == other or rois_for_role("contralateral_breast", [roi])
    ]:
        raise Refusal(f"The target {listed(wrong)} lies on the patient's {side}, against its name. Check the side.")
    whole = structures[WHOLE_TARGET] = structures[TARGET]
    cropped = whole.mask & under_skin(anatomy, whole.mask)
    if not cropped.any():
        raise Refusal(f"No part of the target lies {SKIN_CROP_MM:g} mm or more under the skin. It needs a bolus.")
    structures[TARGET] = Structure(cropped, f"{whole.source}, {SKIN_CROP_MM:g} mm inside the skin")
    structures.pop(f"breast_{side}", None)
    by_side = {"ipsilateral_lung": f"lung_{side}", "contralateral_lung": f"lung_{other}"}
    for role, drawn in (by_side | {"contralateral_breast": f"breast_{other}"}).items():
        if drawn in structures:
            structures[role] = structures.pop(drawn)
    return replace(anatomy, structures=structures)
