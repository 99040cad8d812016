import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import beamwright
from beamwright.beams.frame import BeamFrame
from beamwright.beams.view import VIEW_SHAPE, Window
from beamwright.delivery.beam import Field, number_beamlets
from beamwright.delivery.fluence import delivered_fluence
from beamwright.delivery.sequencing import sequence
from beamwright.dose.recalculation import recalculate
from beamwright.formats.dicom.linac import read_identity
from beamwright.formats.dicom.plan_reader import read_plan
from beamwright.machine.mlc import LEAF_WIDTHS_MM, Mlc
from support import real_case, tool


def random_field(mlc, seed, x, width):
    """A smooth fluence of 20 to 100 MU, in an aperture with ragged edges and a closed band."""
    rng = np.random.default_rng(seed)
    aperture = Window(x, min(x + width, 145), -60, 70).open_share() > 0
    aperture &= ndimage.gaussian_filter(rng.normal(size=VIEW_SHAPE), 8) > -0.04
    aperture[80:84] = False
    aperture[70:74, np.flatnonzero(Window(x, x + 10, -9, 9).open_share().any(axis=0))] = True
    beamlets = number_beamlets(aperture, mlc)
    smooth = ndimage.gaussian_filter(rng.normal(size=VIEW_SHAPE), 6)
    values = (20 + 80 * (smooth - smooth.min()) / np.ptp(smooth))[beamlets >= 0]
    mu = np.bincount(beamlets[beamlets >= 0], values) / np.bincount(beamlets[beamlets >= 0])
    return Field("F", BeamFrame((0, 0, 0), 0), "6", beamlets, mu)


def assert_deliverable(beam, mlc):
    gaps = beam.leaves_mm[:, 1] - beam.leaves_mm[:, 0]
    moving = np.diff(beam.leaves_mm, axis=0).any(axis=1) & (np.diff(beam.weights) > 0)[:, None]
    assert gaps.min() >= mlc.closed_gap_mm - 0.011
    assert (np.minimum(gaps[:-1], gaps[1:])[moving] >= mlc.min_gap_mm).all()
    assert np.ptp(beam.leaves_mm, axis=(0, 2)).max() <= mlc.span_mm
    assert max(beam.leaves_mm[:, 0].max(), -beam.leaves_mm[:, 1].min()) <= mlc.leaf_overtravel_mm
    assert (beam.weights[0], beam.weights[-1]) == (0, 1) and (np.diff(beam.weights) >= 0).all()
    assert len(beam.weights) <= mlc.max_control_points
    x1, x2, y1, y2 = beam.window
    assert max(x1, -x2) <= mlc.x_jaw_overtravel_mm and max(y1, -y2) <= mlc.y_jaw_overtravel_mm


def with_mlc(machine, model):
    return machine.model_copy(update={"mlc": Mlc(model=model)})


# Mean error in MU, where the fluence is 20 to 100.
@pytest.mark.parametrize(("technique", "tolerance_mu"), [("sliding-window", 1.0), ("step-and-shoot", 3.0)])
@pytest.mark.parametrize("model", LEAF_WIDTHS_MM)
@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(-145, 100), st.floats(15, 290))
def test_the_contract_of_every_mlc_and_technique(machine, model, technique, tolerance_mu, seed, x, width):
    machine = with_mlc(machine, model)
    field = random_field(machine.mlc, seed, x, width)
    beams = sequence(field, machine, technique)
    for beam in beams:
        assert_deliverable(beam, machine.mlc)
        assert beam.is_dynamic == (technique == "sliding-window")
        assert not beam.is_dynamic or (np.diff(beam.leaves_mm, axis=0) >= 0).all()
    error = sum(delivered_fluence(beam, machine.energies[0]) for beam in beams) - field.fluence
    # Leaves cannot close further than their least gap, which blurs each edge of the aperture by as much.
    blur = np.ones((1, 1 + 2 * int(np.ceil((machine.mlc.min_gap_mm + machine.energies[0].leaf_gap_mm) / 2.5))))
    inner = ndimage.binary_erosion(field.beamlets >= 0, blur)
    assert np.abs(error[inner]).sum() <= (tolerance_mu + 1.2 * (len(beams) - 1)) * inner.sum()
    closed = ~ndimage.binary_dilation(field.beamlets >= 0, blur) & (field.window.open_share() > 0)
    leak = 2 * machine.energies[0].leaf_transmission + machine.mlc.closed_gap_mm / (field.window.x2 - field.window.x1)
    assert error[closed].sum() <= leak * sum(beam.mu for beam in beams) * closed.sum()


@pytest.mark.parametrize("technique", ["sliding-window", "step-and-shoot"])
@pytest.mark.parametrize("model", LEAF_WIDTHS_MM)
def test_a_whole_plan_on_every_mlc_and_technique(case, machine, tmp_path, model, technique):
    machine = with_mlc(machine, model).model_copy(update={"delivery": technique})
    (tmp_path / "linac.yaml").write_text(machine.as_yaml())
    plan = beamwright.plan(case, protocol="lung-60-30", angles="0,200,250,290,330", machine=tmp_path / "linac.yaml")
    beamwright.write_plan(plan, tmp_path / "out")
    assert plan.passes and plan.statistics.hottest_gy("target", 0.02) < 1.09 * 60
    written = read_plan(tmp_path / "out" / "rtplan.dcm")
    for one in written.beams:
        assert_deliverable(one.beam, machine.mlc)
    assert np.abs(recalculate(written, plan.setup.anatomy, machine) - plan.dose_gy).max() < 0.02
    assert read_identity(tmp_path / "out" / "rtplan.dcm")[0]["mlc"] == {"model": model, "x_jaws": model != "Agility"}
    assert subprocess.run([tool("dciodvfy"), tmp_path / "out" / "rtplan.dcm"], capture_output=True).returncode == 0


def test_leaves_give_the_fluence_that_eclipse_says(machine):
    plan = read_plan(real_case("mediastinum") / "RTPLAN" / "RTPLAN_Hashed.dcm")
    assert len(plan.beams) == 7
    for one in plan.beams:
        ours, inside = delivered_fluence(one.beam, machine.energies[0]), one.beam.window.open_share() == 1
        assert np.corrcoef(ours[inside], one.optimal_fluence[inside])[0, 1] > 0.95
        bright = one.optimal_fluence > 0.3 * one.optimal_fluence.max()
        assert (ours[bright] * 0.00665 / 1.8).sum() / one.optimal_fluence[bright].sum() == pytest.approx(1, abs=0.1)
