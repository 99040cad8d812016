"""The accurate engine against ompMC on real anatomy, in absolute dose per photon.

    python tests/benchmarks/monte_carlo.py PYTHON_WITH_OMPMC WORK_DIR

ompMC is GPL, so it stays in an environment of its own. Its doses are kept in WORK_DIR, and used again.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).parents[1]))
from beamwright import read_case
from beamwright.beams.frame import SAD_MM, BeamFrame
from beamwright.beams.view import Window, is_lit
from beamwright.commissioning.generic import published_spectrum
from beamwright.dose.accurate import BeamPath
from beamwright.dose.calculator import DoseCalculator
from beamwright.evaluation.gamma import gamma_pass_pct
from beamwright.machine.beam_model import BeamModel
from beamwright.machine.linac import GENERIC_DENSITY_TABLE, load_machine
from beamwright.patient.anatomy import build_anatomy
from beamwright.patient.grid import Grid, cell_edges, triple
from beamwright.patient.names import find_roi
from dose_checks import table
from support import real_case, shared

# Case, the ROI whose part in the field is the target, gantry, jaws round that ROI's centre, and photons per mm2.
FIELDS = {
    "tumour": ("lung-right", "GTV-1", 300, Window(-30, 30, -30, 30), 360),
    "lung 3 x 3": ("lung-right", "Lung L", 0, Window(-15, 15, -15, 15), 750),
    "tangent": ("breast-small", "Breast", 310, Window(-35, 50, -35, 35), 340),
}
GY_PER_MEV_PER_GRAM = 1.602177e-10


def in_eights(values):
    """Means of 2 x 2 x 2 voxels, at every offset."""
    return ndimage.uniform_filter(values, 2)[1:, 1:, 1:]


def monte_carlo(python, path, anatomy, frame, jaws, photons_per_mm2, seed):
    """Gy for one photon per cm2 at the isocentre."""
    area_mm2, out = (jaws.x2 - jaws.x1) * (jaws.y2 - jaws.y1), path.with_suffix(".npy")
    if not out.exists():
        rows = table("physics", "spectra.csv")
        rows = rows[rows["spectrum"] == "mohan_6MV"]
        np.savez(
            path,
            density=anatomy.density,
            **{name: cell_edges(anatomy.grid.axis_mm(axis)) for axis, name in enumerate("xyz")},
            source=frame.source_mm,
            corner=frame.unproject(jaws.x1, jaws.y1, SAD_MM),
            side1=frame.axes[0] * (jaws.x2 - jaws.x1),
            side2=frame.axes[1] * (jaws.y2 - jaws.y1),
            upper_mev=rows["e_high_mev"],
            photons=rows["photon_fraction"],
            histories=photons_per_mm2 * area_mm2 / 2,
            seed=seed,
        )
        subprocess.run(
            [python, Path(__file__).with_name("ompmc_field.py"), path, out], check=True, stdout=subprocess.DEVNULL
        )
    return np.load(out).astype(np.float32) * area_mm2 / 100


def ours(anatomy, frame, jaws):
    """The same spectrum, from a point source with no head."""
    spectrum = published_spectrum(shared("beam_data"), "mohan_6MV")
    model, (mev, photons) = BeamModel(energy="6", spectrum=spectrum, head_leakage=0), np.array(spectrum).T
    water = table("physics", "nist_attenuation.csv")
    water = water[water["material"] == "water"]
    absorption = np.exp(np.interp(np.log(mev), np.log(water["energy_mev"]), np.log(water["muen_over_rho_cm2_g"])))
    kerma_gy = GY_PER_MEV_PER_GRAM * (photons * mev) @ absorption / photons.sum()
    dose = BeamPath.through(anatomy, frame, jaws, model).dose(jaws.open_share(), 1, model)
    return np.float32(kerma_gy) * DoseCalculator(anatomy, load_machine()).on_grid([dose])


def main(python, folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, (case_name, roi, gantry, jaws, photons_per_mm2) in FIELDS.items():
        case = read_case(real_case(case_name))
        anatomy = build_anatomy(case, GENERIC_DENSITY_TABLE, 2.5, named={"roi": [find_roi(roi, case.rois)]})
        fine, target = anatomy.grid, anatomy.mask("roi").copy()
        frame = BeamFrame(triple(fine.points_mm(target).mean(axis=0).round()), gantry)
        target[target] = is_lit(frame, jaws.grown(-5).open_share() > 0, fine.points_mm(target))
        halves = [
            monte_carlo(python, Path(folder, f"{name} {seed}.npz"), anatomy, frame, jaws, photons_per_mm2, seed)
            for seed in (1, 2)
        ]
        theirs, mine = np.mean(halves, axis=0), ours(anatomy, frame, jaws)
        # Both doses are scored in blocks of eight voxels, which is what makes the noise affordable.
        grid = Grid(triple(fine.origin_mm + np.array(fine.spacing_mm) / 2), fine.spacing_mm, in_eights(mine).shape)
        scored = np.zeros(grid.shape, bool)
        scored[::2, ::2, ::2] = (in_eights((anatomy.body & (anatomy.density > 0.02)).astype("f4")) > 0.99)[
            ::2, ::2, ::2
        ]
        reference, spread = in_eights(theirs)[scored], in_eights(halves[0] - halves[1])[scored] / 2
        noise_pct = 100 * np.sqrt(np.mean((spread / reference.clip(1e-30))[reference > 0.5 * reference.max()] ** 2))
        passing = gamma_pass_pct(grid.points_mm(scored), reference, grid, in_eights(mine), 3, 2)
        target &= anatomy.density > 0.02
        off_pct = 100 * (mine[target].mean() / theirs[target].mean() - 1)
        print(
            f"{name}: noise {noise_pct:.2f} %, gamma 3 %/2 mm {passing:.1f} %, mean target dose {off_pct:+.2f} %",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
