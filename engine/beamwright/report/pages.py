"""HTML pages from templates. Every value is escaped, so an ROI's or a patient's name stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from beamwright import __version__


@cache
def _templates() -> Environment:
    loader = PackageLoader("beamwright.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.html.j2").render(version=__version__, **values)
