"""The settings that every HTML template is filled under."""

from pathlib import Path

import jinja2


def html_environment(folder: Path) -> jinja2.Environment:
    """Every value is escaped, and a name that was not given is an error."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
