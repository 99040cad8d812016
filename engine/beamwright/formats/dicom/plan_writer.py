"""A plan as an RTPLAN."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from beamwright.beams.frame import SAD_MM
from beamwright.delivery.beam import Beam
from beamwright.formats.dicom.files import PLAN, STRUCTURE_SET
from beamwright.formats.dicom.references import check_point_name
from beamwright.formats.dicom.writing import item, new_object, new_uid, reference, save
from beamwright.machine.beam_model import nominal_mv
from beamwright.machine.linac import Machine, ToleranceTable
from beamwright.planning.plan import BeamCheck, Plan

DEVICES = ("X", "Y", "ASYMX", "ASYMY", "MLCX", "MLCY")
_TARGET, _CHECK_POINT = 1, 2  # Dose reference numbers


def _first_point(beam: Beam, check: BeamCheck, machine: Machine) -> dict[str, Any]:
    frame = beam.frame
    return {
        "NominalBeamEnergy": nominal_mv(beam.energy),
        "DoseRateSet": machine.beam_model(beam.energy).dose_rate_mu_min,
        "GantryAngle": frame.gantry_deg,
        "GantryRotationDirection": "NONE",
        "BeamLimitingDeviceAngle": frame.collimator_deg,
        "BeamLimitingDeviceRotationDirection": "NONE",
        "PatientSupportAngle": frame.couch_deg,
        "PatientSupportRotationDirection": "NONE",
        "TableTopEccentricAngle": 0,
        "TableTopEccentricRotationDirection": "NONE",
        "TableTopVerticalPosition": None,
        "TableTopLongitudinalPosition": None,
        "TableTopLateralPosition": None,
        "IsocenterPosition": frame.isocentre_mm,
        **({"SourceToSurfaceDistance": round(check.ssd_mm, 1)} if check.ssd_mm else {}),
    }


def _beam(number: int, beam: Beam, check: BeamCheck, machine: Machine, to_target: float) -> Dataset:
    """`to_target` turns the beams' doses at the check point into shares that add up to the prescription."""
    jaws = {"ASYMX": beam.jaws_mm[0, :2], "ASYMY": beam.jaws_mm[0, 2:]}
    if not machine.mlc.x_jaws:
        del jaws["ASYMX"]
    points = []
    for index, (weight, leaves) in enumerate(zip(beam.weights.tolist(), beam.leaves_mm, strict=True)):
        positions = (jaws if index == 0 else {}) | {"MLCX": leaves}
        coefficients = {_TARGET: round(weight * to_target, 8), _CHECK_POINT: weight}
        points.append(
            item(
                ControlPointIndex=index,
                CumulativeMetersetWeight=weight,
                BeamLimitingDevicePositionSequence=[
                    item(RTBeamLimitingDeviceType=name, LeafJawPositions=at) for name, at in positions.items()
                ],
                ReferencedDoseReferenceSequence=[
                    item(ReferencedDoseReferenceNumber=which, CumulativeDoseReferenceCoefficient=share)
                    for which, share in coefficients.items()
                ],
                **(_first_point(beam, check, machine) if index == 0 else {}),
            )
        )
    devices = [item(RTBeamLimitingDeviceType=name, NumberOfLeafJawPairs=1) for name in jaws]
    pairs = beam.leaves_mm.shape[2]
    mlc = item(RTBeamLimitingDeviceType="MLCX", NumberOfLeafJawPairs=pairs, LeafPositionBoundaries=beam.boundaries_mm)
    unflattened = beam.energy.endswith("FFF")
    mode = item(FluenceMode="NON_STANDARD", FluenceModeID="FFF") if unflattened else item(FluenceMode="STANDARD")
    optional = {
        "Manufacturer": machine.manufacturer,
        "ManufacturerModelName": machine.model,
        "ReferencedToleranceTableNumber": machine.tolerance_table.number if machine.tolerance_table else "",
    }
    return item(
        BeamNumber=number,
        BeamName=beam.name,
        BeamType="DYNAMIC" if beam.is_dynamic else "STATIC",
        RadiationType="PHOTON",
        TreatmentDeliveryType="TREATMENT",
        TreatmentMachineName=machine.name,
        PrimaryDosimeterUnit="MU",
        SourceAxisDistance=SAD_MM,
        PrimaryFluenceModeSequence=[mode],
        BeamLimitingDeviceSequence=[*devices, mlc],
        ReferencedPatientSetupNumber=1,
        NumberOfWedges=0,
        NumberOfCompensators=0,
        NumberOfBoli=0,
        NumberOfBlocks=0,
        FinalCumulativeMetersetWeight=1,
        NumberOfControlPoints=len(points),
        ControlPointSequence=points,
        **{keyword: value for keyword, value in optional.items() if value != ""},
    )


