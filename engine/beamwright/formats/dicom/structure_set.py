"""An RTSTRUCT's ROIs, and what it says about the images that they were drawn on."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from beamwright.errors import Refusal
from beamwright.formats.dicom.files import numbers, path_of, reading
from beamwright.patient.case import Roi

MAX_ROIS = 2000
_FARTHEST_MM = 10_000
_MOST_TILT_MM = 1.0


@dataclass(frozen=True)
class ImageReferences:
    """Each of these is optional in DICOM."""

    frames_of_reference: frozenset[str]
    series: frozenset[str]
    slices: frozenset[str]  # The series-level list


def image_references(dataset: Dataset) -> ImageReferences:
    with reading(f"The structure set {path_of(dataset).name}"):
        frames = dataset.get("ReferencedFrameOfReferenceSequence") or []
        studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence") or []]
        series = [one for study in studies for one in study.get("RTReferencedSeriesSequence") or []]
        images = [image for one in series for image in one.get("ContourImageSequence") or []]
        of_rois = {roi.get("ReferencedFrameOfReferenceUID") for roi in dataset.get("StructureSetROISequence") or []}
        stated = of_rois - {None, ""} or {item.get("FrameOfReferenceUID") for item in (dataset, *frames)}
        return ImageReferences(
            frozenset(map(str, stated - {None, ""})),
            frozenset(str(one.SeriesInstanceUID) for one in series if one.get("SeriesInstanceUID")),
            frozenset(str(image.ReferencedSOPInstanceUID) for image in images if image.get("ReferencedSOPInstanceUID")),
        )


def _contours(item: Dataset, name: str) -> tuple[np.ndarray, ...]:
    contours = []
    for contour in item.get("ContourSequence") or []:
        if not str(contour.ContourGeometricType).startswith("CLOSED"):
            continue
        points = numbers(contour, "ContourData").reshape(-1, 3)
        if np.abs(points).max() > _FARTHEST_MM:
            raise ValueError(f"a contour of {name!r} lies metres from the patient")
        if np.ptp(points[:, 2]) > _MOST_TILT_MM:
            raise Refusal(f"The ROI {name!r} is not drawn on axial slices. Convert it to axial contours in the TPS.")
        if len(points) >= 3:
            contours.append(points)
    return tuple(contours)


def _density(observation: Dataset) -> float | None:
    for item in observation.get("ROIPhysicalPropertiesSequence") or []:
        if item.get("ROIPhysicalProperty") in ("REL_ELEC_DENSITY", "REL_MASS_DENSITY"):
            density = float(item.ROIPhysicalPropertyValue)
            if not 0 <= density <= 25:
                raise ValueError(f"it overrides a density to {density:g}")
            return density
    return None


def read_rois(dataset: Dataset) -> tuple[Roi, ...]:
    with reading(f"The structure set {path_of(dataset).name}"):
        # pydicom reads a cut-off file without complaint. The observations come last, so they show that it is whole.
        if not dataset.get("RTROIObservationsSequence"):
            raise ValueError("it is cut off before its ROI observations")
        if len(dataset.StructureSetROISequence) > MAX_ROIS:
            raise Refusal(f"The structure set has over {MAX_ROIS:,} ROIs. Export only those that are needed.")
        drawings = {int(item.ReferencedROINumber): item for item in dataset.ROIContourSequence}
        observed = {int(item.ReferencedROINumber): item for item in dataset.RTROIObservationsSequence}
        rois = []
        for item in dataset.StructureSetROISequence:
            number = int(item.ROINumber)
            name, observation = str(item.get("ROIName") or f"ROI {number}"), observed.get(number, Dataset())
            contours = _contours(drawings.get(number, Dataset()), name)
            kind = str(observation.get("RTROIInterpretedType") or "").upper()
            rois.append(Roi(name, kind, contours, _density(observation)))
        return tuple(rois)
