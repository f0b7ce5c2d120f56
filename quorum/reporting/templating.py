"""Jinja as every page and chart uses it: each value is escaped, and an unknown name is an error."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from quorum.reporting.escaping import plain


@cache
def templates_in(folder: str) -> Environment:
    """Kept, as compiling the templates takes longer than filling them for a small run."""
    environment = Environment(
        loader=PackageLoader("quorum.reporting", folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # XML cannot hold control characters.
    environment.filters["plain"] = plain
    return environment
