"""The report's HTML. Joining chapters needs no array or plotting library."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from waterorder.core.atomic import replacing
from waterorder.core.provenance import versions


def render(template: str, path: str | Path, **values: Any) -> None:
    loader = PackageLoader("waterorder.pipeline")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    with replacing(path) as temporary:
        temporary.write_text(environment.get_template(template).render(values), encoding="utf-8")


def write_report(chapters: Iterable[str | Path], path: str | Path) -> None:
    """Join the files that `page.Chapter.write` made into one page."""
    texts = [Path(chapter).read_text(encoding="utf-8") for chapter in chapters]
    render("report.html", path, chapters=texts, versions=versions())
