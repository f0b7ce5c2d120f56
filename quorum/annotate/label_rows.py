"""The rows of a table of votes, scores, grades or MQM errors, turned into labels."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from quorum.analysis.votes import VOTE_ALIASES, lacking_column, parse_winner
from quorum.annotate import mqm_ratings
from quorum.annotate.grades import choice_in, grade_label
from quorum.annotate.locating import Locator
from quorum.annotate.units import Author
from quorum.config.task import SCALE
from quorum.core.errors import QuorumError
from quorum.datasets.columns import ALIASES
from quorum.io.tables import Row, Table, fold, missing_column, read_table
from quorum.records.labels import Label
from quorum.tables.run import RunTables

UNNAMED = "unnamed"
# An item and a system have the names that they have in data sets.
_ALIASES = {
    **VOTE_ALIASES,
    **{name: ALIASES[name] for name in ("language", "source_language", "system")},
    "item_id": (*ALIASES["item_id"], "item"),
    "score": ("rating", "mqm_avg_score", "mqm_score", "human_score"),
    "annotator": ("rater", "annotator_id"),
    **dict.fromkeys(("criterion", "choice"), ()),
    **dict.fromkeys(("task", "pair_id", "category", "severity", *mqm_ratings.SPAN_COLUMNS), ()),
}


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
    """What the rows of one file have come to."""

    run_id: str
    options: ImportOptions
    labels: list[Label] = field(default_factory=list)
    # How many rows gave no label, by reason.
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def author(self, row: Row) -> Author:
        name = row["annotator"].strip() or self.options.annotator or UNNAMED
        return Author(name, self.run_id, self.options.random_sample)


def read_label_table(path: Path, view: RunTables) -> Table:
    optional = (*_ALIASES, *_dimensions(view))
    return read_table(path, optional=tuple(dict.fromkeys(optional)), aliases=_ALIASES)


def labels_from_table(table: Table, view: RunTables, options: ImportOptions) -> Imported:
    is_votes = bool(VOTE_ALIASES.keys() & set(table.columns))
    for name in ("item_id", lacking_column(table) if is_votes else "system"):
        if name and name not in table.columns:
            raise missing_column(
                table.path,
                name,
                table.columns,
                "Votes need item_id, system_a, system_b and winner; "
                "scores need item_id, system and score, and grades a criterion and a choice.",
            )
    locator = Locator(view, options.language, options.task)
    imported = Imported(view.plan.run_id, options)
    if is_votes:
        _read_votes(table, locator, imported)
    elif "choice" in table.columns and "score" not in table.columns:
        _read_grades(table, locator, imported)
    elif "severity" in table.columns and "score" not in table.columns:
        _read_mqm(table, locator, imported)
    else:
        _read_scores(table, _score_columns(table, view), locator, imported)
    if not imported.labels:
        problem = locator.first_miss or "every row is without a vote or score. Fill them in."
        raise QuorumError(f"No row of {table.path} fits the run {imported.run_id}: {problem}")
    imported.skipped += locator.missed
    if not options.random_sample:
        imported.notes.append(
            "These labels calibrate judges. If their items were drawn at random, add "
            "--random-sample to correct win rates and means as well."
        )
    return imported


def _dimensions(view: RunTables) -> list[str]:
    rubrics = (stratum.config.definition.rubric for stratum in view.strata)
    return list(dict.fromkeys(name for rubric in rubrics if rubric for name in rubric.dimensions))


def _score_columns(table: Table, view: RunTables) -> dict[str, str]:
    """The column of each dimension. `score` is the overall one."""
    columns = {name: name for name in _dimensions(view) if name in table.columns}
    if "score" in table.columns:
        columns.setdefault("overall", "score")
    if not columns:
        fix = "Add it, or a column for each dimension of the rubric, or `criterion` and `choice`."
        raise missing_column(table.path, "score", table.columns, fix)
    return columns


def _read_votes(table: Table, locator: Locator, imported: Imported) -> None:
    uncompared = 0
    for row in table.rows:
        systems = row.filled("system_a"), row.filled("system_b")
        if systems[0] == systems[1]:
            raise row.error(f"both systems are {systems[0]!r}. A vote needs two.")
        if (winner := parse_winner(row, systems, side_first=True)) is None:
            imported.skipped["no vote"] += 1
            continue
        for unit in locator.units(row, systems):
            uncompared += {unit.systems, unit.systems[::-1]}.isdisjoint(unit.stratum.pairs)
            imported.labels.append(unit.label(imported.author(row), winner=winner))
    if uncompared:
        imported.notes.append(
            f"{uncompared:,} of the votes are on pairs of models that this run does not compare. "
            "They will count in a run that does."
        )


def _read_grades(table: Table, locator: Locator, imported: Imported) -> None:
    for row in table.rows:
        if not row["choice"].strip():
            imported.skipped["no choice"] += 1
            continue
        for unit in locator.units(row, [row.filled("system")]):
            imported.labels.append(grade_label(unit, choice_in(row, unit), imported.author(row)))


def _read_mqm(table: Table, locator: Locator, imported: Imported) -> None:
    ratings, has_spans = mqm_ratings.by_rating(table), mqm_ratings.has_spans(table)
    for rows in ratings:
        author, scores = imported.author(rows[0]), [{"overall": mqm_ratings.score(rows)}]
        for unit in locator.units(rows[0], [rows[0].filled("system")]):
            spans = mqm_ratings.marked_spans(rows, unit.texts[0]) if has_spans else None
            label = unit.label(author, scores=scores, rubric_scale=False, errors=spans)
            imported.labels.append(label)
    imported.notes.append(
        f"The rows are MQM errors. They add up to {len(ratings):,} ratings of outputs."
    )
    errors = (error for label in imported.labels for error in label.errors or ())
    if lost := sum(bool(error["span"]) and error["start"] is None for error in errors):
        imported.notes.append(
            f"{lost:,} of the marked spans are not in the run's outputs. "
            "Check that these are the texts that were rated."
        )


def _read_scores(
    table: Table, columns: dict[str, str], locator: Locator, imported: Imported
) -> None:
    sign = -1 if imported.options.lower_is_better else 1
    given = [
        {name: sign * value for name, value in zip(columns, row, strict=True) if value is not None}
        for row in zip(*map(table.numbers, columns.values()), strict=True)
    ]
    values = [value for scores in given for value in scores.values()]
    is_mqm = "mqm" in fold(table.headings.get("score", ""))
    on_scale = not is_mqm and all(value in SCALE for value in values)
    if is_mqm and max(values, default=0) > 0:
        imported.notes.append(
            "Higher MQM scores were taken as better. If these are penalties, import the file "
            "again with --lower-is-better."
        )
    imported.notes.append(
        "The scores are whole numbers from 1 to 5, so they are taken as the rubric's."
        if on_scale
        else "The scores are not on the rubric's scale, so only their order counts."
    )
    for row, scores in zip(table.rows, given, strict=True):
        # Without the overall score, the mean of the others would pass for it.
        if not scores or ("overall" in columns and "overall" not in scores):
            imported.skipped["no score"] += 1
            continue
        for unit in locator.units(row, [row.filled("system")]):
            label = unit.label(imported.author(row), scores=[scores], rubric_scale=on_scale)
            imported.labels.append(label)
