"""HTML pages that need nothing else. Whatever a user wrote is escaped."""

import re
from datetime import date

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape


def render(package: str, template: str, **context: object) -> str:
    """A template of `package`, which may extend page.html and import from parts.html."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("tagdrift.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["prose"] = _prose
    environment.filters["day"] = day
    return environment.get_template(template).render(**context)


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b %Y}"


def _prose(text: str) -> Markup:
    """Escaped first, so that the only markup is what backticks ask for."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))
