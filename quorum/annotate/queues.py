"""One annotator's progress through their queue."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from quorum.annotate.forms import FilledForm, Form, Refused
from quorum.annotate.screens import describe
from quorum.annotate.units import Author, Unit
from quorum.records.labels import Label, Slot
from quorum.store import Store
from quorum.store.labels import revised


class QueueEntry(NamedTuple):
    unit: Unit
    form: Form
    done: bool


class AnnotatorQueue:
    """One annotator's queue. Every answer is in the store, so a restart loses nothing."""

    def __init__(
        self,
        store: Store,
        annotator: str,
        entries: Sequence[QueueEntry],
        history: Mapping[Slot, Sequence[Label]],
    ) -> None:
        self.annotator = annotator
        self._author = Author(annotator, str(store.run_id))
        self._store, self._lock = store, threading.Lock()
        self._entries = {entry.unit.handle(annotator): entry for entry in entries}
        self._open = [handle for handle, entry in self._entries.items() if not entry.done]
        self._history = {
            handle: list(history.get(self._withdrawal(handle).slot, ())) for handle in self._entries
        }
        own = [h for h, entry in self._entries.items() if entry.done and self._standing(h)]
        self._undoable = sorted(own, key=lambda handle: self._history[handle][-1].revision)
        # The browser tab that gave each answer since the service started.
        self._tabs: dict[str, str | None] = {}
        # By tab, the number of its last answer.
        self._latest: dict[str | None, int] = {}

    def state(self, showing: str = "") -> dict[str, Any]:
        """The unit that a page is `showing` stays the next, even if a restart changed the order."""
        with self._lock:
            upcoming = showing if showing in self._open else next(iter(self._open), None)
            last = self._undoable[-1] if self._undoable else None
            stored = self._standing(last) if last else None
            return {
                "annotator": self.annotator,
                "done": len(self._entries) - len(self._open),
                "total": len(self._entries),
                "undo": last,
                "answered_in": self._tabs.get(last or ""),
                "answer": stored and stored.model_dump(exclude_defaults=True),
                "next": upcoming and self._describe(upcoming),
            }

    def vote(self, handle: str, answer: FilledForm, tab: str | None = None, nth: int = 0) -> None:
        """Durable on return. Nobody can skip ahead, as a handle is told only in its turn.

        A browser names its `tab`, and may then repeat or change only its own answers.
        It numbers them in `nth`, as one that timed out may still arrive after the next.
        """
        with self._lock:
            if nth < self._latest.get(tab, 0):
                raise Refused("A later answer has replaced this one.")
            if handle not in self._entries:
                raise Refused("This is no longer in your queue.")
            if handle not in self._open and tab and not self._is_from(tab, handle, answer):
                raise Refused("It was answered in another tab, and that answer stands.")
            unit, form, _ = self._entries[handle]
            self._save(handle, form.label(unit, answer, self._author))
            self._tabs[handle], self._latest[tab] = tab, nth
            self._open = [other for other in self._open if other != handle]
            self._undoable = [*(other for other in self._undoable if other != handle), handle]

    def undo(self, handle: str) -> None:
        """Brings back what the answer replaced. Naming it makes a repeated request harmless."""
        with self._lock:
            if handle in self._undoable[-1:]:
                unit, form, _ = self._entries[handle]
                # A label that was not drawn at random was imported, and not given on this page.
                history = self._history[handle]
                replaced = [x for x in history if not (x.population and form.answer_in(unit, x))]
                self._save(handle, replaced[-1] if replaced else self._withdrawal(handle))
                self._open.insert(0, self._undoable.pop())

    def _is_from(self, tab: str, handle: str, answer: FilledForm) -> bool:
        """After a restart the tab is unknown, and only the same answer again is let through."""
        if handle in self._tabs:
            return self._tabs[handle] == tab
        return self._standing(handle) == answer

    def _answers(self, handle: str) -> list[FilledForm | None]:
        unit, form, _ = self._entries[handle]
        return [form.answer_in(unit, label) for label in self._history[handle]]

    def _standing(self, handle: str) -> FilledForm | None:
        return next(reversed(self._answers(handle)), None)

    def _withdrawal(self, handle: str) -> Label:
        unit, form, _ = self._entries[handle]
        return unit.label(self._author, kind=form.kind)

    def _save(self, handle: str, label: Label) -> None:
        history = self._history[handle]
        label = revised(label, history[-1] if history else None)
        self._store.write([label])
        history.append(label)

    def _describe(self, handle: str) -> dict[str, Any]:
        unit, form, _ = self._entries[handle]
        undone = next(filter(None, reversed(self._answers(handle))), None)
        return {
            "id": handle,
            **describe(unit),
            "form": form.name,
            "draft": undone and undone.model_dump(exclude_defaults=True),
        }
