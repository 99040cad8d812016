"""Figures by which plans are compared."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from beamwright.evaluation.goals import Criterion, DoseStatistics
from beamwright.evaluation.limits import Limit

Test = Literal["t", "wilcoxon-less", "wilcoxon-greater"]


@dataclass(frozen=True)
class Endpoint:
    role: str
    metric: str  # As in a goal; or two of them with a minus between
    unit: str = "%"
    test: Test = "t"

    @property
    def name(self) -> str:
        return f"{self.role} {self.metric}" + (f", {self.unit}" if self.unit else "")

    def measure(self, statistics: DoseStatistics, prescription_gy: float) -> float:
        if self.role not in statistics.anatomy.structures:
            return np.nan
        limits = [Limit.parse(f"{metric} <= 1{self.unit}") for metric in self.metric.split(" - ")]
        first, *rest = (
            statistics.measure(Criterion(self.role, one, one, False, prescription_gy), one) for one in limits
        )
        return first - sum(rest)
