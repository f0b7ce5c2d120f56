"""A model's requests, which may go on arriving while it runs."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from quorum.config.model import ModelConfig
from quorum.generation.requests import GenerationEvent, ModelFailure, ModelWork, by_length


class Backlog:
    """One thread adds requests, and another takes them. Each request is taken once.

    They are GenerationRequests, or a judge's JudgeRequests.
    """

    is_judge = False

    def __init__(self, model: ModelConfig) -> None:
        self.model = model
        # Nothing more will be added.
        self.is_closed = False
        # Nothing more will be taken.
        self.has_failed = False
        # Whether the run has outputs of this model already, and the keys on which its server
        # failed in an earlier start.
        self.has_stored_outputs = False
        self.failed_before: set[str] = set()
        # What holds its engine up at present, in words: a node, or its weights.
        self.waiting_for: str | None = None
        # The traceback of the error that its engine raised, if any.
        self.trace: str | None = None
        # Called once requests have been added.
        self.on_change: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._due: dict[str, Any] = {}
        self._foreseen: dict[Hashable, Sequence[Any]] = {}
        self._taken: set[str] = set()

    @staticmethod
    def of(work: ModelWork) -> "Backlog":
        """A closed backlog, for work that is all known beforehand."""
        backlog = Backlog(work.model)
        backlog.add(work.requests)
        backlog.close()
        return backlog

    @property
    def has_due(self) -> bool:
        return bool(self._due)

    @property
    def n_asked(self) -> int:
        with self._lock:
            return len(self._taken) + len(self._due)

    @property
    def has_ended(self) -> bool:
        return self.has_failed or (self.is_closed and not self._due)

    def add(self, due: Iterable[Any], foreseen: dict[Any, Sequence[Any]] | None = None) -> None:
        """`due` are needed now, and `foreseen` may be later. Each of its keys replaces the last."""
        with self._lock:
            self._due |= {r.key: r for r in due if r.key not in self._taken}
            self._foreseen |= foreseen or {}
        self.on_change()

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            self._foreseen.clear()

    def take(self, ahead: bool = False) -> list[Any]:
        """What is due. With `ahead`, also what is foreseen."""
        with self._lock:
            wanted = chain(self._due.values(), *(self._foreseen.values() if ahead else ()))
            taken = {r.key: r for r in wanted if r.key not in self._taken}
            self._taken |= taken.keys()
            self._due = {}
        return list(taken.values())

    def take_turn(self) -> list[Any]:
        """What an engine is given once it is loaded, in the order that suits it."""
        requests = self.take(ahead=True)
        return requests if self.is_judge else by_length(requests)

    def deliver(self, results: Sequence[Any]) -> Iterable[GenerationEvent]:
        """Takes the results of its requests, and returns those that the run is to store."""
        # The engine may have been loaded for another model with the same weights.
        return [replace(generation, model=self.model.name) for generation in results]

    def fail(self, cause: str) -> Iterable[GenerationEvent]:
        """Ends it, and returns what the run is to hear of that."""
        self.has_failed, name = True, self.model.name
        return [ModelFailure(name, self.model.fingerprint, f"{name} could not generate. {cause}")]
