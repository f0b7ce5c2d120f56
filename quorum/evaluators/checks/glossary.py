"""The `glossary` check: where the source has a term, the translation has one of its targets."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from quorum.config.checks import Check, Terms
from quorum.core.errors import QuorumError
from quorum.datasets.term_lists import read_terms, terms_in_cell
from quorum.evaluators.checks.base import CheckOutcome, Output, listed, share_sound
from quorum.evaluators.checks.terms import TermIndex, presence
from quorum.io.files import file_name
from quorum.records.outputs import Item


def with_terms(check: Check, sources: Iterable[str], source_language: str, language: str) -> Check:
    """The check with its file's terms written into it: those that occur in the sources."""
    if not check.path:
        return check
    terms = read_terms(check.path, source_language, language)
    index = TermIndex(terms, source_language)
    used = {term: terms[term] for source in sources for term in index.found_in(source)}
    return check.model_copy(
        update={"path": file_name(check.path), "terms": used if terms else None}
    )


def for_items(checks: Sequence[Check], items: Sequence[Item]) -> tuple[Check, ...]:
    """A task's checks for the items of one direction. Faulty glossaries are refused here."""
    for column in filter(None, (check.column for check in checks)):
        for item in items:
            terms_in_cell(item.metadata.get(column, ""), f"Item {item.item_id}, column {column}")
        if not any(column in item.metadata for item in items):
            has = ", ".join(dict.fromkeys(name for item in items for name in item.metadata))
            raise QuorumError(
                f"The glossary check finds no terms in a column {column!r} of the "
                f"{items[0].direction} items. Their columns are: {has or 'none'}."
            )
    sources = [item.source for item in items]
    return tuple(
        with_terms(c, sources, items[0].source_language, items[0].language) for c in checks
    )


def _terms_for(check: Check, source: str, language: str, metadata: Mapping[str, str]) -> Terms:
    """The terms for one source. Those in its own row apply whether or not they are found in it."""
    if check.column:
        return terms_in_cell(metadata.get(check.column, ""), check.column)
    terms = check.terms or {}
    return {term: terms[term] for term in _index(tuple(terms), language).found_in(source)}


_index = lru_cache(maxsize=64)(TermIndex)


def shown_terms(checks: Iterable[Check], item: Item) -> dict[str, str]:
    """What judges are shown beside the source: nothing, unless a check asks and a term applies."""
    pairs = [
        f"{term} = {' | '.join(targets)}"
        for check in checks
        if check.show_judges
        for term, targets in _terms_for(
            check, item.source, item.source_language, item.metadata
        ).items()
    ]
    return {"terms": "; ".join(dict.fromkeys(pairs))} if pairs else {}


def check_glossary(check: Check, output: Output) -> CheckOutcome:
    if check.path and check.terms is None:
        return CheckOutcome(None, f"{check.path} has no terms for this direction")
    terms = _terms_for(check, output.source, output.source_language, output.metadata)
    absent: list[str] = []
    unsure: list[str] = []
    for targets in terms.values():
        states = {presence(target, output.text) for target in targets}
        if "present" not in states:
            (unsure if "unsure" in states else absent).append(targets[0])
    if unsure and len(unsure) == len(terms):
        return CheckOutcome(
            None, f"cannot tell whether a similar word is a form of {listed(unsure)}"
        )
    return share_sound(len(terms) - len(unsure), absent, "lacks the term")
