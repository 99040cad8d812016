"""Shift a plan towards one aim. Only what the optimiser is steered by changes; the plan is judged as before."""

from dataclasses import replace
from typing import Any

from beamwright.errors import Refusal
from beamwright.evaluation.limits import Limit
from beamwright.patient.anatomy import Structure
from beamwright.planning.protocol import TARGET, Goal
from beamwright.planning.setup import Setup

_ORGAN_ROLES = {"lung": ("ipsilateral_lung", "lungs"), "heart": ("heart",)}
_BED = "tumour_bed"


def _uncovering(limit: Limit, factor: float) -> Limit:
    """A coverage limit that lets `factor` times as much of the target go short."""
    name = "value" if limit.kind == "V" else "at"
    if limit.kind not in ("V", "D") or (limit.unit if name == "value" else limit.at_unit) != "%":
        return limit
    return replace(limit, **{name: max(100 - (100 - getattr(limit, name)) * factor, 50)})


def steered(setup: Setup) -> Setup:
    emphasis, strength, protocol = setup.request.emphasis, setup.request.strength or 1.0, setup.protocol
    if emphasis is None:
        return setup
    structures = setup.anatomy.structures
    organs = _ORGAN_ROLES.get(emphasis, (_BED,) if emphasis == "tumour-bed" else ())
    organ = next((role for role in organs if role in structures), None)
    if organs and not organ:
        raise Refusal(f"The emphasis on {emphasis} needs that structure. Draw it, or name it with --structure.")
    if organ == _BED:
        bed = Structure(structures[_BED].mask & structures[TARGET].mask, structures[_BED].source)
        if not bed.mask.any():
            raise Refusal("The tumour bed lies outside the target. Check both contours.")
        levels = {**setup.levels, _BED: setup.prescription.total_gy * (1 + 0.015 * strength)}
        return replace(setup, levels=levels, anatomy=replace(setup.anatomy, structures={**structures, _BED: bed}))
    uncovered = {"coverage": 0.5, "hot-spots": 1.8}.get(emphasis, 1.0) ** strength
    normalise = protocol.normalise and _uncovering(protocol.normalise, uncovered)

    def adjusted(goal: Goal) -> Goal:
        acceptable = goal.acceptable or goal.goal
        if goal.goal == protocol.normalise:
            aim = normalise
        elif goal.goal.at_most:
            aim = acceptable if emphasis == "coverage" else goal.goal
        else:
            aim = _uncovering(goal.goal, 2.5**strength if organ else uncovered)
        return goal.model_copy(update={"goal": aim, "acceptable": acceptable})

    low, high = protocol.target_range_pct
    spare = {role: price * (0.3**strength if emphasis == "coverage" else 1) for role, price in protocol.spare.items()}
    changes: dict[str, Any] = {
        "normalise": normalise,
        "goals": tuple(map(adjusted, protocol.goals)),
        "spare": spare | ({organ: max(spare.get(organ, 0), 0.5) * 20 * strength} if organ else {}),
        "target_range_pct": (low - strength, high - 1.5 * strength) if emphasis == "hot-spots" else (low, high),
    }
    return replace(setup, protocol=protocol.model_copy(update=changes))
