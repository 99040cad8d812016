"""A linac's spectrum from two numbers."""

import numpy as np
from scipy.optimize import least_squares

from beamwright.dose.kernels import beam_physics

Spectrum = tuple[tuple[float, float], ...]
_BINS = 14


def shaped_spectrum(nominal_mv: float, rise: float, fall: float) -> Spectrum:
    """Photons per MeV go as e^rise exp(-fall e) (1 - e), where e is the share of the highest energy."""
    top = 1.1 * nominal_mv
    edges = np.geomspace(0.2, top, _BINS + 1)
    mev = np.sqrt(edges[1:] * edges[:-1])
    photons = (mev / top) ** rise * np.exp(-fall * mev / top) * (1 - mev / top) * np.diff(edges)
    return tuple(zip(mev.round(3).tolist(), (photons / photons.sum()).tolist(), strict=True))


def fit_spectrum(nominal_mv: float, published: Spectrum) -> Spectrum:
    """The shaped spectrum that attenuates, scatters and builds up most like a published one."""

    def traits(spectrum: Spectrum) -> np.ndarray:
        physics = beam_physics(spectrum)
        depths = slice(0, 300, 25)
        return np.log([*physics.kerma[depths], *physics.scerma[depths] ** 0.2, physics.electrons.lateral_mm**0.2])

    wanted = traits(published)
    fit = least_squares(lambda shape: traits(shaped_spectrum(nominal_mv, *shape)) - wanted, [0.5, 3], diff_step=1e-2)
    return shaped_spectrum(nominal_mv, *fit.x)
