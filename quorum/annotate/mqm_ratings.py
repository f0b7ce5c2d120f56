"""MQM ratings, a row for each error, as a score and marked spans for each output and rater."""

import re
from collections.abc import Sequence

from quorum.config.judge import MqmWeights
from quorum.core.grouping import grouped
from quorum.evaluators.mqm import mqm_score
from quorum.evaluators.spans import locate
from quorum.io.tables import NO_VALUE, Row, Table, fold
from quorum.records.judgments import ErrorSpan, LocatedSpan

# Where an error is: between <v> and </v> in `target`, as WMT has it; quoted; or by its offsets.
SPAN_COLUMNS = ("target", "span", "start", "end")
_RATING = ("task", "source_language", "language", "item_id", "system", "annotator")
_MARKED = re.compile(r"(.*?)<v>(.*?)(?:</v>(.*))?", re.DOTALL)
_OFFSET = re.compile(r"(\d{1,9})(?:\.0+)?")


def by_rating(table: Table) -> list[list[Row]]:
    """The rows of each rater's rating of each output."""
    ratings = grouped(table.rows, lambda row: tuple(row[column].strip() for column in _RATING))
    return list(ratings.values())


def has_spans(table: Table) -> bool:
    """Whether the table says where the errors are."""
    marks = ("<v>" in row["target"] for row in table.rows)
    return "span" in table.columns or "start" in table.columns or any(marks)


def score(rows: Sequence[Row]) -> float:
    """The negated penalty: 0 is flawless."""
    return mqm_score(filter(None, map(_error, rows)), MqmWeights())


def marked_spans(rows: Sequence[Row], output: str) -> list[LocatedSpan]:
    """A row's own offsets hold where they fit the output. Otherwise its span is searched for."""
    errors = [(row, error) for row in rows if (error := _error(row))]
    spans = locate([error for _, error in errors], output)
    for (row, _), span in zip(errors, spans, strict=True):
        if place := _place(row, span["span"], output):
            span["start"], span["end"] = place
            span["span"] = output[slice(*place)]
    return spans


def _error(row: Row) -> ErrorSpan | None:
    # "HOTW-test" marks a test of the rater's attention.
    if (severity := fold(row["severity"])) in ("noerror", "neutral", "hotwtest"):
        return None
    if severity not in ("minor", "major", "critical"):
        raise row.error(f"severity is {row['severity'][:40]!r}. Write Major, Minor or No-error.")
    marked = _MARKED.fullmatch(row["target"])
    category = row["category"].strip().lower().rstrip("!") or None
    return ErrorSpan(
        span=marked[2] if marked else row["span"], category=category, severity=severity
    )


def _place(row: Row, quoted: str, output: str) -> tuple[int, int] | None:
    if marked := _MARKED.fullmatch(row["target"]):
        start = len(marked[1])
        fits = quoted and output.startswith(marked[1] + quoted)
        return (start, start + len(quoted)) if fits else None
    given = row["start"].strip(), row["end"].strip()
    if all(cell.casefold() in NO_VALUE for cell in given):
        return None
    offsets = [int(found[1]) for cell in given if (found := _OFFSET.fullmatch(cell))]
    if len(offsets) == 2 and offsets[0] <= offsets[1] <= len(output):
        start, end = offsets
        return (start, end) if start < end and quoted in ("", output[start:end]) else None
    if quoted:
        return None
    raise row.error(
        f"start and end are {given[0][:20]!r} and {given[1][:20]!r}, in an output of "
        f"{len(output):,} characters. Count from 0, or leave them empty for an omission."
    )
