"""Reduce Monte Carlo point-spread kernels to the few moments that the engine uses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from beamwright.dose.kernels import ELECTRON_RINGS, SCATTER_MATCH_MM, SCATTER_RINGS, Rings


def read_columns(path: Path) -> np.ndarray:
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def _ring_sums(cells: np.ndarray, part: str, rings: Rings) -> list[list[float]]:
    """Per ring, the four energy-weighted sums from which `dose.kernels` builds its cones."""
    polar = (cells["theta_low_deg"] + cells["theta_high_deg"]) / 2
    cos, sin = np.cos(np.radians(polar)), np.sin(np.radians(polar))
    radius_mm = 5 * (cells["r_low_cm"] + cells["r_high_cm"])
    if part == "primary":
        terms = np.array([np.ones(len(cells)), radius_mm * cos, radius_mm * sin, radius_mm**2])
        released = cells["primary"].sum()
    else:
        near = radius_mm < SCATTER_MATCH_MM
        terms = np.array([near, radius_mm < 2 * SCATTER_MATCH_MM, near * cos, near * sin])
        released = 1 - cells["primary"].sum()
    terms = terms * cells[part] / released
    return [
        [float(f"{total:.4g}") for total in terms[:, (polar > low) & (polar < high)].sum(axis=1)]
        for low, high, _ in rings
    ]


def fit_kernel_table(kernel_files: Sequence[Path], attenuation_file: Path) -> dict[str, Any]:
    """The content of `physics/kernels.json`."""
    cells = np.concatenate([read_columns(path).astype(read_columns(kernel_files[0]).dtype) for path in kernel_files])
    water = read_columns(attenuation_file)
    water = water[water["material"] == "water"]
    energies = np.unique(cells["energy_mev"])
    by_energy = [cells[cells["energy_mev"] == mev] for mev in energies]

    def per_mm(column: str) -> list[float]:
        return (np.interp(energies, water["energy_mev"], water[column]) / 10).round(7).tolist()

    return {
        "format": 1,
        "origin": "Moments of EGS point kernels in water (OpenTPS, Apache-2.0; EDKnrc above 6 MeV); NIST attenuation",
        "mev": energies.tolist(),
        "mu_per_mm": per_mm("mu_over_rho_cm2_g"),
        "mu_en_per_mm": per_mm("muen_over_rho_cm2_g"),
        "electrons": [_ring_sums(rows, "primary", ELECTRON_RINGS) for rows in by_energy],
        "scatter": [_ring_sums(rows, "scatter", SCATTER_RINGS) for rows in by_energy],
    }
