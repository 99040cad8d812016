"""A treatment machine, as its file describes it."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from beamwright.errors import Refusal
from beamwright.machine.beam_model import BeamModel, Table, nominal_mv
from beamwright.machine.mlc import Mlc
from beamwright.machine.technique import Technique
from beamwright.settings import Settings, dicom_text, find_file

ShortText = Annotated[str, StringConstraints(max_length=16), AfterValidator(dicom_text)]
LongText = Annotated[str, StringConstraints(max_length=64), AfterValidator(dicom_text)]

GENERIC_DENSITY_TABLE = ((-1000.0, 0.0), (-100.0, 0.93), (0.0, 1.0), (100.0, 1.07), (1000.0, 1.52), (3000.0, 2.6))


class ToleranceTable(Settings):
    number: int
    label: ShortText = ""
    tolerances: tuple[tuple[str, float], ...] = ()  # By DICOM keyword, or by the name of a jaw or MLC


class Machine(Settings):
    format: Annotated[int, Field(ge=1, le=1)] = 1
    name: Annotated[ShortText, Field(min_length=1)]
    commissioned: bool
    manufacturer: LongText = ""
    model: LongText = ""
    mlc: Mlc
    tolerance_table: ToleranceTable | None = None
    delivery: Technique = "sliding-window"
    clearance_mm: Annotated[float, Field(ge=300, le=700)] = 415  # From the isocentre to the head
    couch_width_mm: Annotated[float, Field(ge=300, le=800)] = 530
    density_table: Table = GENERIC_DENSITY_TABLE
    energies: Annotated[tuple[BeamModel, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_plausible(self) -> Self:
        if len({model.energy for model in self.energies}) < len(self.energies):
            raise ValueError("an energy is listed twice")
        hounsfield, density = zip(*self.density_table, strict=True)
        if not (hounsfield[0] <= -900 and hounsfield[-1] >= 500 and density[0] < 0.1 and max(density) < 25):
            raise ValueError(
                "density_table must run from air to bone, in Hounsfield units and density relative to water"
            )
        if not all(0.8 < value < 1.2 for hu, value in self.density_table if abs(hu) < 50):
            raise ValueError("density_table must give about 1 for water")
        return self

    @property
    def lowest_energy(self) -> str:
        """Flattened, if the machine has both kinds."""
        return min((model.energy for model in self.energies), key=lambda energy: (nominal_mv(energy), energy))

    def beam_model(self, energy: str) -> BeamModel:
        for model in self.energies:
            if model.energy == energy:
                return model
        offered = ", ".join(model.energy for model in self.energies)
        raise Refusal(f"The machine {self.name} has no energy {energy}, only {offered}. Give --machine a file with it.")


def load_machine(name_or_path: str = "generic") -> Machine:
    return Machine.load(find_file("machine", name_or_path))
