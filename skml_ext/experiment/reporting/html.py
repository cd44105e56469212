"""One self-contained page of sections, in which users' names stay text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skml_ext._core.text import printable
from skml_ext.experiment.reporting.formats import TextTable


@dataclass(frozen=True)
class Picture:
    svg: Markup
    caption: str


@dataclass
class Section:
    title: str
    lead: str = ""
    cautions: list[str] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    folded: dict[str, list[TextTable]] = field(default_factory=dict)


def render_page(title: str, verdict: str, sections: Sequence[Section]) -> str:
    """A page in the style of a comparison's, about anything."""
    content = {"title": title, "verdict": verdict, "sections": sections}
    return fill(
        "experiment/reporting/page.html.jinja", record=None, failures=[], remarks=[], **content
    )


def fill(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("skml_ext", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    return environment.get_template(template).render(content)
