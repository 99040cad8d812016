import numpy as np
import pytest

from beamwright.dose.fast import FastOperator, FieldTerms


@pytest.fixture(scope="module")
def operator(plan):
    anatomy, machine = plan.setup.anatomy, plan.setup.machine
    points = anatomy.grid.points_mm(anatomy.body)
    terms = [FieldTerms.of(field, anatomy, machine.beam_model(field.energy)) for field in plan.fields]
    return FastOperator([one.at(points) for one in terms], len(points))


@pytest.mark.parametrize("seed", range(3))
def test_the_transpose_is_exact(operator, seed):
    rng = np.random.default_rng(seed)
    mu = rng.normal(size=operator.size)
    dose = operator.dose(mu).astype(float)
    slope = dose + rng.normal(size=len(dose)) * dose.std()
    assert dose @ slope == pytest.approx(mu @ operator.transpose(slope), rel=1e-4)


def test_it_is_near_the_accurate_engine(operator, plan):
    fast = 30 * operator.dose(np.concatenate([field.mu for field in plan.fields]))
    accurate = plan.dose_gy[plan.setup.anatomy.body]
    assert np.percentile(np.abs(fast - accurate)[accurate > 6], 95) < 0.05 * 60
