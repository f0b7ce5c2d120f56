"""Tables of votes or scores, turned into labels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from quorum.annotate.units import Unit, select_strata, unit_at
from quorum.errors import QuorumError, suggestion
from quorum.languages import find_language
from quorum.records.labels import Label
from quorum.sampling.view import RunView, StratumView
from quorum.tasks.tables import Row, Table, missing_column, read_table

UNNAMED = "unnamed"
_VOTE_COLUMNS = ("item_id", "system_a", "system_b", "winner")
_OTHER_COLUMNS = ("system", "score", "language", "task", "annotator", "pair_id")
_ALIASES = {
    "item_id": ("id", "item"),
    "system": ("model",),
    "system_a": ("model_a",),
    "system_b": ("model_b",),
    "winner": ("vote", "preference"),
    "score": ("rating",),
    "annotator": ("rater", "annotator_id"),
    "language": ("lang",),
}
_WINNERS = {
    **dict.fromkeys(("a", "system_a", "model_a", "left"), "a"),
    **dict.fromkeys(("b", "system_b", "model_b", "right"), "b"),
    **dict.fromkeys(("tie", "draw", "equal", "tie (bothbad)"), "tie"),
}
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class ImportOptions:
    # For rows without their own.
    annotator: str | None = None
    language: str | None = None
    task: str | None = None
    random_sample: bool = False
    lower_is_better: bool = False


@dataclass
class Imported:
    labels: list[Label] = field(default_factory=list)
    # How many rows gave no label, by reason.
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def read_label_table(path: Path, view: RunView) -> Table:
    optional = (*_VOTE_COLUMNS, *_OTHER_COLUMNS, *_dimensions(view))
    return read_table(path, optional=tuple(dict.fromkeys(optional)), aliases=_ALIASES)


def parse_winner(row: Row, systems: Sequence[str] = ()) -> str | None:
    """None for a row without a vote. The winning system's name serves as well as its side."""
    given = row["winner"].strip().casefold()
    names = {system.casefold(): side for system, side in zip(systems, "ab", strict=False)}
    if given in _NO_VALUE:
        return None
    if winner := _WINNERS.get(given) or names.get(given):
        return winner
    raise row.error(f"winner is {row['winner'][:40]!r}. Write a, b or tie.")


def annotator_of(row: Row, options: ImportOptions) -> str:
    return row["annotator"].strip() or options.annotator or UNNAMED


def labels_from_table(table: Table, view: RunView, options: ImportOptions) -> Imported:
    is_votes = bool({"winner", "system_a", "system_b"} & set(table.columns))
    for name in _VOTE_COLUMNS if is_votes else ("item_id", "system"):
        if name not in table.columns:
            raise missing_column(
                table.path,
                name,
                table.columns,
                "Votes need item_id, system_a, system_b and winner; "
                "scores need item_id, system and score.",
            )
    reader = _TableReader(view, options)
    if is_votes:
        reader.read_votes(table)
    else:
        reader.read_scores(table, _score_columns(table, view))
    if not reader.imported.labels:
        problem = reader.first_miss or "every row is without a vote or score. Fill them in."
        raise QuorumError(f"No row of {table.path} fits the run {view.plan.run_id}: {problem}")
    return reader.imported


def _dimensions(view: RunView) -> list[str]:
    rubrics = (stratum.config.definition.rubric for stratum in view.strata)
    return list(dict.fromkeys(name for rubric in rubrics if rubric for name in rubric.dimensions))


def _score_columns(table: Table, view: RunView) -> dict[str, str]:
    """The column of each dimension. `score` is the overall one."""
    columns = {name: name for name in _dimensions(view) if name in table.columns}
    if "score" in table.columns:
        columns.setdefault("overall", "score")
    if not columns:
        fix = "Add it, or a column for each dimension of the rubric."
        raise missing_column(table.path, "score", table.columns, fix)
    return columns


def _number(row: Row, column: str, decimal_commas: bool) -> float:
    text = row[column].strip().replace("−", "-")
    if not decimal_commas and _MAYBE_THOUSANDS.fullmatch(text):
        raise row.error(f"{column} is {text!r}, which may be thousands or decimals. Use a point.")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise row.error(f"{column} is {text[:40]!r}. Write a number, or leave it empty.")
    return value


