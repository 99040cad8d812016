"""The solver's side of the correction loop. Its fluence is in units that make dose a share of the prescription."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamwright.compute import parallel_map
from beamwright.delivery.beam import Beam, Field
from beamwright.delivery.fluence import delivered_fluence
from beamwright.dose.fast import FastOperator, FieldTerms
from beamwright.optimisation.objective import DosePenalties, Smoothing, make_cost
from beamwright.optimisation.sampling import Sample
from beamwright.optimisation.solver import minimise
from beamwright.planning.setup import Setup


class Descent:
    def __init__(self, setup: Setup, fields: Sequence[Field]) -> None:
        self._setup, self._fields = setup, fields
        machine = setup.machine
        self._terms = parallel_map(
            lambda field: FieldTerms.of(field, setup.anatomy, machine.beam_model(field.energy)), fields
        )
        self._smoothing = Smoothing.joined([Smoothing.of(field) for field in fields])
        self._mu_per_unit = np.float32(100 * setup.prescription.fraction_gy)
        # Leaves cannot deliver less than they transmit, so the solver works on what lies above that floor.
        self._above = np.concatenate([field.mu for field in fields]).astype(np.float32) / self._mu_per_unit
        self._floor = np.zeros_like(self._above)

    @property
    def fields(self) -> tuple[Field, ...]:
        ends = np.cumsum([len(field.mu) for field in self._fields])[:-1]
        parts = np.split((self._above + self._floor) * self._mu_per_unit, ends)
        return tuple(replace(field, mu=part) for field, part in zip(self._fields, parts, strict=True))

    @property
    def dose(self) -> np.ndarray:
        """At the sample."""
        return self._operator.dose(100 * self._above) + self._offset

    def _look_at(self, sample: Sample) -> None:
        influences = parallel_map(lambda term: term.at(sample.points_mm), self._terms)
        self._operator = FastOperator(influences, len(sample.voxels))
        self._offset = np.zeros(len(sample.voxels), np.float32)

    def start_blind(self, sample: Sample) -> None:
        """With the fast dose alone, and the fluence scaled to about the prescription."""
        self._look_at(sample)
        self._above /= np.median(self.dose[sample.of(self._setup.targets)])

    def start_from(self, sample: Sample, beams: Sequence[Beam], dose_gy: np.ndarray) -> None:
        """With the fast dose offset to agree with a better one, which is that of these beams."""
        self._look_at(sample)
        fluence, floors = [], []
        for field in self.fields:
            own = [beam for beam in beams if (beam.frame, beam.energy) == (field.frame, field.energy)]
            model = self._setup.machine.beam_model(field.energy)
            # A little under the true value, so that a beamlet at this floor stays closed.
            floors.append(np.full(len(field.mu), 0.9 * model.leaf_transmission * min((b.mu for b in own), default=0)))
            # A few segments only approximate a fluence. Go on from what they give, or their error would pile up.
            stepped = own and not own[0].is_dynamic
            fluence.append(
                field.per_beamlet(np.sum([delivered_fluence(b, model) for b in own], 0)) if stepped else field.mu
            )
        self._floor = np.concatenate(floors).astype(np.float32) / self._mu_per_unit
        self._above = (np.concatenate(fluence).astype(np.float32) / self._mu_per_unit - self._floor).clip(0)
        self._offset = sample.of(dose_gy) / self._setup.prescription.total_gy - self.dose

    def lower(self, penalties: DosePenalties, smoothness: float, steps: int) -> None:
        cost = make_cost(self._operator, self._offset, penalties, self._smoothing, smoothness)
        self._above = minimise(cost, self._above, steps)
