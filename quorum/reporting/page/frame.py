"""A document as one offline page. Every text is escaped, and only the page's own code may run."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files

from markupsafe import Markup

from quorum.reporting.document import Section, shown
from quorum.reporting.templating import templates_in


def render(
    template: str,
    document: Section,
    styles: Iterable[str],
    scripts: Iterable[str] = (),
    **values: object,
) -> str:
    """The paths are within the package. `values` are what the template and its charts read."""
    style, script = _joined(["reporting/page/static/report.css", *styles]), _joined(scripts)
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    page = {"policy": policy, "style": Markup(style), "script": Markup(script), "tiers": {}}
    found = templates_in("page/templates").get_template(template)
    return found.render(page | values, document=next(shown([document], drawn=True)))


def _joined(paths: Iterable[str]) -> str:
    return "\n".join(files("quorum").joinpath(path).read_text("utf-8") for path in paths)


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
