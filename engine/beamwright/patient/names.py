"""What an ROI's name says: its role, whether it is a PTV, and the dose in it."""

import re
import unicodedata
from collections.abc import Iterable

from beamwright.errors import Refusal
from beamwright.patient.case import Roi

_LEFT = "(?:l|lt|left|li|links)"
_RIGHT = "(?:r|rt|right|re|rechts)"
_BOTH = "(?:total|tot|both|whole|combined|comb|bilateral|bilat|all|sum)"
_LUNGS = f"(?:{_BOTH}?lungs?{_BOTH}?)"


def _sided(organ: str, side: str) -> str:
    return f"{organ}{side}|{side}{organ}"


# Per role, patterns over a name's lower-case letters, the best first. The first that matches any ROI is used.
ROLE_PATTERNS: dict[str, tuple[str, ...]] = {
    "body": ("body|external", "patient|outercontour|bodycontour|bodyoutline|externalcontour|outline"),
    "lung_left": (_sided("lunge?", _LEFT),),
    "lung_right": (_sided("lunge?", _RIGHT),),
    "lungs": (_LUNGS, f"{_LUNGS}(?:not|minus|sub|excl)?i?gtvs?", f"{_LUNGS}(?:not|minus|sub|excl)?[icp]tvs?"),
    "gtv": ("i?gtv(?:p|n|t|primary|nodes?|total|ln)?",),
    "cord": ("(?:spinal)?cord|myelon|myelum", "(?:spinal)?canal"),
    "esophagus": ("o?esophagus|o?eso|o?esoph",),
    "heart": ("heart|wholeheart", "pericardium"),
    "lad": ("a?lad|ladca",),
    "brachial_plexus": (f"(?:{_LEFT}|{_RIGHT})?brachialplex(?:us|s)?(?:{_LEFT}|{_RIGHT})?",),
    "airways": ("trachea|carina|(?:large|main)?bronch(?:us|i)(?:main)?|prox(?:imal)?bronch(?:ial)?tree|pbt",),
    "great_vessels": ("greatves(?:sels?)?|a?aorta|apulmonary",),
    "arms": (f"(?:{_LEFT}|{_RIGHT})?arms?(?:{_LEFT}|{_RIGHT})?",),
    "ribs": ("ribs?",),
    "breast_left": (_sided("breast", _LEFT),),
    "breast_right": (_sided("breast", _RIGHT),),
    "contralateral_breast": (_sided("breast", "contra(?:lat(?:eral)?)?"),),
    "tumour_bed": ("(?:ctv|gtv)?(?:lumpectomy|lump|seroma|cavity|tumou?rbed)",),
    "implanted_device": (".*(?:pacemaker|pacer|defib|schrittmacher).*|a?icd|cied|ppm|crt[dp]?",),
}

_AID = re.compile(r"^(?:_|z(?![a-y]{2})|z+_?(?:ptv|opt)|x_?ptv)|opt|ring|shell|avoid|prv|d2cm")
_MARGIN = re.compile(r"\+\s*\d|\d\s*[mc]m")
_LUNG_TARGET = re.compile(r"lung[ _]i?[gcp]tv")  # Unlike Lungs_GTV and Lung-PTV, which are organs
_SUBTRACTION = re.compile(r"[a-z].*(?:-|minus|not|sub|excl)[\s_]*[a-z]*ptv|ptv.*(?:-|minus)\s*(?:[gci]tv|ptv)")
_NUMBER = re.compile(r"(?<![\d.,+/x])(\d+(?:[.,]\d+)?)(?![\d.,])[\s_]*(cgy|gy|mm|cm|%|fx|fr|#|x(?=\s*\d))?")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lower()


def letters(name: str) -> str:
    return re.sub("[^a-z]", "", _plain(name))


def name_key(name: str) -> str:
    """A name without regard to case, spaces, `_` or `-`."""
    return re.sub(r"[\s_-]", "", _plain(name))


def _is_no_organ(name: str) -> bool:
    """A planner's helper structure, an organ with a margin, or a target that is named after its organ."""
    text = _plain(name)
    return bool(_AID.search(text) or _MARGIN.search(text) or _LUNG_TARGET.match(text))


def rois_for_role(role: str, rois: Iterable[Roi]) -> list[Roi]:
    candidates = [roi for roi in rois if not _is_no_organ(roi.name) or role == "implanted_device"]
    if role == "body" and (typed := [roi for roi in candidates if roi.kind == "EXTERNAL"]):
        return typed
    for pattern in ROLE_PATTERNS.get(role, (letters(role),)):
        found = [roi for roi in candidates if re.fullmatch(pattern, letters(roi.name))]
        if found:
            return found
    return []


def is_ptv(roi: Roi) -> bool:
    name = _plain(roi.name)
    if _AID.search(name) or _SUBTRACTION.search(name) or any(rois_for_role(role, [roi]) for role in ("lungs", "body")):
        return False
    return roi.kind == "PTV" or bool(re.search(r"(?<![a-z])i?ptv", name))


def find_roi(name: str, rois: Iterable[Roi]) -> Roi:
    """The ROI that a user named: exactly if possible, otherwise without regard to case and separators."""
    rois = list(rois)
    found = [roi for roi in rois if roi.name == name] or [roi for roi in rois if name_key(roi.name) == name_key(name)]
    if len(found) > 1:
        raise Refusal(f"Several ROIs match {name!r}: {listed(found)}. Give each a name of its own.")
    if not found:
        drawn = listed(roi for roi in rois if roi.contours)
        raise Refusal(f"The structure set has no ROI {name!r}. Name one of: {drawn}.")
    if not found[0].contours:
        raise Refusal(f"The ROI {found[0].name!r} is empty or only a point. Draw it, or name another.")
    return found[0]


def side_in_name(name: str) -> str | None:
    words = re.findall("[a-z]+", _plain(name))
    # RT is as often radiotherapy as right.
    sides = {"left": {"l", "lt", "left"}, "right": {"r", "right"} | ({"rt"} if "breast" in words else set())}
    found = [side for side, marks in sides.items() if marks & set(words)]
    return found[0] if len(found) == 1 else None


def listed(rois: Iterable[Roi]) -> str:
    return ", ".join(repr(roi.name) for roi in rois) or "none"


def dose_in_name_gy(name: str) -> float | None:
    """The dose in names such as PTV4140, PTV_60 and PTV 59.4Gy. Indices and margins are no dose."""
    text = _plain(name)
    if product := re.search(r"(\d+(?:[.,]\d+)?)\s*(?:gy)?\s*x\s*(\d+(?:[.,]\d+)?)", text):
        total = float(product[1].replace(",", ".")) * float(product[2].replace(",", "."))
        return total / 100 if total >= 1000 else total
    for number, unit in _NUMBER.findall(text):
        value = float(number.replace(",", "."))
        if unit == "gy" or (not unit and 15 <= value <= 99):
            return value
        if unit == "cgy" or (not unit and 1000 <= value <= 9900):
            return value / 100
        if not unit and 200 <= value < 1000:  # PTV594 for 59.4 Gy
            return value / 10
    return None
