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
from beamwright.optimisation.sampling import Sample, Sampler
from beamwright.optimisation.solver import minimise
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Delivery, doses_at, reference_point_mm
from beamwright.planning.setup import Setup

_POINTS = 50_000
_FIRST_STEPS, _STEPS_PER_ROUND = 50, 30
_ROUNDS, _MOST_ROUNDS = 4, 12  # Rounds go on past the usual number while a goal is missed.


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

    def _transmitted_mu(self, delivery: Delivery) -> np.ndarray:
        """For each beamlet; a little under the true value, so that a beamlet at this floor stays closed."""
        floors = []
        for field in delivery.fields:
            mu = min((beam.mu for beam in delivery.beams if beam.name.startswith(field.name)), default=0)
            transmission = self.setup.machine.beam_model(field.energy).leaf_transmission
            floors.append(np.full(len(field.mu), 0.9 * transmission * mu, np.float32))
        return np.concatenate(floors)

    def optimise(self, fields: Sequence[Field], journal: Journal) -> Delivery:
        """The best delivery of all rounds, by the protocol's priorities."""
        setup = self.setup
        mu_per_unit, total_gy = 100 * setup.prescription.fraction_gy, setup.prescription.total_gy
        pressures = Pressures(setup, self.sampler, self.conformal)
        terms = parallel_map(lambda f: FieldTerms.of(f, setup.anatomy, setup.machine.beam_model(f.energy)), fields)
        smoothing = Smoothing.of(fields)

        def operator_on(sample: Sample) -> FastOperator:
            return FastOperator(parallel_map(lambda term: term.at(sample.points_mm), terms), len(sample.voxels))

        x = np.concatenate([field.mu for field in fields]).astype(np.float32) / mu_per_unit
        sample = self.sampler.draw(_POINTS // 3)
        operator = operator_on(sample)
        x /= np.median(operator.dose(100 * x)[sample.of(setup.targets)])
        cost = make_cost(
            operator, np.zeros(len(sample.voxels)), pressures.penalties(sample, None), smoothing, pressures.smoothness
        )
        x = minimise(cost, x, _FIRST_STEPS)
        best: tuple[tuple[float, ...], Delivery, float] | None = None
        watched = np.empty(0, int)
        for done in range(_MOST_ROUNDS + 1):
            journal.advance(min(done / _ROUNDS, 1))
            delivery = self.deliver(with_mu(fields, x * mu_per_unit))
            statistics = DoseStatistics(setup.anatomy, delivery.dose_gy)
            pressures.normalise(statistics)
            mu = statistics.scale * sum(beam.mu for beam in delivery.beams)
            score = pressures.score(statistics, mu)
            if best is None or score < best[0]:
                best = score, delivery, statistics.scale
            if done == _MOST_ROUNDS or (done >= _ROUNDS and not any(best[0][:-1])):
                break
            if done:
                pressures.update(statistics, mu)
            watched = np.union1d(watched, pressures.watched(statistics))
            sample = self.sampler.draw(_POINTS, watched)
            operator = operator_on(sample)
            accurate = sample.of(delivery.dose_gy) / total_gy
            penalties = pressures.penalties(sample, accurate * statistics.scale)
            # Leaves cannot deliver less than they transmit, so the solver works on what lies above that.
            leaked = self._transmitted_mu(delivery) / mu_per_unit
            above = (x - leaked).clip(0)
            cost = make_cost(
                operator, accurate - operator.dose(100 * above), penalties, smoothing, pressures.smoothness
            )
            x = leaked + minimise(cost, above, _STEPS_PER_ROUND)
        assert best is not None
        return scaled(best[1], best[2])
