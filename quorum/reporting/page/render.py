"""report.html: the run's document, with its charts and the item browser."""

from quorum.analysis import sentences
from quorum.analysis.build import Analysis
from quorum.analysis.calibration.tiers import Tier
from quorum.analysis.report import Report
from quorum.core import wording
from quorum.reporting.document import Section
from quorum.reporting.page import charts
from quorum.reporting.page.choices import choices_of
from quorum.reporting.page.embedded import embed
from quorum.reporting.page.frame import render
from quorum.reporting.page.links import items_link
from quorum.reporting.result_tables import tier
from quorum.reporting.standings import SIGNS

# Each tier's short name, and its meaning.
TIERS = {
    Tier.JUDGE_ONLY: ("one judge", "One judge saw it."),
    Tier.MULTI_JUDGE_CONVERGED: ("judges agree", "All judges that saw it agree."),
    Tier.MULTI_JUDGE_DIVERGED_UNRESOLVED: ("judges differ", "The judges that saw it do not agree."),
    Tier.HUMAN_SPOT_CHECKED: ("spot-checked", "A person labelled it, or some of its items."),
    Tier.HUMAN_CALIBRATED: (
        "calibrated",
        "Its judge passed calibration against people, for this language, task and rubric.",
    ),
}
_SCRIPTS = (
    "display/static/diff.js",
    "display/static/texts.js",
    "reporting/page/static/address.js",
    "reporting/page/static/panels.js",
    "reporting/page/static/print.js",
    "reporting/page/static/search.js",
    "reporting/page/static/chunks.js",
    "reporting/page/static/filters.js",
    "reporting/page/static/cards.js",
    "reporting/page/static/items.js",
)
_STYLES = ("reporting/page/static/answer.css", "display/static/texts.css")


def render_page(document: Section, report: Report, analysis: Analysis) -> str:
    return render(
        "report.html",
        document,
        _STYLES,
        _SCRIPTS,
        tiers=TIERS,
        tier_names={tier: short for tier, (short, _) in TIERS.items()},
        choices=choices_of(report, analysis),
        items=embed(analysis),
        # What the charts need to read their rows.
        report=report,
        sentences=sentences,
        formats=wording,
        charts=charts,
        signs=SIGNS,
        tier_of=tier,
        items_link=items_link,
    )
