"""Gaussian blurs as small matrices, which also resample and have an exact transpose."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from beamwright.beams.view import EDGES_MM


@lru_cache(maxsize=256)
def blur_matrix(low_mm: float, high_mm: float, step_mm: float, sigma_mm: float) -> np.ndarray:
    """From one axis of the view to the means, after a blur, of cells that run from low to high."""
    sigma = max(sigma_mm, 1e-3)
    t = (np.arange(low_mm, high_mm + step_mm / 2, step_mm)[:, None] - EDGES_MM) / sigma
    twice_integrated = sigma * (t * ndtr(t) + np.exp(-t * t / 2) / np.sqrt(2 * np.pi))
    matrix = -np.diff(np.diff(twice_integrated, axis=0), axis=1) / step_mm
    return np.where(matrix > 1e-7, matrix, 0).astype(np.float32)  # Denormal numbers would slow every product.
