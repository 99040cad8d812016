"""Prescriptions and targets, as people type them."""

import re
from typing import Annotated, Any

from pydantic import Field, model_serializer, model_validator

from beamwright.settings import Settings

_DOSE = r"(\d+(?:\.\d+|,\d{1,2})?)\s*(gy|cgy)?"
TotalDose = Annotated[float, Field(gt=0, le=200)]


def _gray(number: str, unit: str | None) -> float:
    return float(number.replace(",", ".")) / (100 if unit and unit.lower() == "cgy" else 1)


def same_dose(first_gy: float, second_gy: float) -> bool:
    """Names round their dose: PTV40 stands for 40.05 Gy, and PTV42.5 for 42.56."""
    return abs(first_gy - second_gy) <= 0.1


class Prescription(Settings):
    total_gy: TotalDose
    fractions: Annotated[int, Field(ge=1, le=100)]

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        match = re.fullmatch(rf"{_DOSE}\s*(?:/|in)\s*(\d+)\s*(?:fx?|fr|fractions?|#)?", given.strip(), re.IGNORECASE)
        if not match:
            raise ValueError(f"cannot read {given!r}; write total Gy and fractions, like 60/30")
        return {"total_gy": _gray(match[1], match[2]), "fractions": match[3]}

    @property
    def fraction_gy(self) -> float:
        return self.total_gy / self.fractions

    @model_serializer
    def __str__(self) -> str:
        return f"{self.total_gy:g}/{self.fractions}"


class TargetChoice(Settings):
    roi: Annotated[str, Field(min_length=1)]
    dose_gy: TotalDose | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        match = re.fullmatch(rf"(.+):\s*{_DOSE}", given.strip(), re.IGNORECASE)
        return {"roi": match[1].strip(), "dose_gy": _gray(match[2], match[3])} if match else {"roi": given.strip()}