def _tolerance_table(table: ToleranceTable) -> Dataset:
    devices = [
        item(RTBeamLimitingDeviceType=name, BeamLimitingDevicePositionTolerance=mm)
        for name, mm in table.tolerances
        if name in DEVICES
    ]
    values: dict[str, Any] = {name: value for name, value in table.tolerances if name not in DEVICES}
    values |= {"BeamLimitingDeviceToleranceSequence": devices} if devices else {}
    return item(ToleranceTableNumber=table.number, ToleranceTableLabel=table.label, **values)


def write_rtplan(plan: Plan, path: Path) -> None:
    setup, now = plan.setup, datetime.now()
    machine, prescription = setup.machine, setup.prescription
    to_target = prescription.fraction_gy / float(np.sum(plan.reference_gy))
    numbered = list(enumerate(zip(plan.beams, plan.checks, strict=True), 1))
    references = [
        item(
            DoseReferenceNumber=_TARGET,
            DoseReferenceUID=new_uid(),
            DoseReferenceStructureType="SITE",
            DoseReferenceDescription="BW target",
            DoseReferenceType="TARGET",
            TargetPrescriptionDose=prescription.total_gy,
        ),
        item(
            DoseReferenceNumber=_CHECK_POINT,
            DoseReferenceUID=new_uid(),
            DoseReferenceStructureType="COORDINATES",
            DoseReferenceDescription=check_point_name(plan.uid),
            DoseReferencePointCoordinates=plan.reference_mm,
            DoseReferenceType="TARGET",
        ),
    ]
    group = item(
        FractionGroupNumber=1,
        NumberOfFractionsPlanned=prescription.fractions,
        NumberOfBeams=len(plan.beams),
        NumberOfBrachyApplicationSetups=0,
        ReferencedBeamSequence=[
            item(ReferencedBeamNumber=number, BeamMeterset=beam.mu, BeamDose=round(check.dose_gy, 6))
            for number, (beam, check) in numbered
        ],
    )
    dataset = new_object(
        setup.identity,
        PLAN,
        "RTPLAN",
        plan.uid,
        OperatorsName="",
        RTPlanLabel=plan.label,
        RTPlanName=plan.name,
        RTPlanDescription="Automatic plan. Recalculate and review it before approval. Not a cleared medical device.",
        RTPlanDate=f"{now:%Y%m%d}",
        RTPlanTime=f"{now:%H%M%S}",
        RTPlanGeometry="PATIENT",
        ApprovalStatus="UNAPPROVED",
        ReferencedStructureSetSequence=reference(STRUCTURE_SET, setup.identity.structure_set_uid),
        DoseReferenceSequence=references,
        FractionGroupSequence=[group],
        PatientSetupSequence=[item(PatientSetupNumber=1, PatientPosition=setup.anatomy.position)],
        BeamSequence=[_beam(number, beam, check, machine, to_target) for number, (beam, check) in numbered],
        **({"ToleranceTableSequence": [_tolerance_table(machine.tolerance_table)]} if machine.tolerance_table else {}),
    )
    save(dataset, path)
