"""What the item browser's menus offer: each value, with its label."""

from collections.abc import Iterable, Iterator

from quorum.analysis.build import Analysis
from quorum.analysis.outputs import FAULTS
from quorum.analysis.report import Report
from quorum.config.criteria import choice_name, is_shared
from quorum.config.judge import PANEL, PEOPLE
from quorum.datasets.prompts import rubric_for
from quorum.reporting.page.charts import SEVERITIES
from quorum.reporting.page.links import FAULTY, slice_name
from quorum.reporting.page.panels import language_label
from quorum.tables.results import MIXED
from quorum.tables.run import StratumTables

_FAULTS = {
    FAULTY: "Faulty",
    **{name: name.replace("_", " ").capitalize() for name in FAULTS},
    MIXED: "A line in the wrong language",
}


def choices_of(report: Report, analysis: Analysis) -> dict[str, dict[str, str]]:
    """By the name of each menu in items.html."""
    strata = analysis.run.strata
    raters = [judge for stratum in strata for judge in stratum.traits]
    disagreements = {
        "opposed": "Judges name opposite winners",
        "judges": "Judges disagree at all",
        "orders": "The two orders differ",
    }
    if any(row.panel_judges[1:] for row in report.strata) and report.panel:
        raters.insert(0, PANEL)
    if any(stratum.labels.annotators for stratum in strata):
        raters.append(PEOPLE)
        disagreements["people"] = "People and a judge disagree"
    if {row.traits.on_panel for row in report.judges} == {True, False}:
        disagreements["metric"] = "A metric and a judge disagree"
    severities = [name for name in SEVERITIES if any(r.severity == name for r in report.errors)]
    categories = sorted(row.category for row in report.errors if row.category)
    return {
        "tasks": _as_named(report.tasks),
        "languages": {r.language: language_label(report, r.language) for r in report.strata},
        "models": _as_named(model for stratum in strata for model in stratum.config.models),
        "raters": {name: report.label(name) for name in raters},
        "disagreements": disagreements,
        "slices": _as_named(sorted(map(slice_name, report.overall_slices))),
        "errors": _as_named([*severities, *categories]),
        "grades": dict(entry for stratum in strata for entry in _grades(stratum)),
        "faults": _FAULTS if any(row.mean for row in report.faults) else {},
    }


def _grades(stratum: StratumTables) -> Iterator[tuple[str, str]]:
    for rubric in dict.fromkeys(rubric_for(stratum.config.definition, i) for i in stratum.items):
        for name, criterion in ((rubric and rubric.criteria) or {}).items():
            key, label = (name, name) if is_shared(name) else ("#", "An item's own criterion")
            yield from ((choice_name(key, c), f"{label}: {c}") for c in criterion.choices)


def _as_named(names: Iterable[str]) -> dict[str, str]:
    return {name: name for name in names}
