"""HTML pages that need nothing else. Whatever a user wrote is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape


def render(template: str, **context: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["prose"] = _prose
    return environment.get_template(template).render(**context)


def _prose(text: str) -> Markup:
    """Escaped first, so that the only markup is what backticks ask for."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))
