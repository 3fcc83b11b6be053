"""The report's HTML. Checking and joining chapters needs no array or plotting library.

A chapter's file starts with two comments: the checksum of all the rest, and what the opening screen needs, as JSON.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from waterorder.core.atomic import replacing
from waterorder.core.provenance import versions


def write_chapter(path: str | Path, parts: Sequence[Mapping[str, Any]], **summary: Any) -> None:
    """`summary` holds the `title`, `answer` and `warnings`, and the `files` that were written with it."""
    summary["name"] = Path(path).stem
    summary["headings"] = [part["text"] for part in parts if part["kind"] == "heading"]
    summary["figures"] = [part for part in parts if part.get("key")]
    text = _render("chapter.html", summary=summary, parts=parts).encode()
    with replacing(path) as temporary:
        temporary.write_bytes(_seal(text) + b"\n" + text)


def read_chapter(path: str | Path) -> dict[str, Any]:
    """Its summary, and its `html`."""
    _, summary, html = Path(path).read_text(encoding="utf-8").split("\n", 2)
    return {**json.loads(summary.removeprefix("<!--").removesuffix("-->")), "html": html}


def is_whole(path: Path) -> bool:
    """Whether a chapter in the results' `chapters` is as it was written, and its tables and figures are all there."""
    seal, _, text = path.read_bytes().partition(b"\n")
    return seal == _seal(text) and all((path.parents[1] / name).exists() for name in read_chapter(path)["files"])


def write_report(
    chapters: Iterable[str | Path], path: str | Path, warnings: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Join chapters into one page, which opens with their answers and warnings.

    `warnings` are those of jobs, each with the results of the jobs that printed it.
    """
    read = [read_chapter(chapter) for chapter in chapters]
    sources = {text: () for chapter in read for text in chapter["warnings"]} | dict(warnings or {})
    page = _render("report.html", chapters=read, warnings=list(sources.items()), versions=versions())
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def write_answers(chapters: Iterable[str | Path], path: str | Path) -> None:
    """A line of plain text for each chapter that has an answer."""
    lines = [f"{chapter['answer']}\n" for chapter in map(read_chapter, chapters) if chapter["answer"]]
    with replacing(path) as temporary:
        temporary.write_text("".join(lines), encoding="utf-8")


def _seal(text: bytes) -> bytes:
    return f"<!--{hashlib.sha256(text).hexdigest()}-->".encode()


def _render(template: str, **values: Any) -> str:
    loader = PackageLoader("waterorder.pipeline")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(values)
