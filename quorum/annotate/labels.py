"""Labels in the store: the latest revision of each, and how a new one replaces it."""

from dataclasses import replace

from quorum.records.base import now
from quorum.records.labels import Label
from quorum.store import Store


def read_labels(store: Store) -> list[Label]:
    """Every label that stands, whichever run it was made for."""
    return [label for label in latest_labels(store).values() if not label.withdrawn]


def latest_labels(store: Store) -> dict[object, Label]:
    """The latest revision by slot, withdrawals included."""
    by_revision = sorted(store.read(Label), key=lambda label: label.revision)
    return {label.slot: label for label in by_revision}


def revised(label: Label, earlier: Label | None) -> Label:
    """Revisions follow the clock, so that writers need not know of each other."""
    revision = max(now(), earlier.revision + 1 if earlier else 0)
    return replace(label, key="", revision=revision)
