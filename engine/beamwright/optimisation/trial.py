"""Short, coarse optimisations that tell one arrangement of beams from another in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beamwright.delivery.beam import Field
from beamwright.dose.fast import FastOperator, FieldInfluence, FieldTerms
from beamwright.optimisation.objective import Smoothing, make_cost
from beamwright.optimisation.pressures import Pressures, normalise
from beamwright.optimisation.sampling import Sampler, SampleStatistics
from beamwright.optimisation.solver import minimise
from beamwright.planning.setup import Setup

_POINTS = 6000
_MAP_STEP_MM = 5.0
_MISS_STEP = 0.03  # A trial cannot resolve a goal more finely than this share of the prescription.


@dataclass(frozen=True, eq=False)
class TrialField:
    field: Field
    influence: FieldInfluence
    smoothing: Smoothing


@dataclass(frozen=True, eq=False)
class Trial:
    fields: tuple[TrialField, ...]
    values: tuple[np.ndarray, ...]  # Per field, in the solver's units
    misses: tuple[float, ...]  # Of the organs' goals, in the protocol's order
    cost: float
    statistics: SampleStatistics


class Trials:
    def __init__(self, setup: Setup, sampler: Sampler) -> None:
        self.setup = setup
        self._sample = sampler.draw(_POINTS)
        self._pressures = Pressures(setup, sampler)
        self._penalties = self._pressures.penalties(self._sample, None)
        # The target's hot and cold spots need the fine optimiser, so here they only count through the cost.
        self.criteria = [c for c in self._pressures.criteria if c.role not in (*setup.levels, "body")]
        _ = setup.anatomy.smoothed_density

    def prepare(self, one: Field) -> TrialField:
        terms = FieldTerms.of(one, self.setup.anatomy, self.setup.machine.beam_model(one.energy), _MAP_STEP_MM)
        return TrialField(one, terms.at(self._sample.points_mm), Smoothing.of(one))

    def run(self, fields: Sequence[TrialField], steps: int, start: Sequence[np.ndarray] | None = None) -> Trial:
        sample, setup = self._sample, self.setup
        operator = FastOperator([one.influence for one in fields], len(sample.voxels))
        x = np.concatenate(start or [one.field.mu for one in fields])
        x = x / max(np.median(operator.dose(100 * x)[sample.of(setup.targets)]) / 1.03, 1e-6)
        smoothing = Smoothing.joined([one.smoothing for one in fields])
        cost = make_cost(operator, np.zeros(len(sample.voxels)), self._penalties, smoothing, self._pressures.smoothness)
        x = minimise(cost, x, steps)
        statistics = SampleStatistics(
            setup.anatomy, operator.dose(100 * x) * setup.prescription.total_gy, sample=sample
        )
        normalise(setup, statistics)
        misses = tuple(max(statistics.excess(c, c.goal), 0) // _MISS_STEP for c in self.criteria)
        values = np.split(x, np.cumsum([len(one.field.mu) for one in fields])[:-1])
        return Trial(tuple(fields), tuple(values), misses, cost(x)[0], statistics)
