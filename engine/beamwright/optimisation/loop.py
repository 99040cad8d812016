"""The correction loop: optimise, sequence, compute the accurate dose, and carry its difference into the next round."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from beamwright.compute import parallel_map
from beamwright.delivery.beam import Beam, Field
from beamwright.delivery.sequencing import sequence
from beamwright.dose.accurate import BeamDose
from beamwright.dose.calculator import DoseCalculator
from beamwright.errors import Refusal
from beamwright.evaluation.goals import DoseStatistics
from beamwright.optimisation.descent import Descent
from beamwright.optimisation.emphasis import steered
from beamwright.optimisation.pressures import Pressures, normalise
from beamwright.optimisation.sampling import Sampler, SampleStatistics
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Delivery, doses_at, reference_point_mm
from beamwright.planning.setup import Setup

_POINTS = 50_000
_TURNS_IN_CONFLICT = 3
_FIRST_STEPS, _STEPS_PER_ROUND = 50, 30
_ROUNDS = 4, 9  # The usual number, and the most while a goal is missed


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

    def __init__(self, setup: Setup) -> None:
        self.setup = steered(setup)
        self._calculator = DoseCalculator(setup.anatomy, setup.machine)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.setup)

    @cached_property
    def _reference_mm(self) -> np.ndarray:
        return reference_point_mm(self.setup)

    def sequenced(self, fields: Sequence[Field]) -> tuple[Beam, ...]:
        setup = self.setup
        beams = tuple(chain(*parallel_map(lambda field: sequence(field, setup.machine, setup.technique), fields)))
        if not beams:
            raise Refusal("No beam can give the target dose within the protocol's limits. Check the contours.")
        return beams

    def dose_of(self, fields: Sequence[Field], beams: tuple[Beam, ...]) -> tuple[Delivery, list[BeamDose]]:
        doses = self._calculator.beam_doses(beams)
        dose_gy = self._calculator.on_grid(doses) * np.float32(self.setup.prescription.fractions)
        return Delivery(tuple(fields), beams, dose_gy, self._reference_mm, doses_at(self._reference_mm, doses)), doses

    def deliver(self, fields: Sequence[Field]) -> Delivery:
        """Sequence the fields, and compute the accurate dose of their leaves."""
        return self.dose_of(fields, self.sequenced(fields))[0]

    def normalised(self, delivery: Delivery) -> Delivery:
        statistics = DoseStatistics(self.setup.anatomy, delivery.dose_gy)
        normalise(self.setup, statistics)
        return scaled(delivery, statistics.scale)

    def optimise(
        self,
        fields: Sequence[Field],
        journal: Journal,
        start: Delivery | None = None,
        rounds: tuple[int, int] = _ROUNDS,
    ) -> Delivery:
        """The best delivery of all rounds, by the protocol's priorities. Give `start` if the fields are good."""
        setup, (usual, most) = self.setup, rounds
        descent, pressures = Descent(setup, fields), Pressures(setup, self.sampler)
        if start is None:
            sample = self.sampler.draw(_POINTS // 3)
            descent.start_blind(sample)
            descent.lower(pressures.penalties(sample, None), pressures.smoothness, _FIRST_STEPS)
        else:
            self._correct(descent, pressures, start, DoseStatistics(setup.anatomy, setup.as_in_tps(start.dose_gy)), 1)
        best: tuple[tuple[float, ...], Delivery, float] | None = None
        for done in range(most + 1):
            journal.advance(min(done / usual, 1))
            delivery = self.deliver(descent.fields)
            statistics = DoseStatistics(setup.anatomy, setup.as_in_tps(delivery.dose_gy))
            normalise(setup, statistics)
            mu = statistics.scale * sum(beam.mu for beam in delivery.beams)
            score = pressures.score(statistics, mu)
            if best is None or score < best[0]:
                best = score, delivery, statistics.scale
            if done == most or (done >= usual and not any(best[0][:-1])):
                break
            pressures.update_smoothness(mu)
            if done or start:
                pressures.update(statistics, 1.0 if done <= usual else 0.5)
            self._correct(descent, pressures, delivery, statistics, _TURNS_IN_CONFLICT if done >= usual else 1)
        assert best is not None
        return scaled(best[1], best[2])

    def _correct(
        self, descent: Descent, pressures: Pressures, delivery: Delivery, accurate: DoseStatistics, turns: int
    ) -> None:
        """Go on from a delivery. Goals in conflict need several turns, which the fast dose is good enough to steer."""
        setup, sample = self.setup, self.sampler.draw(_POINTS, pressures.watched(accurate))
        descent.start_from(sample, delivery.beams, accurate.dose_gy)
        for turn in range(turns):
            dose = descent.dose
            estimate = SampleStatistics(
                setup.anatomy, dose * setup.prescription.total_gy, accurate.scale, sample=sample
            )
            if turn == 0 and turns > 1:
                bias = pressures.excesses(accurate) - pressures.excesses(estimate)
            elif turn:
                normalise(setup, estimate)
                pressures.update(estimate, 0.4, bias)
            descent.lower(pressures.penalties(sample, dose * estimate.scale), pressures.smoothness, _STEPS_PER_ROUND)