class _TableReader:
    def __init__(self, view: RunView, options: ImportOptions) -> None:
        self.imported = Imported()
        self.first_miss = ""
        self._run_id, self._options = view.plan.run_id, options
        languages = [options.language] if options.language else []
        self._strata = select_strata(view, languages, options.task)
        self._languages = {stratum.config.language for stratum in self._strata}
        self._positions = {
            id(stratum): {item.item_id: at for at, item in enumerate(stratum.items)}
            for stratum in self._strata
        }
        self._strata_for = cache(self._find_strata)

    def read_votes(self, table: Table) -> None:
        uncompared = 0
        for row in table.rows:
            systems = row.filled("system_a"), row.filled("system_b")
            if systems[0] == systems[1]:
                raise row.error(f"both systems are {systems[0]!r}. A vote needs two.")
            if (winner := parse_winner(row, systems)) is None:
                self.imported.skipped["no vote"] += 1
                continue
            for unit in self._units(row, systems):
                uncompared += {unit.systems, unit.systems[::-1]}.isdisjoint(unit.stratum.pairs)
                self.imported.labels.append(
                    unit.label(
                        *self._author(row), random=self._options.random_sample, winner=winner
                    )
                )
        if uncompared:
            self.imported.notes.append(
                f"{uncompared:,} of the votes are on pairs of models that this run does not "
                "compare. They will count in a run that does."
            )

    def read_scores(self, table: Table, columns: dict[str, str]) -> None:
        cells = (row[column].strip() for row in table.rows for column in columns.values())
        commas = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
        sign = -1 if self._options.lower_is_better else 1
        given = [
            {
                name: sign * _number(row, column, commas)
                for name, column in columns.items()
                if row[column].strip().casefold() not in _NO_VALUE
            }
            for row in table.rows
        ]
        on_scale = all(value in (1, 2, 3, 4, 5) for scores in given for value in scores.values())
        self.imported.notes.append(
            "The scores are whole numbers from 1 to 5, so they are taken as the rubric's."
            if on_scale
            else "The scores are not on the rubric's scale, so only their order counts."
        )
        for row, scores in zip(table.rows, given, strict=True):
            # Without the overall score, the mean of the others would pass for it.
            if not scores or ("overall" in columns and "overall" not in scores):
                self.imported.skipped["no score"] += 1
                continue
            self.imported.labels += [
                unit.label(
                    *self._author(row),
                    random=self._options.random_sample,
                    scores=[scores],
                    rubric_scale=on_scale,
                )
                for unit in self._units(row, [row.filled("system")])
            ]

    def _author(self, row: Row) -> tuple[str, str]:
        return self._run_id, annotator_of(row, self._options)

    def _find_strata(self, language: str, task: str) -> list[StratumView]:
        if language and language not in self._languages:
            try:
                language = find_language(language).name
            except QuorumError:
                return []
        return [
            stratum
            for stratum in self._strata
            if language in ("", stratum.config.language)
            and task.casefold() in ("", *map(str.casefold, _task_names(stratum)))
        ]

    def _units(self, row: Row, systems: Sequence[str]) -> list[Unit]:
        """What the row is about: one unit, or one per job of a sweep that shows these texts."""
        item_id, language = row.filled("item_id"), row["language"].strip()
        if not language and len(self._languages) > 1:
            raise row.error("it names no language, and the run has several. Give --language.")
        strata = self._strata_for(language, row["task"].strip())
        if not strata:
            if self._strata_for(language, ""):
                tasks = (stratum.config.task for stratum in self._strata)
                return self._miss(row, "task", row["task"], suggestion(row["task"], tasks))
            return self._miss(row, "language", language, suggestion(language, self._languages))
        models = {name for stratum in strata for name in stratum.config.models}
        by_folded = {name.casefold(): name for name in models}
        names = [
            name if name in models else by_folded.get(name.casefold(), name) for name in systems
        ]
        if absent := [name for name in names if name not in models]:
            return self._miss(row, "system", absent[0], suggestion(absent[0], models))
        located = ((stratum, self._positions[id(stratum)].get(item_id)) for stratum in strata)
        units = [
            u for stratum, at in located if at is not None and (u := unit_at(stratum, at, names))
        ]
        tasks_differ = len({stratum.config.definition.name for stratum in strata}) > 1
        if tasks_differ or len({(unit.item.source, unit.texts) for unit in units}) > 1:
            raise row.error("it fits more than one task of the run. Add a task column, or --task.")
        if not units:
            ids = [item.item_id for stratum in strata for item in stratum.items[:3]][:3]
            return self._miss(row, "item", item_id, f"Its items have ids like {', '.join(ids)}.")
        return units

    def _miss(self, row: Row, kind: str, value: str, hint: str) -> list[Unit]:
        self.imported.skipped[f"{kind} not in the run"] += 1
        problem = f"the run has no {kind} {value[:60]!r} ({row.where}). {hint}"
        self.first_miss = self.first_miss or problem
        return []


def _task_names(stratum: StratumView) -> tuple[str, str]:
    return stratum.config.task, stratum.config.definition.name
