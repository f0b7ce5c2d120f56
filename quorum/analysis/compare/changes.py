"""Two runs' figures side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import Field

from quorum.analysis.build import analyse, build_report
from quorum.analysis.compare.figures import Kind, Subject, figures, number_items
from quorum.analysis.compare.settings import SettingChange, Successors, setting_changes, successors
from quorum.analysis.errors import error_columns
from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, RowLists
from quorum.config.base import Frozen
from quorum.core.grouping import grouped
from quorum.stats.means import Figure, change
from quorum.stats.multiplicity import discoveries
from quorum.tables.declarations import METRIC
from quorum.tables.run import RunTables


class FigureChange(Frozen):
    """Names are those of the later run."""

    kind: Kind
    task: str
    language: str
    model: str
    provider: str | None
    is_metric: bool
    # The judge as reports name it, and the decimal places of a score.
    label: str | None
    digits: int
    # What people are shown in place of `about`, and whether its figures are in percent.
    name: str = Field(exclude=True)
    is_rate: bool = Field(exclude=True)
    about: str
    before: float
    after: float
    difference: float
    ci_low: float
    ci_high: float
    n_shared_items: int
    # Corrected for the number of figures of its kind, pooled or by language.
    beyond_noise: bool


class Changes(RowLists):
    before: str
    after: str
    # The model, judge or task that is compared in the place of one of the earlier run's.
    successors: dict[str, str]
    incomplete: list[str]
    settings: list[SettingChange]
    figures: list[FigureChange]


def compare_runs(before: RunTables, after: RunTables) -> Changes:
    analyses = analyse(before), analyse(after)
    old, new = map(build_report, analyses)
    plans = before.plan, after.plan
    renamed = successors(*plans)
    strata = [analysis.run.strata for analysis in analyses]
    numbers = number_items(strata, renamed["task"])
    # A kind of error that only one run has is a count of 0 in the other.
    errors = list(error_columns([*strata[0], *strata[1]]))
    earlier, later = (
        dict(figures(*run, errors)) for run in zip((old, new), analyses, numbers, strict=True)
    )
    return Changes(
        before=old.run_id,
        after=new.run_id,
        successors={was: now for names in renamed.values() for was, now in names.items()},
        incomplete=[report.run_id for report in (old, new) if not report.complete],
        settings=setting_changes(*plans, renamed),
        figures=_figure_changes(dict(_under_new_names(earlier, renamed)), later, new),
    )


def _under_new_names(
    earlier: Mapping[Subject, Figure], renamed: Successors
) -> Iterator[tuple[Subject, Figure]]:
    """A win rate also comes from its other side, in case the later run turned the pair round."""
    models = renamed["models"]
    for subject, found in earlier.items():
        subject = subject._replace(
            task=renamed["task"].get(subject.task, subject.task),
            model=models.get(subject.model, subject.model),
            provider=renamed["judges"].get(subject.provider, subject.provider),
        )
        if subject.kind == "win_rate":
            subject = subject._replace(about=models.get(subject.about, subject.about))
            turned = [replace(one, values=1 - one.values) for one in found.languages]
            other = subject._replace(model=subject.about, about=subject.model)
            yield other, replace(found, languages=turned)
        yield subject, found


def _figure_changes(
    earlier: Mapping[Subject, Figure], later: Mapping[Subject, Figure], report: Report
) -> Iterator[FigureChange]:
    digits = {(row.task, row.provider): row.digits for row in report.scores}
    scores = (*report.scores, *report.people_scores)
    rates = {(row.task, row.provider, row.dimension) for row in scores if row.is_rate}
    names = {("score", row.provider, row.dimension): row.label for row in scores}
    names |= {("check", "", row.check): row.label for row in report.checks}
    found = {
        subject: moved
        for subject in later
        if subject in earlier and (moved := change(earlier[subject], later[subject]))
        # Most faults and errors occur in neither run.
        if moved.before or moved.after or subject.kind not in ("fault", "error")
    }
    for family in grouped(found, lambda subject: (subject.kind, subject.language == ALL)).values():
        kept = discoveries([found[subject].p_value for subject in family])
        for subject, stands in zip(family, kept, strict=True):
            before, after, (low, high), _, n_shared = found[subject]
            yield FigureChange(
                **subject._asdict() | {"provider": subject.provider or None},
                is_metric=report.traits(subject.provider).tag == METRIC.tag,
                label=report.label(subject.provider) or None,
                digits=digits.get((subject.task, subject.provider), 2),
                name=names.get((subject.kind, subject.provider, subject.about), subject.about),
                is_rate=subject.kind != "score"
                or (subject.task, subject.provider, subject.about) in rates,
                before=before,
                after=after,
                difference=after - before,
                ci_low=low,
                ci_high=high,
                n_shared_items=n_shared,
                beyond_noise=stands,
            )
