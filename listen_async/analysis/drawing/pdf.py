"""Shapes as PDF, with text that can be searched and its font embedded, as publishers ask."""

import io
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont
from reportlab.pdfgen.canvas import Canvas

from listen_async.analysis.drawing.layout import Page, Path, Text

# Vera comes with ReportLab and covers Western European text. The rest are the system's, if there.
_FONTS = ("Vera.ttf", "DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")
_SHIFTS = {"start": 0, "middle": 0.5, "end": 1}


def document(pages: Iterable[Page]) -> bytes:
    file = io.BytesIO()
    # Compressed streams would also be encoded as ASCII, which takes longer than the drawing.
    options: dict[str, Any] = {"pageCompression": False, "initialFontName": _font("")}
    pdf = Canvas(file, invariant=True, **options)
    text_operators = cache(partial(_text, pdf))  # panels repeat the same ticks and titles
    for page in pages:
        pdf.setPageSize((page.width, page.height))
        for x, y, shapes in page.groups:
            pdf.saveState()
            pdf.transform(1, 0, 0, -1, x, page.height - y)  # PDF measures from the bottom
            pdf.setLineJoin(1)
            for shape in shapes:
                if isinstance(shape, Path):
                    _path(pdf, shape)
                else:
                    pdf.addLiteral(text_operators(shape))
            pdf.restoreState()
        pdf.showPage()
    pdf.save()
    return file.getvalue()


def _path(pdf: Canvas, path: Path) -> None:
    """Writes PDF's operators itself, since ReportLab would format every number again."""
    pdf.saveState()
    if path.opacity < 1:
        (pdf.setStrokeAlpha if path.width else pdf.setFillAlpha)(path.opacity)
    outline = f"{path.points[0]} m {' l '.join(path.points[1:])} l"
    if path.width:
        dashes = " ".join(f"{dash * path.width:.1f}" for dash in path.dashes)
        pdf.addLiteral(f"{_rgb(path.colour)} RG {path.width} w [{dashes}] 0 d {outline} S")
    else:
        pdf.addLiteral(f"{_rgb(path.colour)} rg {outline} f")
    pdf.restoreState()


def _text(pdf: Canvas, text: Text) -> str:
    font = _font(text.text)
    shift = _SHIFTS[text.anchor] * pdfmetrics.stringWidth(text.text, font, text.size)
    line = pdf.beginText()
    if text.upright:
        line.setTextTransform(0, -1, -1, 0, text.x, text.y + shift)
    else:
        line.setTextTransform(1, 0, 0, -1, text.x - shift, text.y)
    line.setFont(font, text.size)
    line.textLine(text.text)
    return f"{_rgb(text.colour)} rg {line.getCode()}"


@cache
def _rgb(colour: str) -> str:
    return " ".join(f"{part:.3f}" for part in HexColor(colour).rgb())


def _font(text: str) -> str:
    """The name of the first font that has all of the text's characters."""
    for name in _FONTS:
        if _characters(name).issuperset(text):
            return name
    # PDF viewers supply these fonts for Korean, Japanese and Chinese themselves.
    if any("가" <= character <= "힣" for character in text):
        return _viewer_font("HYGothic-Medium")
    kana = any("ぁ" <= character <= "ヿ" for character in text)
    return _viewer_font("HeiseiKakuGo-W5" if kana else "STSong-Light")


@cache
def _characters(name: str) -> frozenset[str]:
    """Loads a font, and returns the characters that it has: none, if it is not installed."""
    try:
        font = TTFont(name, name)
    except TTFError:
        return frozenset()
    pdfmetrics.registerFont(font)
    return frozenset(map(chr, font.face.charToGlyph))


@cache
def _viewer_font(name: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(name))
    return name
