"""Which ROIs are the target, and at what dose. Nothing here guesses."""

from collections.abc import Sequence

from beamwright.errors import Refusal
from beamwright.patient.case import Case, Roi
from beamwright.patient.names import dose_in_name_gy, find_roi, is_ptv, listed
from beamwright.planning.prescription import Prescription, same_dose
from beamwright.planning.protocol import Protocol
from beamwright.planning.request import Request

Targets = Sequence[tuple[Roi, float | None]]


def find_targets(case: Case, request: Request, failing_that: Sequence[Roi] = ()) -> Targets:
    """The request's targets, or else the sole PTV. Empty if there is no candidate at all."""
    if request.target:
        targets = [(find_roi(choice.roi, case.rois), choice.dose_gy) for choice in request.target]
        if len({roi for roi, _ in targets}) < len(targets):
            raise Refusal("A target is named twice. Give each ROI one dose.")
        return targets
    candidates = [roi for roi in case.drawn if is_ptv(roi)] or failing_that
    if len(candidates) > 1:
        raise Refusal(f"Several ROIs could be the target: {listed(candidates)}. Choose with --target.")
    return [(roi, None) for roi in candidates]


def no_target(case: Case) -> Refusal:
    return Refusal(f"No ROI is a PTV. Name the target with --target; the drawn ROIs are {listed(case.drawn)}.")


def resolve_prescription(
    targets: Targets, request: Request, protocol: Protocol, adopted_gy: float | None = None
) -> Prescription:
    """The one prescription rule. `adopted_gy` is the dose of a plan whose beams are taken over."""
    prescription = request.prescription or protocol.prescription
    protocol.check(prescription)
    total = prescription.total_gy
    implied = {f"The name {roi.name!r}": dose_in_name_gy(roi.name) for roi, dose in targets if dose is None}
    if len({dose for dose in implied.values() if dose}) > 1:
        raise Refusal("The targets' names give different doses. State each one's dose with --target ROI:GY.")
    if request.prescription is None:
        for source, dose in (implied | {"The plan that the tangents come from": adopted_gy}).items():
            if dose is not None and not same_dose(dose, total):
                raise Refusal(
                    f"{source} says {dose:g} Gy, but {protocol.name} prescribes {total:g} Gy. "
                    "State what is meant with --prescription GY/FRACTIONS."
                )
    highest = max((dose or total for _, dose in targets), default=total)
    if not same_dose(highest, total):
        raise Refusal(
            f"The highest target dose is {highest:g} Gy, but the prescription is {prescription}. "
            "Make them agree with --prescription GY/FRACTIONS."
        )
    return prescription
