"""Comparisons of the accurate engine with outside data. Tests bound them, and the accuracy benchmark prints them."""

import numpy as np

from beamwright import read_case, write_dose
from beamwright.beams.frame import BeamFrame
from beamwright.beams.view import Window
from beamwright.dose.accurate import BeamPath
from beamwright.dose.water import WaterTank, on_axis
from beamwright.evaluation.gamma import gamma_pass_pct
from beamwright.formats.dicom.dose import read_rtdose
from beamwright.machine.linac import GENERIC_DENSITY_TABLE
from beamwright.patient.anatomy import Medium, build_anatomy
from beamwright.patient.grid import Grid
from support import real_case, shared


def table(*parts):
    return np.genfromtxt(shared("beam_data", *parts), delimiter=",", names=True, dtype=None, encoding="utf-8")


def water_errors_pct(model):
    """Local differences from TG-71's depth dose, for fields of 4 to 20 cm, from dmax on."""
    rows, errors = table("open", "tg71_6MV", "depth_dose.csv"), []
    for size in np.unique(rows["field_mm"][(rows["field_mm"] >= 40) & (rows["field_mm"] <= 200)]).tolist():
        curve, dose = rows[rows["field_mm"] == size], WaterTank.under(size, size, 1000, model).dose(model)
        ours = 100 * dose.at(on_axis(curve["depth_mm"])) / dose.at(on_axis([100]))
        errors += list(100 * (ours / curve["dose_pct_of_100mm"] - 1))
    return np.array(errors)


def slab_errors_pct(model, field_mm):
    """Slab over water against Monte Carlo, for every 2 cm window that lies 1 cm or more from an interface."""
    model = model.model_copy(
        update={"head_scatter": (), "contamination": 0, "radial_profile": ((0, 1),), "head_leakage": 0}
    )
    rows = table("lung_slab", "central_axis.csv")
    rows = rows[(rows["energy_mv"] == int(model.energy)) & (rows["field_mm"] == field_mm)]
    depth = (rows["z_low_mm"] + rows["z_high_mm"]) / 2
    across = np.linspace(-1, 1, 9)[1::2] * (3 if field_mm == 30 else 20)
    grid, jaws = (
        Grid((-148.75, 1.25, -148.75), (2.5,) * 3, (120, 100, 120)),
        Window(*np.array([-1, 1, -1, 1]) * field_mm / 2),
    )
    doses = []
    for lung in (1.0, 0.26):
        density = np.ones(grid.shape, np.float32)
        density[:, 20:60] = lung
        dose = BeamPath.through(Medium(grid, density), BeamFrame((0, 0, 0), 0), jaws, model).dose(
            jaws.open_share(), 1, model
        )
        doses.append(np.mean([dose.at(on_axis(depth) + np.array([x, 0, z])) for x in across for z in across], axis=0))
    windows = [(depth > top) & (depth < top + 20) for top in (10, 15, 20, *range(60, 121, 5), *range(160, 221, 5))]
    return np.array([100 * ((doses[1] / doses[0])[w].mean() / rows["slab_over_water"][w].mean() - 1) for w in windows])


def scaled_gamma(anatomy, ours, theirs_grid, theirs_gy, dose_pct=3, distance_mm=3):
    """The one scale factor between two doses, and the gamma pass rate 5 mm or more under the skin."""
    deep = anatomy.body & ~anatomy.grid.grown(~anatomy.body, 5)
    points, reference = theirs_grid.points_mm(theirs_gy > 0), theirs_gy[theirs_gy > 0]
    kept = anatomy.grid.sample(deep.astype("f4"), points) > 0.5
    points, reference = points[kept], reference[kept]
    high = reference > 0.5 * reference.max()
    scale = float(np.median(reference[high] / anatomy.grid.sample(ours, points[high])))
    return scale, gamma_pass_pct(points, reference, anatomy.grid, scale * ours, dose_pct, distance_mm)


def eclipse_boost(scratch):
    case = read_case(real_case("breast-small"))
    write_dose(case, case.plan_files[0], scratch / "boost.dcm")
    theirs = read_rtdose(real_case("breast-small") / "RTDOSE" / "rtdose.dcm")
    anatomy = build_anatomy(case, GENERIC_DENSITY_TABLE, 2.5)
    return scaled_gamma(anatomy, read_rtdose(scratch / "boost.dcm").dose_gy, theirs.grid, theirs.dose_gy)
