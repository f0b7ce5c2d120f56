"""Rows that each give a person's choice on one criterion, turned into labels."""

from collections.abc import Iterable
from dataclasses import replace

from quorum.annotate.units import Author, Unit
from quorum.config.criteria import choice_scores, choices_in
from quorum.core.errors import suggestion
from quorum.evaluators.severity import CRITERIA, SERIOUS
from quorum.io.tables import Row, fold
from quorum.records.labels import GRADES, Label, Slot

_TRUTH = {"true": "yes", "false": "no"}


def grade_label(unit: Unit, chosen: dict[str, str], author: Author) -> Label:
    """It holds the choices alone, so it outlives a change to the rubric's values and weights."""
    return unit.label(author, kind=GRADES, scores=[choice_scores(chosen)], rubric_scale=False)


def choice_in(row: Row, unit: Unit) -> dict[str, str]:
    """The row's criterion and choice as the rubric spells them. One criterion needs no name."""
    # The gate's question may be answered in any task.
    is_severity = not unit.criteria and fold(row["criterion"]) == SERIOUS
    if not (criteria := CRITERIA if is_severity else unit.criteria):
        raise row.error(f"item {unit.item.item_id} has no criteria. Import scores or votes for it.")
    # A data frame writes the criterion 1 as 1.0 beside a gap.
    named = row["criterion"].strip().removesuffix(".0")
    name = (
        _one_of(row, "criterion", named, criteria) if named or len(criteria) > 1 else min(criteria)
    )
    return {name: _one_of(row, "choice", row["choice"].strip(), criteria[name].choices)}


def _one_of(row: Row, column: str, given: str, options: Iterable[str]) -> str:
    for same in (str.casefold, fold, lambda text: _TRUTH.get(text.lower(), text)):
        found = [option for option in options if same(option) == same(given)]
        if len(found) == 1 and same(given):
            return found[0]
    raise row.error(f"the {column} is {given[:60]!r}. {suggestion(given, options)}")


def joined(labels: Iterable[Label], stored: Iterable[Label]) -> list[Label]:
    """An output's rows as one label, which keeps the stored choices on other criteria.

    A row that answers a criterion again starts another label, as a repeated vote does.
    """
    chosen = {label.slot: choices_in(label.choices) for label in stored if label.choices}
    found: list[Label] = []
    # By slot: its latest label's place in `found`, and the criteria that the rows gave it.
    latest: dict[Slot, tuple[int, set[str]]] = {}
    for label in labels:
        if not (new := choices_in(label.choices)):
            found.append(label)
            continue
        chosen[label.slot] = chosen.get(label.slot, {}) | new
        whole = replace(label, scores_a=choice_scores(chosen[label.slot]))
        at, answered = latest.get(label.slot, (None, set()))
        if at is None or answered & new.keys():
            at, answered = len(found), set()
        found[at : at + 1], latest[label.slot] = [whole], (at, answered | new.keys())
    return found
