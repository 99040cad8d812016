"""One rectangular field in ompMC. It runs in ompMC's own environment: `python ompmc_field.py IN.npz OUT.npy`."""

import sys

import numpy as np
import ompmc

given = np.load(sys.argv[1])
density = np.asfortranarray(given["density"].T.clip(0.0012), float)
# Water at each voxel's electron density, which is what the engine takes a patient to be.
# Air is thin water too, since ompMC can loop for ever in a vacuum.
material = np.ones(density.shape, np.int32, order="F")
geometry = ompmc.Geometry(*(given[axis] / 10 for axis in "xyz"), ["H2O700ICRU"], density, material)
source = ompmc.BeamletSource(
    np.zeros(1, int), *(given[name][None] / 10 for name in ("source", "corner", "side1", "side2"))
)
spectrum = ompmc.Spectrum.from_histogram(given["upper_mev"], given["photons"])
physics = ompmc.Physics(seeds=(int(given["seed"]), 33), esave=1.5)
dose, _ = ompmc.calc_forward(
    geometry, source, [1.0], spectrum, physics, n_histories=int(given["histories"]), n_batches=2
)[:2]
np.save(sys.argv[2], dose.T)
