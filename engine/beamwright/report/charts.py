"""Figures for study and commissioning reports."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from beamwright.report.pages import render


def panels(count: int, across: int, height: float = 3.2, **style: Any) -> tuple[Figure, list[Any]]:
    rows = -(-count // across)
    figure = Figure((10.5, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, across, n + 1, **style) for n in range(count)]


def picture(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def mean_dvh_chart(levels_pct: np.ndarray, dvhs: Mapping[str, Mapping[str, np.ndarray]]) -> str:
    """`dvhs` is by arm, then by role."""
    figure, (axes,) = panels(1, 1, 4.2)
    roles = list(dict.fromkeys(role for curves in dvhs.values() for role in curves))
    for (arm, curves), style in zip(dvhs.items(), ("--", "-", ":", "-."), strict=False):
        for role, curve in curves.items():
            axes.plot(levels_pct, curve, style, color=f"C{roles.index(role)}", label=f"{role}, {arm}")
    axes.set(xlabel="Dose, % of the prescription", ylabel="Volume, %", xlim=(0, levels_pct[-1]), ylim=(0, 101))
    figure.legend(loc="outside right upper", fontsize=8)
    return picture(figure)


def section(title: str, text: str = "", table: Sequence[Sequence[object]] = (), image: str = "") -> dict[str, Any]:
    """A table's first row is its headings."""
    return {"title": title, "text": text, "table": table, "image": image}


def write_study(path: Path, title: str, lead: str, sections: Sequence[dict[str, Any]]) -> None:
    path.write_text(render("study", title=title, lead=lead, sections=sections), encoding="utf-8")
