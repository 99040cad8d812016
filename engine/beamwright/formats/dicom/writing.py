"""Building and saving DICOM objects."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset, config, uid
from pydicom.charset import default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from beamwright import __version__
from beamwright.formats.dicom.references import MANUFACTURER
from beamwright.patient.case import Identity

_PRESENT_IF_EMPTY = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
)  # fmt: skip


def new_uid() -> str:
    return str(uid.generate_uid(prefix=None))


def put(dataset: Dataset, **values: Any) -> Dataset:
    """Set elements by keyword.

    Decimal strings are formatted here: pydicom would write up to 19 characters where 16 are allowed, and needs most
    of a second for a plan's leaf positions. Other values go unchecked, because the input's headers must be copied
    as they are for the TPS to match them.
    """
    for keyword, value in values.items():
        tag = Tag(keyword)
        vr = dictionary_VR(tag).split()[-1]
        if vr == "DS" and value is not None:
            text = "\\".join([f"{number:.9g}" for number in (np.ravel(value) + 0.0).tolist()]).encode()
            text += b" " * (len(text) % 2)
            dataset[tag] = RawDataElement(tag, vr, len(text), text, 0, True, True)
        else:
            dataset[tag] = DataElement(tag, vr, value, validation_mode=config.IGNORE)
    return dataset


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    dataset.set_original_encoding(True, True, default_encoding)  # So that raw values are written as they are.
    return put(dataset, **values)


def reference(sop_class: str, instance: str) -> list[Dataset]:
    return [item(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=instance)]


def new_object(identity: Identity, sop_class: str, modality: str, instance_uid: str, **values: Any) -> Dataset:
    """An object in a new series of the patient's study."""
    now = datetime.now()
    return item(
        **{
            **dict.fromkeys(_PRESENT_IF_EMPTY, ""),
            **identity.headers,
            "SOPClassUID": sop_class,
            "SOPInstanceUID": instance_uid,
            "InstanceCreationDate": f"{now:%Y%m%d}",
            "InstanceCreationTime": f"{now:%H%M%S}",
            "InstanceNumber": 1,
            "Modality": modality,
            "SeriesInstanceUID": new_uid(),
            "SeriesNumber": 1,
            "Manufacturer": MANUFACTURER,
            "ManufacturerModelName": MANUFACTURER,
            "SoftwareVersions": __version__,
            **values,
        }
    )


def image_values(pixels: np.ndarray) -> dict[str, Any]:
    """The Image Pixel module for grey integers."""
    bits = 8 * pixels.itemsize
    return {
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelData": pixels.tobytes(),
    }


def save(dataset: Dataset, path: Path) -> None:
    """In implicit VR, which every TPS reads and which has no 64 kB limit on a value."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)
