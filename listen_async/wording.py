"""Amounts and text as people read them."""

import re

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    """Without the characters that drive a terminal or reverse the text around them."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def without_latex(html: str) -> str:
    """Notebooks read what stands between two dollar signs of one text node as LaTeX."""
    return re.sub(r"\$(?![^<>]*>)", "<span>$</span>", html)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${max(amount, 0.0001):.4f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
