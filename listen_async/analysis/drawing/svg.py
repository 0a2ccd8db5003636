"""Shapes as SVG, for a file of its own or for a place inside an HTML page."""

from collections.abc import Iterable
from html import escape

from listen_async.analysis.drawing.layout import Page, Path, Shape, Text

_DEFAULTS = 'font-family="DejaVu Sans,Verdana,sans-serif" stroke-linejoin="round"'


def document(page: Page) -> bytes:
    groups = "\n".join(
        f'<g transform="translate({x} {y})">{_elements(shapes)}</g>' for x, y, shapes in page.groups
    )
    size = f'width="{page.width}pt" height="{page.height}pt"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {page.width} {page.height}" '
        f'{_DEFAULTS}>\n<rect width="100%" height="100%" fill="#fff"/>\n{groups}\n</svg>\n'
    ).encode()


def inline(shapes: Iterable[Shape], box: str) -> str:
    """An element that shows `box` (left, top, width and height) at whatever size CSS gives it."""
    return f'<svg viewBox="{box}" {_DEFAULTS}>{_elements(shapes)}</svg>'


def _elements(shapes: Iterable[Shape]) -> str:
    return "".join(_path(shape) if isinstance(shape, Path) else _text(shape) for shape in shapes)


def _path(path: Path) -> str:
    paint = f'fill="{path.colour}"'
    if path.width:
        paint = f'fill="none" stroke="{path.colour}" stroke-width="{path.width}"'
    if path.dashes:
        paint += f' stroke-dasharray="{" ".join(f"{d * path.width:.1f}" for d in path.dashes)}"'
    if path.opacity < 1:
        paint += f' opacity="{path.opacity}"'
    return f'<path d="M{" ".join(path.points)}" {paint}/>'


def _text(text: Text) -> str:
    place = f'x="{text.x:.1f}" y="{text.y:.1f}"'
    if text.upright:
        place = f'transform="translate({text.x} {text.y}) rotate(-90)"'
    look = f'font-size="{text.size}" fill="{text.colour}" text-anchor="{text.anchor}"'
    return f"<text {place} {look}>{escape(text.text, quote=False)}</text>"
