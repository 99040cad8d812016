"""Measured against computed curves, by the tolerances of AAPM MPPG 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beamwright.commissioning.fit import dmax_mm
from beamwright.commissioning.simulate import Simulator, normalised
from beamwright.formats.scans.curve import Curve
from beamwright.machine.beam_model import BeamModel

DOSE_PCT, DISTANCE_MM, TAIL_PCT = 2.0, 2.0, 3.0
_TAIL_BELOW = 0.1


@dataclass(frozen=True, eq=False)
class Agreement:
    curve: Curve
    measured: np.ndarray
    computed: np.ndarray
    worst_pct: float  # Local past dmax, and for outputs; of the axis dose in the middle 80 % of a profile
    worst_gamma: float
    passes: bool


def _gamma(at: np.ndarray, measured: np.ndarray, computed: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    shifts = np.linspace(-DISTANCE_MM, DISTANCE_MM, 41)[:, None]
    return np.hypot((np.interp(at + shifts, at, computed) - measured) / tolerance, shifts / DISTANCE_MM).min(axis=0)


def _judged(curve: Curve, computed: np.ndarray, energy: str) -> Agreement:
    measured, at = normalised(curve, curve.readings), curve.positions_mm
    if curve.kind == "profile":
        gamma = _gamma(at, measured, computed, np.where(measured < _TAIL_BELOW, TAIL_PCT, DOSE_PCT) / 100)
        half_mm = min(curve.field_mm) / 2 * (curve.ssd_mm + curve.depth_mm) / 1000
        off = (computed - measured)[np.abs(at) <= min(0.8 * half_mm, half_mm - 8)]
    else:
        steep = at < dmax_mm(energy) if curve.kind in ("depth dose", "TPR") else np.zeros(len(at), bool)
        local = computed / measured.clip(1e-3) - 1
        gamma = np.where(
            steep, _gamma(at, measured, computed, measured.clip(1e-3) * DOSE_PCT / 100), np.abs(local) * 100 / DOSE_PCT
        )
        off = local[~steep]
    worst_pct = 100 * float(max(off, key=abs, default=0))
    return Agreement(curve, measured, computed, worst_pct, float(gamma.max()), bool(gamma.max() <= 1))


def agreements(curves: Sequence[Curve], model: BeamModel) -> list[Agreement]:
    # A few curves at a time, since every tank holds its own traced rays.
    groups = [curves[start : start + 8] for start in range(0, len(curves), 8)]
    computed = [values for group in groups for values in Simulator(group, model).predict(model)]
    return [_judged(curve, values, model.energy) for curve, values in zip(curves, computed, strict=True)]
