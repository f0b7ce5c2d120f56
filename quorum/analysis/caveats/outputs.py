"""Faults in the models' outputs, and remarks on the data."""

from collections import Counter
from collections.abc import Iterator

from quorum.analysis.caveats.shared import first_few, language_names
from quorum.analysis.outputs import BY_LINE, has_collapsed
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat, OutputRow
from quorum.analysis.sentences import of_task
from quorum.core.grouping import grouped
from quorum.core.languages import split_direction
from quorum.core.wording import counted, rate, reasons

# A model's faulty outputs are named where they pass this share in a language.
_NOTABLE_FAULTS = 0.05
# The share of a model's outputs that mix languages, above which it is named.
_NOTABLE_MIXING = 0.05


def _faulty_outputs(report: Report) -> Iterator[Caveat]:
    """Per task and model. Collapses come in the order of the ranking."""
    boards = (report.pooled_ratings(a.task or "", a.provider or "") for a in report.task_answers)
    place = {(row.task, row.model): at for board in boards for at, row in enumerate(board)}
    faulty = [r for r in report.outputs if max(_faults(r).values()) > _NOTABLE_FAULTS * r.n]
    faulty.sort(key=lambda row: place.get((row.task, row.model), 0))
    groups = grouped(faulty, lambda row: (row.task, row.model, has_collapsed(row)))
    for (task, model, collapses), rows in groups.items():
        n, languages = counted(sum(row.n for row in rows), "output"), [r.language for r in rows]
        found = reasons(sum(map(_faults, rows), Counter[str]()))
        where = language_names(languages) + of_task(report, task)
        yield Caveat(
            code="collapse" if collapses else "faulty_outputs",
            topic="alert" if collapses else "warning",
            text=f"{model} collapses in {where}. Of {n}: {found}."
            if collapses
            else f"Of {n} from {model} in {where}: {found}. They count as they stand.",
            task=task,
            models=[model],
            languages=languages,
        )


def _faults(row: OutputRow) -> Counter[str]:
    return Counter(
        empty=row.n_empty,
        truncated=row.n_truncated,
        untranslated=row.n_untranslated,
        in_the_wrong_language=row.n_wrong_language,
    )


def _mixed_languages(report: Report) -> Iterator[Caveat]:
    whole = {
        (r.task, r.model): r.mean for r in report.overall_faults if r.fault == "wrong_language"
    }
    found = (
        Caveat(
            code="mixed_languages",
            topic="warning",
            text=f"{rate(row.mean, row.ci_low, row.ci_high)} of the outputs of {row.model}"
            f"{of_task(report, row.task)} have a line in the wrong language.",
            task=row.task,
            models=[row.model],
        )
        for row in report.overall_faults
        if row.fault == BY_LINE
        and (row.mean or 0) - (whole[row.task, row.model] or 0) > _NOTABLE_MIXING
    )
    return first_few(found)


def _notes(report: Report) -> Iterator[Caveat]:
    for note in report.notes:
        yield Caveat(code="data_note", topic="note", text=note)
    for row in report.strata:
        if row.variety.casefold() != (target := split_direction(row.language)[1]):
            text = f"{target.title()} here is {row.variety}."
            yield Caveat(code="variety", topic="note", text=text, languages=[row.language])


RULES = (_mixed_languages, _faulty_outputs, _notes)
