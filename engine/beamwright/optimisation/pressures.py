"""From a protocol's goals to penalties, and from a dose back to how hard each goal must press.

Every goal has a pressure, which rises while it is missed and falls while it has slack. The price of organ dose stays
fixed, so slack in the goals is spent on the organs. Where goals conflict, the earlier one's pressure rises faster.
"""

from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from beamwright.evaluation.goals import Criterion, DoseStatistics
from beamwright.evaluation.limits import RATIOS
from beamwright.optimisation.objective import DosePenalties
from beamwright.optimisation.sampling import Sample, Sampler
from beamwright.planning.protocol import TARGET
from beamwright.planning.setup import Setup

# Weights of squared misses, as means over the target's volume, against a price of 1 on an organ's mean dose.
_COLD_WEIGHT = 300.0
_HOT_WEIGHT = 150.0
_RING_WEIGHT = 150.0
_FAR_WEIGHT = 2.5
_DVH_WEIGHT = 5.0
_MAXIMUM_WEIGHT_PER_CC = 0.5
# Doses, as shares of the prescription.
_FLOOR_LIFT = 0.018  # A squared penalty lets the coldest voxels sag below its level by about this much.
_RING_START = 0.985
_SAFETY = 0.004  # Other systems sample contours differently, so goals are met with this to spare.
_NEAR_MAXIMUM_CC = 0.5  # Limits on less volume than this are held voxel by voxel.
_DVH_PULL = 0.05  # A squared penalty fades at its level, so it must aim past the limit to move voxels across it.
_DVH_PRICE = 0.35  # Of the volume above a mandatory goal's dose, against that organ's mean dose
_DVH_BLUR = 0.07
_MOST_WATCHED = 1500


def _is_near_maximum(setup: Setup, criterion: Criterion) -> bool:
    goal, mask = criterion.goal, setup.anatomy.mask(criterion.measured_on)
    if mask is None or not goal.at_most or goal.kind in (*RATIOS, "mean"):
        return False
    cc = np.count_nonzero(mask) * setup.anatomy.grid.voxel_cc
    return bool(goal.share(cc) * cc <= _NEAR_MAXIMUM_CC)


def normalise(setup: Setup, statistics: DoseStatistics) -> None:
    """Scale to the protocol's coverage, unless that breaks an acceptable maximum that comes before coverage."""
    statistics.scale = 1.0
    if limit := setup.protocol.normalise:
        wanted = Criterion(TARGET, limit, limit, False, setup.prescription.total_gy)
        scale = 1.001 * wanted.level_gy(limit) / max(statistics.bearing_gy(wanted, limit), 1e-6)
        for criterion in takewhile(lambda criterion: criterion.goal.at_most, setup.criteria):
            if _is_near_maximum(setup, criterion):
                reached = max(statistics.bearing_gy(criterion, criterion.acceptable), 1e-6)
                scale = min(scale, 0.999 * criterion.level_gy(criterion.acceptable) / reached)
        statistics.scale = scale


