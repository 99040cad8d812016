import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from beamwright.patient.case import Roi
from beamwright.patient.contours import fill_plane, polygons_by_slice
from support import square


@given(st.integers(0, 10_000), st.integers(3, 30))
def test_filling_agrees_with_matplotlib(seed, corners):
    rng = np.random.default_rng(seed)
    polygon = rng.uniform(-40, 40, (corners, 3))
    x, y = np.arange(-30, 30, 1.3), np.arange(-25, 35, 2.1)
    theirs = Path(polygon[:, :2]).contains_points(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
    assert np.array_equal(fill_plane([polygon], x, y).ravel(), theirs)


def counts(planes, slices):
    roi = Roi("a", "", tuple(square(0, 0, 5, z) for z in planes))
    return [len(polygons) for polygons in polygons_by_slice(roi, np.array(slices, float))]


def test_contours_finer_or_coarser_than_the_slices_give_one_per_slice():
    assert counts([2, 3, 4, 5, 6, 7], [0, 3, 6, 9]) == [0, 1, 1, 0]
    assert counts([0, 6, 12], [-3, 0, 3, 6, 9, 12, 15]) == [0, 1, 1, 1, 1, 1, 0]


def test_a_gap_between_two_pieces_stays_open():
    assert counts([0, 3, 12, 15], [0, 3, 6, 9, 12, 15]) == [1, 1, 0, 0, 1, 1]
