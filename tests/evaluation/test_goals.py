import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamwright.evaluation.dvh import dose_to_hottest
from beamwright.evaluation.gamma import gamma_pass_pct
from beamwright.evaluation.goals import Criterion, DoseStatistics
from beamwright.evaluation.limits import Limit
from beamwright.patient.anatomy import Anatomy, Structure
from beamwright.patient.grid import Grid

GRID = Grid((0, 0, 0), (10, 10, 10), (1, 1, 101))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("D95% >= 1Gy", 52.5), ("D10.1cc<=1%", 180.2), ("V60Gy <= 1cc", 41), ("v 6000 cGy ≤ 1 %", 100 * 41 / 51),
        ("V120% < 1cc", 41), ("Dmean <= 1Gy", 75), ("max <= 1Gy", 100), ("min >= 1Gy", 50), ("Paddick >= 0,5", 1),
        ("R50 <= 4", 76 / 51),
    ],
)  # fmt: skip
def test_metrics_of_a_dose_ramp(text, value):
    dose = np.arange(101.0).reshape(GRID.shape)
    anatomy = Anatomy(GRID, dose, "HFS", {"body": Structure(dose >= 0, ""), "target": Structure(dose >= 50, "")})
    limit = Limit.parse(text)
    assert DoseStatistics(anatomy, dose).measure(Criterion("target", limit, limit, False, 50), limit) == pytest.approx(
        value, rel=2e-3
    )


@given(st.integers(0, 999), st.integers(1, 3000), st.one_of(st.floats(0, 1), st.floats(0, 0.01)))
def test_dose_at_volume_is_numpys_quantile(seed, count, share):
    doses = np.random.default_rng(seed).uniform(0, 60, count)
    assert dose_to_hottest(doses, share) == pytest.approx(np.quantile(doses, 1 - share))


@given(
    st.sampled_from(["D{}%", "D{}cc", "V{}Gy", "V{}%"]),
    st.integers(1, 10_000),
    st.sampled_from(["<=", ">="]),
    st.integers(0, 9999),
)
def test_limits_round_trip(metric, at, sense, value):
    text = f"{metric.format(f'{at / 100:g}')} {sense} {value / 100:g}%"
    assert str(Limit.parse(text)) == text


@given(st.text("DVmean0123456789.,%Gyc<>= ", max_size=16))
def test_any_text_is_a_limit_or_a_clear_error(text):
    try:
        limit = Limit.parse(text)
    except ValueError as error:
        assert "goal" in str(error) or "limit" in str(error) or "decimal" in str(error)
    else:
        assert Limit.parse(str(limit)).kind == limit.kind


@pytest.mark.parametrize("text", ["V20Gy <= 37", "mean <= 20cc", "D120% >= 5Gy", "V2,000cGy <= 3%", "D95%"])
def test_unclear_limits_are_errors(text):
    with pytest.raises(ValueError):
        Limit.parse(text)


@pytest.mark.parametrize(("shift_mm", "passing"), [(2.8, 100), (3.6, 0)])
def test_gamma_of_a_shifted_gradient(shift_mm, passing):
    grid = Grid((0, -10, -10), (1, 10, 10), (3, 3, 40))
    dose = np.broadcast_to(10 * np.arange(40, dtype="f4"), grid.shape)
    points = np.outer(np.arange(10, 21), [1, 0, 0])
    assert gamma_pass_pct(points, 10 * (points[:, 0] + shift_mm), grid, dose, 2, 3) == passing
