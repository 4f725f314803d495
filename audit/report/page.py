"""The report as one HTML page, with no script and nothing to fetch."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from ...core.text import printable
from .document import Report
from .drawing import Drawing, thinned


def as_html(report: Report) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return printable(template.render(report=report, Drawing=Drawing, thinned=thinned, kind=_kind)) + "\n"


def _kind(block: object) -> str:
    return type(block).__name__
