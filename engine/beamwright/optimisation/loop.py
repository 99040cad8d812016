"""The correction loop: optimise, sequence, compute the accurate dose, and carry its difference into the next round."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from beamwright.compute import parallel_map
from beamwright.delivery.beam import Field
from beamwright.delivery.sequencing import sequence
from beamwright.dose.calculator import DoseCalculator
from beamwright.dose.fast import FastOperator, FieldTerms
from beamwright.errors import Refusal
from beamwright.evaluation.goals import DoseStatistics
from beamwright.optimisation.objective import Smoothing, make_cost
from beamwright.optimisation.pressures import Pressures
from beamwright.optimisation.sampling import Sample, Sampler, SampleStatistics
from beamwright.optimisation.solver import minimise
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Delivery, doses_at, reference_point_mm
from beamwright.planning.setup import Setup

_POINTS = 50_000
_TURNS_IN_CONFLICT = 3
_FIRST_STEPS, _STEPS_PER_ROUND = 50, 30
_ROUNDS, _MOST_ROUNDS = 4, 9  # Rounds go on past the usual number while a goal is missed.


def with_mu(fields: Sequence[Field], mu: np.ndarray) -> tuple[Field, ...]:
    """The fields with new values, which are laid end to end."""
    parts = np.split(mu, np.cumsum([len(field.mu) for field in fields])[:-1])
    return tuple(replace(field, mu=part) for field, part in zip(fields, parts, strict=True))


def scaled(delivery: Delivery, factor: float) -> Delivery:
    return Delivery(
        fields=tuple(replace(field, mu=field.mu * factor) for field in delivery.fields),
        beams=tuple(replace(beam, mu=round(beam.mu * factor, 4)) for beam in delivery.beams),
        dose_gy=delivery.dose_gy * np.float32(factor),
        reference_mm=delivery.reference_mm,
        reference_gy=delivery.reference_gy * factor,
    )


class Optimiser:
    """Holds what is worked out once for a patient: traced paths, sample zones and the reference point."""

    def __init__(self, setup: Setup, conformal: bool) -> None:
        self.setup = setup
        self.conformal = conformal
        self._calculator = DoseCalculator(setup.anatomy, setup.machine)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.setup)

    @cached_property
    def _reference_mm(self) -> np.ndarray:
        return reference_point_mm(self.setup)

    def deliver(self, fields: Sequence[Field]) -> Delivery:
        """Sequence the fields, and compute the accurate dose of their leaves."""
        beams = tuple(beam for field in fields for beam in sequence(field, self.setup.machine))
        if not beams:
            raise Refusal("No beam can give the target dose within the protocol's limits. Check the contours.")
        doses = self._calculator.beam_doses(beams)
        dose_gy = self._calculator.on_grid(doses) * np.float32(self.setup.prescription.fractions)
        return Delivery(tuple(fields), beams, dose_gy, self._reference_mm, doses_at(self._reference_mm, doses))

    def optimise(self, fields: Sequence[Field], journal: Journal) -> Delivery:
        """The best delivery of all rounds, by the protocol's priorities."""
        descent = _Descent(self, fields)
        pressures = descent.pressures
        descent.start()
        best: tuple[tuple[float, ...], Delivery, float] | None = None
        for done in range(_MOST_ROUNDS + 1):
            journal.advance(min(done / _ROUNDS, 1))
            delivery = self.deliver(descent.fields)
            statistics = DoseStatistics(self.setup.anatomy, delivery.dose_gy)
            pressures.normalise(statistics)
            mu = statistics.scale * sum(beam.mu for beam in delivery.beams)
            score = pressures.score(statistics, mu)
            if best is None or score < best[0]:
                best = score, delivery, statistics.scale
            if done == _MOST_ROUNDS or (done >= _ROUNDS and not any(best[0][:-1])):
                break
            pressures.update_smoothness(mu)
            if done:
                pressures.update(statistics, 1.0 if done <= _ROUNDS else 0.5)
            descent.correct(delivery, statistics, _TURNS_IN_CONFLICT if done >= _ROUNDS else 1)
        assert best is not None
        return scaled(best[1], best[2])


