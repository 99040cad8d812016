"""What a set of measurements leaves open, and what stands in for it."""

from collections.abc import Sequence

from beamwright.formats.scans.curve import Curve


def what_is_missing(curves: Sequence[Curve]) -> list[str]:
    depth = [curve for curve in curves if curve.kind in ("depth dose", "TPR")]
    profiles = [curve for curve in curves if curve.kind == "profile"]
    sizes = [max(curve.field_mm) for curve in depth]
    wide = any(c.kind == "primary ratio" for c in curves) or any(max(curve.field_mm) >= 300 for curve in profiles)
    gaps = {
        "No depth dose: a usual spectrum stands in.": not depth,
        "No depth dose of a field of 5 cm or less: small fields follow from the kernels alone.": min(sizes, default=99)
        > 50,
        "No depth dose of a field of 20 cm or more: large fields follow from the kernels alone.": max(sizes, default=0)
        < 200,
        "No readings in the build-up region: usual electron contamination stands in.": all(
            c.positions_mm[0] > 10 for c in depth
        ),
        "No output factors: usual head scatter stands in.": not any(
            c.kind in ("output", "head scatter") for c in curves
        ),
        "No profile: a usual source size stands in for the penumbra.": not profiles,
        "No profile of a field of 30 cm or more: a usual shape stands in beyond the widest one measured.": not wide,
    }
    return [gap for gap, is_open in gaps.items() if is_open] + list(dict.fromkeys(c.remark for c in curves if c.remark))
