"""Between the driver and generation: what the driver asks for is generated, and then offered."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from quorum.core.wording import reasons
from quorum.generation.backlog import Backlog
from quorum.generation.requests import GenerationEvent, GenerationRequest, ModelFailure
from quorum.pipeline.outputs import ModelOutputs, OutputIndex
from quorum.records.outputs import Generation, NoOutput
from quorum.records.uses import OutputUse
from quorum.sequential.supply import Demand, Offer, OutputsId
from quorum.stopping.outputs import generates_as_needed

# A GPU's start costs about as much as this many outputs, so a turn reaches at least as far.
_TURN_OUTPUTS = 5000
# Under a cap that is higher still, each turn reaches this many times as far as the current look.
_GROWTH = 4
# So that the usual caps take one turn, however many languages share it.
_LEAST_ITEMS = 200


class OutputFeed:
    def __init__(self, outputs: OutputIndex) -> None:
        self._outputs, self._entries = outputs, outputs.entries
        backlogs = {work.model.fingerprint: Backlog(work.model) for work in outputs.work()}
        self.n_generated = 0
        self._failed: set[ModelOutputs] = set()
        self.backlogs = list(backlogs.values())
        # For each entry that can still get outputs.
        self._sources = {e: backlogs[e.config.fingerprint] for e in self._entries if e.can_generate}
        for entry, backlog in self._sources.items():
            backlog.has_stored_outputs |= bool(entry.used)
            backlog.failed_before |= entry.failed_before().keys()
        # How many items were offered, for each entry that has not had its last offer.
        self._offered = dict.fromkeys(self._entries, 0)
        # Entries that the driver wanted more of, where `stages` allows no generation.
        self._short: dict[ModelOutputs, None] = {}
        at_once = [entry for entry in self._sources if not generates_as_needed(entry.stratum)]
        self.ask({entry.id: Demand(len(entry.keys), 0) for entry in at_once})
        on_demand = {b for entry, b in self._sources.items() if generates_as_needed(entry.stratum)}
        for backlog in {*self.backlogs} - on_demand:
            backlog.close()

    @property
    def n_asked(self) -> int:
        return sum(backlog.n_asked for backlog in self.backlogs)

    @property
    def problems(self) -> list[str]:
        unserved = [
            f"The server of {entry.model} left every prompt in {entry.stratum.language} unanswered "
            f"({reasons(Counter(entry.noted_gaps.values()))}). Check its context and its limits. "
            "Its errors are in the run's calls table."
            for entry in self._entries
            if entry.noted_gaps and not entry.used
        ]
        return [*(entry.shortage for entry in self._short), *unserved]

    def ask(self, demands: Mapping[OutputsId, Demand]) -> None:
        """Adds what the driver needs now to the backlogs, and what it may need in this turn."""
        due: dict[Backlog, list[GenerationRequest]] = defaultdict(list)
        foreseen: dict[Backlog, dict[Any, Sequence[GenerationRequest]]] = defaultdict(dict)
        n_entries = Counter(self._sources.values())
        # In the order of the languages.
        for entry in (entry for entry in self._entries if entry.id in demands):
            items, ahead = demands[entry.id]
            if backlog := self._sources.get(entry):
                due[backlog] += entry.requests(0, items)
                share = _TURN_OUTPUTS // (n_entries[backlog] * entry.stratum.samples)
                ahead = min(ahead, max(share, _GROWTH * items, _LEAST_ITEMS))
                foreseen[backlog][entry] = entry.requests(items, ahead)
            elif entry.n_present < min(items, len(entry.keys)):
                self._short[entry] = None
        for backlog, requests in due.items():
            backlog.add(requests, foreseen[backlog])

    def receive(self, event: GenerationEvent) -> None:
        self.n_generated += isinstance(event, Generation)
        if isinstance(event, Generation | NoOutput):
            self._outputs.add(event)
        elif isinstance(event, ModelFailure):
            for entry in self._sources:
                if entry.config.fingerprint == event.fingerprint:
                    entry.keep_gaps()
                    self._failed.add(entry)

    def offers(self) -> Iterator[tuple[Offer, list[OutputUse]]]:
        """The outputs that have come since the last call, and the records of their use."""
        for entry, start in list(self._offered.items()):
            is_last = entry not in self._sources or entry in self._failed or entry.is_complete
            self._offered[entry] = entry.n_present
            if is_last:
                del self._offered[entry]
            if is_last or entry.n_present > start:
                offer = Offer(entry.id, entry.made(start), entry.gaps(start), is_last)
                yield offer, entry.new_uses(start)