@dataclass(eq=False)
class Pressures:
    setup: Setup
    sampler: Sampler
    _log: dict[Criterion, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.conformal = self.setup.protocol.site != "breast"  # Tangents cannot make dose fall off round the target.
        self._watched = np.empty(0, int)
        self.smoothness = self.setup.protocol.smoothness
        self.criteria = [c for c in self.setup.criteria if c.measured_on in self.setup.anatomy.structures]
        self._maxima = [criterion for criterion in self.criteria if _is_near_maximum(self.setup, criterion)]
        structures = self.setup.anatomy.structures
        self._voxels = {role: np.count_nonzero(structure.mask) for role, structure in structures.items()}
        self._spared = {role: price for role, price in self.setup.protocol.spare.items() if role in structures}

    def _of(self, criterion: Criterion) -> float:
        return float(np.exp(self._log.get(criterion, 0.0)))

    def _safety(self, criterion: Criterion) -> float:
        """An organ's maximum lies in a steep gradient, where other systems read it highest."""
        steep = criterion.mandatory and criterion in self._maxima and criterion.role not in (TARGET, "body")
        return 3 * _SAFETY if steep else _SAFETY

    def _share(self, criterion: Criterion) -> float:
        return criterion.goal.share(self._voxels[criterion.measured_on] * self.setup.anatomy.grid.voxel_cc)

    def penalties(self, sample: Sample, dose: np.ndarray | None) -> DosePenalties:
        """`dose` is the present one at the sample, as a share of the prescription; it places the DVH penalties."""
        setup, structures = self.setup, self.setup.anatomy.structures
        total_gy = setup.prescription.total_gy
        low, high = np.array(setup.protocol.target_range_pct) / 100
        unit = sample.weights / np.count_nonzero(setup.targets)
        floor, ceiling, price = np.zeros((3, len(unit)), np.float32)
        floor_weight, inside = np.zeros(len(unit)), sample.of(setup.targets)
        for role, level_gy in sorted(setup.levels.items(), key=lambda level: level[1]):
            level, distance = level_gy / total_gy, sample.of(self.sampler.distance_mm[role])
            within = distance == 0
            floor[within] = level * (low + _FLOOR_LIFT)
            floor_weight[within] = _COLD_WEIGHT * sample.weights[within] / self._voxels[role]
            falling = np.interp(distance, (2, 17), (_RING_START, setup.protocol.far_dose_pct / 100))
            ceiling = np.maximum(ceiling, level * np.where(within | (not self.conformal), high, falling))
        ring = ceiling > 0.9 if self.conformal else ~inside
        ceiling_weight = unit * np.where(inside, _HOT_WEIGHT, np.where(ring, _RING_WEIGHT, _FAR_WEIGHT))
        for role, weight in self._spared.items():
            price += weight * sample.of(structures[role].mask) * sample.weights / self._voxels[role]
        penalties = DosePenalties(floor, floor_weight, ceiling, ceiling_weight, price)
        for criterion in self.criteria:
            self._press(criterion, penalties, sample, dose, inside, ring)
        return penalties

    def _press(
        self,
        criterion: Criterion,
        penalties: DosePenalties,
        sample: Sample,
        dose: np.ndarray | None,
        inside: np.ndarray,
        ring: np.ndarray,
    ) -> None:
        goal, role, pressure = criterion.goal, criterion.measured_on, self._of(criterion)
        if goal.kind in RATIOS:
            if goal.kind == "R50":
                points = np.flatnonzero(~inside & ~ring)
                penalties.ceiling_weight[points] *= pressure
            else:
                penalties.ceiling_weight[ring & ~inside] *= pressure
                penalties.floor_weight *= pressure
            return
        points = np.flatnonzero(sample.of(self.setup.anatomy.structures[role].mask))
        weights = sample.weights[points] / self._voxels[role]
        level = criterion.level_gy(goal) / self.setup.prescription.total_gy
        level += -2 * _SAFETY if goal.at_most else 2 * _SAFETY
        share = self._share(criterion)
        if dose is not None and self.conformal and criterion.mandatory and goal.kind == "V" and role in self._spared:
            # The slope of a blurred step, which keeps lowering that volume once its goal is met.
            slope = np.exp(-0.5 * ((dose[points] - level) / _DVH_BLUR) ** 2) / (_DVH_BLUR * np.sqrt(2 * np.pi))
            penalties.price[points] += _DVH_PRICE * self._spared[role] * weights * slope
        if goal == self.setup.protocol.normalise:
            penalties.floor_weight[points] *= pressure
        elif goal.kind == "mean":
            penalties.price[points] += (0.25 if goal.at_most else -0.25) * max(pressure - 1, 0) * weights
        elif criterion in self._maxima:
            per_cc = sample.weights[points] * self.setup.anatomy.grid.voxel_cc
            penalties.add_limit(points, level - 0.01, _MAXIMUM_WEIGHT_PER_CC * pressure * per_cc, True)
        elif role == TARGET and goal.at_most and share < 0.1:
            penalties.ceiling_weight[points] *= pressure
            penalties.floor_weight[points] *= pressure
        elif dose is not None and pressure > 1 and len(points):
            # The voxels furthest past the level are the allowed share; press on the rest.
            order = np.argsort(-dose[points] if goal.at_most else dose[points])
            allowed = (share if goal.at_most else 1 - share) * 0.9
            rest = order[np.cumsum(weights[order]) > allowed * weights.sum()]
            level -= _DVH_PULL * (goal.at_most and level < 0.9)
            penalties.add_limit(points[rest], level, _DVH_WEIGHT * (pressure - 1) * weights[rest], goal.at_most)

    def _excess_mu(self, mu: float) -> float:
        return mu / self.setup.prescription.fraction_gy / self.setup.protocol.max_mu_per_gy - 1

    def score(self, statistics: DoseStatistics, mu: float) -> tuple[float, ...]:
        """Lower is better, compared in order: mandatory limits, MU, the goals, then organ dose."""
        excesses = [statistics.excess(c, c.acceptable) for c in self.criteria if c.mandatory]
        excesses.append(self._excess_mu(mu) / 5)
        normalised = self.setup.protocol.normalise
        excesses += [statistics.excess(c, c.goal) + self._safety(c) * (c.goal != normalised) for c in self.criteria]
        misses = np.ceil(np.clip(excesses, 0, None) / 0.01).tolist()
        return (*misses, sum(weight * statistics.mean_gy(role) for role, weight in self._spared.items()))

    def update_smoothness(self, mu: float) -> None:
        rougher = np.clip(5 * (self._excess_mu(mu) + 0.06), -0.3, 1)
        self.smoothness = max(self.smoothness * float(np.exp(rougher)), self.setup.protocol.smoothness)

    def excesses(self, statistics: DoseStatistics) -> np.ndarray:
        return np.array([statistics.excess(criterion, criterion.goal) for criterion in self.criteria])

    def update(self, statistics: DoseStatistics, gain: float, bias: np.ndarray | float = 0.0) -> None:
        """`bias` is what the excesses are known to read too low, where the statistics come from a sample."""
        excesses = dict(zip(self.criteria, self.excesses(statistics) + bias, strict=True))
        failing = {c for c in self.criteria if c.mandatory and statistics.excess(c, c.acceptable) > 0}
        rising, yielding = gain, False
        for criterion in sorted(self.criteria, key=lambda criterion: criterion not in failing):
            excess, log = excesses[criterion], self._log.get(criterion, 0.0)
            if criterion.goal == self.setup.protocol.normalise:
                # Normalising hides a cold target, so what counts is how far the plan had to be scaled.
                error = excess + statistics.scale - 1 + 0.003 * (criterion.role != TARGET)
                self._log[criterion] = float(np.clip(log + gain * np.clip(error / 0.016, -1, 1), -1, 4))
                continue
            error = excess + self._safety(criterion) + _SAFETY
            if yielding and log > 0 and criterion.role not in (TARGET, "body"):
                step = -0.5 * gain
            else:
                step = rising * min(error / 0.015, 1.5) if error > 0 else gain * max(error / 0.03, -0.5)
            most = 9.0 if criterion in failing else max(6.0 if criterion.mandatory else 4.0, log)
            self._log[criterion] = float(np.clip(log + step, -0.7, most))
            if excess + self._safety(criterion) > 0:
                rising *= 0.6 if excess < 0.02 else 0.2
                yielding |= log > 2

    def watched(self, statistics: DoseStatistics) -> np.ndarray:
        """The voxels that have come nearest to breaking a maximum, which a sparse sample would let slip."""
        dose, found = statistics.dose_gy.ravel(), [self._watched]
        for criterion in self._maxima:
            near_gy = criterion.level_gy(criterion.goal) - 0.025 * criterion.reference_gy
            if statistics.hottest_gy(criterion.measured_on, 0) > near_gy:
                mask = self.setup.anatomy.structures[criterion.measured_on].mask.ravel()
                voxels = np.flatnonzero((dose > near_gy / statistics.scale) & mask)
                found.append(voxels[np.argsort(dose[voxels])[-_MOST_WATCHED:]])
        self._watched = np.unique(np.concatenate(found))
        return self._watched