class _Descent:
    """The solver's side of the loop. Its fluence is in units that make dose a share of the prescription."""

    def __init__(self, optimiser: Optimiser, fields: Sequence[Field]) -> None:
        self.setup, self.sampler, self.fields = optimiser.setup, optimiser.sampler, tuple(fields)
        setup = self.setup
        self.pressures = Pressures(setup, self.sampler, optimiser.conformal)
        self._terms = parallel_map(
            lambda f: FieldTerms.of(f, setup.anatomy, setup.machine.beam_model(f.energy)), fields
        )
        self._smoothing = Smoothing.joined([Smoothing.of(field) for field in fields])
        self._mu_per_unit = 100 * setup.prescription.fraction_gy
        self._watched = np.empty(0, int)

    def _operator(self, sample: Sample) -> FastOperator:
        return FastOperator(parallel_map(lambda term: term.at(sample.points_mm), self._terms), len(sample.voxels))

    def _fluence(self) -> np.ndarray:
        return np.concatenate([field.mu for field in self.fields]).astype(np.float32) / self._mu_per_unit

    def _transmitted(self, delivery: Delivery) -> np.ndarray:
        """For each beamlet; a little under the true value, so that a beamlet at this floor stays closed."""
        floors = []
        for field in self.fields:
            mu = min((b.mu for b in delivery.beams if (b.frame, b.energy) == (field.frame, field.energy)), default=0)
            transmission = self.setup.machine.beam_model(field.energy).leaf_transmission
            floors.append(np.full(len(field.mu), 0.9 * transmission * mu / self._mu_per_unit, np.float32))
        return np.concatenate(floors)

    def start(self) -> None:
        """From the fast dose alone."""
        sample = self.sampler.draw(_POINTS // 3)
        operator, x, pressures = self._operator(sample), self._fluence(), self.pressures
        x /= np.median(operator.dose(100 * x)[sample.of(self.setup.targets)])
        penalties = pressures.penalties(sample, None)
        cost = make_cost(operator, np.zeros(len(sample.voxels)), penalties, self._smoothing, pressures.smoothness)
        self.fields = with_mu(self.fields, minimise(cost, x, _FIRST_STEPS) * self._mu_per_unit)

    def correct(self, delivery: Delivery, accurate: DoseStatistics, turns: int) -> None:
        """Go on from a delivery. Goals in conflict need several turns, which the fast dose is good enough to steer."""
        pressures, total_gy = self.pressures, self.setup.prescription.total_gy
        self._watched = np.union1d(self._watched, pressures.watched(accurate))
        sample = self.sampler.draw(_POINTS, self._watched)
        operator = self._operator(sample)
        # Leaves cannot deliver less than they transmit, so the solver works on what lies above that.
        floor = self._transmitted(delivery)
        x = (self._fluence() - floor).clip(0)
        offset = sample.of(delivery.dose_gy) / total_gy - operator.dose(100 * x)
        for turn in range(turns):
            dose = operator.dose(100 * x) + offset
            estimate = SampleStatistics(self.setup.anatomy, dose * total_gy, accurate.scale, sample=sample)
            if turn == 0 and turns > 1:
                bias = pressures.excesses(accurate) - pressures.excesses(estimate)
            elif turn:
                pressures.normalise(estimate)
                pressures.update(estimate, 0.4, bias)
            penalties = pressures.penalties(sample, dose * estimate.scale)
            x = minimise(
                make_cost(operator, offset, penalties, self._smoothing, pressures.smoothness), x, _STEPS_PER_ROUND
            )
        self.fields = with_mu(self.fields, (x + floor) * self._mu_per_unit)
