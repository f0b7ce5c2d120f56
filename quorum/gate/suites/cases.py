"""The gate's input files: a suite of cases, and a model's outputs for them."""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from quorum.config.base import Settings, validated
from quorum.config.checks import Check, DirectionName
from quorum.config.task import Rubric
from quorum.core.errors import QuorumError
from quorum.core.languages import split_direction
from quorum.core.reasoning import split_reasoning
from quorum.datasets.slots import texts_of, unfilled_slots
from quorum.io.files import read_document
from quorum.io.tables import Row, missing_column, read_table
from quorum.records.outputs import Item


class CaseConfig(Settings):
    """A case as the suite's file gives it."""

    id: str
    input: str = ""
    reference: str | None = None
    language: DirectionName | None = None
    # For whoever reads the suite. No judge sees it.
    description: str = ""
    checks: tuple[Check, ...] = ()

    @field_validator("id")
    @classmethod
    def _not_blank(cls, given: str) -> str:
        if not given.strip():
            raise ValueError("Give the case an id.")
        return given.strip()


class Suite(Settings):
    name: str = ""
    description: str = ""
    # Each dimension's name, and what its scores mean.
    dimensions: dict[str, str] = Field(default={}, alias="rubric")
    # These two hold for every case.
    language: DirectionName | None = None
    checks: tuple[Check, ...] = ()
    cases: tuple[CaseConfig, ...] = ()

    @property
    def rubric(self) -> Rubric:
        if not self.dimensions:
            raise QuorumError(
                'The suite has no rubric for a judge. Add "rubric": {"clarity": "What it means"}.'
            )
        return validated(Rubric, {"dimensions": self.dimensions}, "The suite's rubric")

    def checks_of(self, case: CaseConfig) -> tuple[Check, ...]:
        return self.checks + case.checks

    @cached_property
    def items(self) -> list[Item]:
        """The cases as a run's items, in order."""
        directions = (split_direction(case.language or self.language or "") for case in self.cases)
        return [
            Item(
                dataset="suite",
                language=language,
                source_language=source,
                item_id=case.id,
                source=case.input,
                reference=case.reference,
                variety=language.title() or "whichever the source calls for",
            )
            for case, (source, language) in zip(self.cases, directions, strict=True)
        ]


def read_suite(path: Path) -> Suite:
    document = read_document(path)
    if not isinstance(document, Mapping):
        raise QuorumError(f'{path} is not a suite. Write {{"rubric": {{...}}, "cases": [...]}}.')
    given = {key: value for key, value in document.items() if value not in (None, "")}
    if isinstance(cases := given.get("cases"), list):
        given["cases"] = [_case(case, number, path) for number, case in enumerate(cases, 1)]
    suite = validated(Suite, {"name": path.name} | given, str(path))
    if not suite.cases:
        raise QuorumError(f"{path} has no cases, so the gate would test nothing. Add one.")
    _refuse_unusable_cases(suite, path)
    return _with_terms(suite, path.parent)


def _with_terms(suite: Suite, folder: Path) -> Suite:
    """Each case gets the suite's checks as its own, with the terms of their files that it needs."""
    if not any(check.path for case in suite.cases for check in suite.checks_of(case)):
        return suite
    from quorum.evaluators.checks.glossary import with_terms

    sources = [case.input for case in suite.cases]

    # A check cannot be hashed, so the cache takes its JSON.
    @cache
    def read(check: str, direction: str) -> Check:
        located = Check.model_validate_json(check).beside(folder)
        return with_terms(located, sources, *split_direction(direction))

    def completed(case: CaseConfig) -> CaseConfig:
        direction = case.language or suite.language or ""
        checks = tuple(read(check.model_dump_json(), direction) for check in suite.checks_of(case))
        return case.model_copy(update={"checks": checks})

    return suite.model_copy(update={"checks": (), "cases": tuple(map(completed, suite.cases))})


def _case(given: Any, number: int, path: Path) -> CaseConfig:
    name = repr(given["id"]) if isinstance(given, Mapping) and "id" in given else number
    return validated(CaseConfig, given, f"{path}, case {name}")


def _refuse_unusable_cases(suite: Suite, path: Path) -> None:
    seen: set[str] = set()
    for slot in unfilled_slots(suite.dimensions.values(), ()):
        if not any(slot in case.input for case in suite.cases):
            raise QuorumError(f"{path}: nothing fills in {slot} in the rubric. Say it in words.")
    for case in suite.cases:
        if case.id in seen:
            raise QuorumError(f"{path}: two cases have the id {case.id!r}. Rename one.")
        seen.add(case.id)
        for check in suite.checks_of(case):
            if lacking := _lacking(check, suite, case):
                raise QuorumError(f"{path}, case {case.id!r}: its {check.type} check {lacking}.")


def _lacking(check: Check, suite: Suite, case: CaseConfig) -> str | None:
    if check.type == "wrong_language" and not (check.language or case.language or suite.language):
        return 'needs a "language", on the check, the case or the suite'
    if (
        check.type in ("untranslated", "numbers", "placeholders", "glossary")
        and not case.input.strip()
    ):
        return 'needs the source text as "input"'
    if check.type == "answer" and not (case.reference or "").strip():
        return 'needs the right answer as "reference"'
    if check.path and not (case.language or suite.language):
        return 'needs a "language", on the case or the suite'
    for slot in unfilled_slots(texts_of(check), ()):
        if slot not in case.input + (case.reference or ""):
            return f"has {slot}, which nothing fills in. Write the text itself"
    if check.column:
        return 'has a "column", but a case has none. Give it "terms" or a "path"'
    if check.turn is not None:
        return 'has a "turn", but a case has one output. Remove it'
    return None


def rows_by_case(path: Path, *columns: str) -> dict[str, Row]:
    """A table with a row for each case. A row may lack one of the columns, but not every row."""
    table = read_table(path, ["case_id"], columns, aliases={"case_id": ["id"]})
    if absent := [name for name in columns if name not in table.columns]:
        raise missing_column(str(path), absent[0], table.columns)
    rows: dict[str, Row] = {}
    for row in table.rows:
        case_id = row.filled("case_id")
        if first := rows.get(case_id):
            raise row.error(f"case {case_id!r} is repeated (first at {first.line}). Keep one.")
        rows[case_id] = row
    return rows


def read_outputs(path: Path) -> dict[str, str]:
    """Each case's answer, without its reasoning block."""
    rows = rows_by_case(path, "output")
    return {
        case_id: split_reasoning(row["output"])[0]
        for case_id, row in rows.items()
        if "output" in row.cells
    }
