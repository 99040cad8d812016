"""Fluence to leaves, by the technique asked for."""

from beamwright.delivery.beam import Beam, Field
from beamwright.delivery.carriage import split_field
from beamwright.delivery.sliding_window import sequence_sliding_window
from beamwright.machine.linac import Machine

FEWEST_MU = 2.0  # Linacs are not linear below this.


def sequence(field: Field, machine: Machine) -> list[Beam]:
    """The beams that deliver a field: none if it is all but empty, several if it is wider than the leaves' span."""
    model = machine.beam_model(field.energy)
    parts = [part for part in split_field(field, machine.mlc) if part.mu.max() >= FEWEST_MU]
    return [sequence_sliding_window(part, model) for part in parts]
