import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamwright.patient.case import Roi
from beamwright.patient.names import ROLE_PATTERNS, dose_in_name_gy, is_ptv, rois_for_role


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("body", ["BODY", "External", "Outer Contour", "Patient"]),
        ("lung_left", ["Lung_L", "Lt Lung", "LUNG-LEFT", "LungLt", "l lung"]),
        ("lungs", ["Lungs", "Lung_Total", "TOTAL LUNG - GTV", "Lungs_Not_GTV", "Lungs-PTV", "LUNGS-ITV's"]),
        ("cord", ["SpinalCord", "Spinal cord", "SPINAL CORD2", "Myelon", "SpinalCanal"]),
        ("esophagus", ["Oesophagus", "ESOPHAGUS", "Eso"]),
        ("implanted_device", ["Pacemaker", "ICD", "pacemaker+2cm"]),
        (None, ["Cord+5mm", "SpinalCord_PRV05", "zHeart_opt", "Skin", "_lungs", "PTV"]),
    ],
)
def test_roles(role, names):
    for name in names:
        assert [found for found in ROLE_PATTERNS if rois_for_role(found, [Roi(name)])] == [role] * bool(role), name


def test_the_cord_is_preferred_to_the_canal():
    assert [roi.name for roi in rois_for_role("cord", [Roi("SpinalCanal"), Roi("Cord")])] == ["Cord"]


@pytest.mark.parametrize("name", ["PTV", "PTV-1", "ptv_6000", "PTV4140", "PTVwb", "Lung PTV", "PTV_LN"])
def test_ptvs(name):
    assert is_ptv(Roi(name, "ORGAN"))


@pytest.mark.parametrize(
    "name", ["Lungs-PTV", "Heart - PTV", "Body minus PTV", "zPTV", "PTV ring", "PTV_opt", "D2CM LN"]
)
def test_no_ptvs_even_if_typed_so(name):
    assert not is_ptv(Roi(name, "PTV"))


@pytest.mark.parametrize(
    ("name", "gy"),
    [
        ("PTV4140", 41.4), ("PTV_6000", 60), ("PTV60", 60), ("PTV 59,4Gy", 59.4), ("PTV_50/25", 50), ("PTV594", 59.4),
        ("PTV2_66", 66), ("PTV_5x10Gy", 50), ("PTV-1", None), ("PTV_02", None), ("PTV+15mm", None), ("PTV_30fx", None),
    ],
)  # fmt: skip
def test_dose_in_a_name(name, gy):
    assert dose_in_name_gy(name) == pytest.approx(gy)


@given(st.integers(1000, 9900), st.sampled_from(["PTV{}", "ptv_{}", "PTV {} cGy", "PTVp_{}_eval"]))
def test_any_centigray_dose_is_found(cgy, form):
    assert dose_in_name_gy(form.format(cgy)) == pytest.approx(cgy / 100)
