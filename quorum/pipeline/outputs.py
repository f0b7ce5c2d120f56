"""Which outputs a run may need, and which of them exist."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from quorum.config.model import ModelConfig
from quorum.config.plan import Stratum
from quorum.core.grouping import grouped
from quorum.generation.endpoint import can_be_reused
from quorum.generation.requests import GenerationRequest, ModelWork, request_for
from quorum.pipeline.resume import settings_changed
from quorum.pipeline.workload import Workload
from quorum.records.base import Record
from quorum.records.outputs import Generation, Item, NoOutput
from quorum.records.uses import ItemUse, OutputUse
from quorum.store import Store
from quorum.store.uses import output_gaps, used_items, used_outputs
from quorum.tables.stratum import Gaps, Outputs

# A position in the run's order of items, and a sample.
_Slot = tuple[int, int]


@dataclass(eq=False)
class ModelOutputs:
    """One model's outputs in one stratum."""

    stratum: Stratum
    model: str
    # Generation keys, by position and then by sample.
    keys: list[list[str]]
    # By key, shared by the whole run. An output on which the server failed is not asked for again
    # until the next start.
    all_requests: dict[str, GenerationRequest]
    results: dict[str, Generation | NoOutput]
    # What the run has already noted in the store: the outputs that it used, and those it lacked.
    used: Outputs
    noted_gaps: Gaps
    _n_present: int = 0

    @property
    def id(self) -> tuple[str, str, str]:
        return self.stratum.task, self.stratum.language, self.model

    @property
    def config(self) -> ModelConfig:
        return self.stratum.models[self.model]

    @property
    def n_present(self) -> int:
        """How many items come before the first that waits for an output."""
        n = self._n_present
        while n < len(self.keys) and all(key in self.results for key in self.keys[n]):
            n += 1
        self._n_present = n
        return n

    @property
    def is_complete(self) -> bool:
        return self.n_present == len(self.keys)

    @property
    def can_generate(self) -> bool:
        return not self.is_complete and "generate" in self.stratum.stages

    @property
    def shortage(self) -> str:
        """What to say where it lacks outputs and cannot generate."""
        other = "use the run_id that generated them" if self.config.scope else "check `store`"
        return (
            f"The store lacks {len(self.requests())} outputs of {self.model} in "
            f"{self.stratum.language}. Add `generate` to stages, or {other}."
        )

    def requests(self, start: int = 0, stop: int | None = None) -> list[GenerationRequest]:
        """For the outputs that these items wait for, each once."""
        keys = dict.fromkeys(chain.from_iterable(self.keys[max(start, self.n_present) : stop]))
        return [self.all_requests[key] for key in keys if key not in self.results]

    def made(self, start: int = 0) -> Outputs:
        """The outputs of the items from `start` to `n_present`."""
        return {slot: r for slot, r in self._settled(start) if isinstance(r, Generation)}

    def gaps(self, start: int = 0) -> Gaps:
        """Why the server gave none, among the same items."""
        return {slot: r.reason for slot, r in self._settled(start) if isinstance(r, NoOutput)}

    def failed_before(self) -> dict[str, NoOutput]:
        """By key, the outputs that earlier starts went without, and that are lacking still."""
        return {
            key: NoOutput(key, self.model, reason)
            for (position, sample), reason in self.noted_gaps.items()
            if position < len(self.keys)
            and (key := self.keys[position][sample]) not in self.results
        }

    def keep_gaps(self) -> None:
        """Goes without those again, where the model cannot be asked in this start."""
        self.results.update(self.failed_before())

    def new_uses(self, start: int = 0) -> list[OutputUse]:
        """The records of the outputs and gaps that the run has not noted yet."""
        made, gaps = self.made(start), self.gaps(start)
        uses = [
            self._use(slot, generation_key=fact.key, generation_created_at=fact.created_at)
            for slot, fact in made.items()
            if slot not in self.used
        ]
        uses += [self._use(slot, error=why) for slot, why in gaps.items() - self.noted_gaps.items()]
        self.used |= made
        self.noted_gaps |= gaps
        return uses

    def _settled(self, start: int) -> Iterator[tuple[_Slot, Generation | NoOutput]]:
        for position in range(start, self.n_present):
            for sample, key in enumerate(self.keys[position]):
                yield (position, sample), self.results[key]

    def _use(self, slot: _Slot, **what: Any) -> OutputUse:
        (task, language, model), (position, sample) = self.id, slot
        return OutputUse(
            task=task, language=language, position=position, model=model, sample=sample, **what
        )


class OutputIndex:
    """Reads the store and writes nothing: what is to be stored is handed to the caller."""

    def __init__(self, workload: Workload, store: Store) -> None:
        self._workload, self._store = workload, store
        self._provided: dict[str, Generation] = {}
        self._requests: dict[str, GenerationRequest] = {}
        self._results: dict[str, Generation | NoOutput] = {}
        used, gaps = used_outputs(store), output_gaps(store)
        self.entries = [
            ModelOutputs(
                stratum,
                name,
                self._keys(stratum, model),
                self._requests,
                self._results,
                used.get((*key, name), {}),
                gaps.get((*key, name), {}),
            )
            for key, stratum in workload.strata.items()
            for name, model in stratum.models.items()
        ]
        pinned = (fact for outputs in used.values() for fact in outputs.values())
        self._results |= {fact.key: fact for fact in (*self._reusable(), *pinned)}
        self._unstored = [fact for key, fact in self._provided.items() if key not in self._results]
        self._results |= {fact.key: fact for fact in self._unstored}
        for entry in self.entries:
            self._refuse_other_outputs(entry)
            if not entry.can_generate:
                entry.keep_gaps()

    def work(self) -> list[ModelWork]:
        """The most that is left to generate, with each model once for all languages and tasks."""
        work, unfinished = [], (entry for entry in self.entries if entry.can_generate)
        for entries in grouped(unfinished, lambda entry: entry.config.fingerprint).values():
            model = entries[0].config
            if model.variant and any(entry.model != model.name for entry in entries):
                # Its time and cost are those of all its variants.
                model = model.model_copy(update={"name": model.base_name, "variant": None})
            requests = {request.key: request for entry in entries for request in entry.requests()}
            work.append(ModelWork(model, list(requests.values())))
        return work

    def intake(self) -> Iterator[Record]:
        """The items and provided outputs that the store lacks, and the uses of what it has."""
        items = {item.key: item for listed in self._workload.items.values() for item in listed}
        stored = {item.key for item in self._store.find(Item, items)}
        yield from (item for key, item in items.items() if key not in stored)
        yield from self._unstored
        used = used_items(self._store)
        for (task, language), listed in self._workload.items.items():
            noted = used.get((task, language), [])
            for position, item in enumerate(listed):
                if position >= len(noted) or noted[position].metadata != item.metadata:
                    yield ItemUse.of(item, task, language, position)
        for entry in self.entries:
            yield from entry.new_uses()

    def add(self, result: Generation | NoOutput) -> None:
        self._results.setdefault(result.key, result)

    def _reusable(self) -> list[Generation]:
        """The stored outputs, the earliest last, without those that a server may have spoilt."""
        served = (entry for entry in self.entries if entry.config.endpoint)
        hosted = {key: entry.config for entry in served for key in chain(*entry.keys)}
        versions = self._store.versions(Generation, {*self._provided, *self._requests}).values()
        sound = (
            fact
            for fact in versions
            if fact.key not in hosted
            or can_be_reused(fact, hosted[fact.key], self._requests[fact.key])
        )
        return sorted(sound, key=lambda fact: -fact.created_at)

    def _keys(self, stratum: Stratum, model: ModelConfig) -> list[list[str]]:
        where = stratum.task, stratum.language
        keys = []
        for item in self._workload.items[where]:
            if model.engine == "provided":
                fact = self._workload.datasets[where].generation(model.name, item)
                self._provided[fact.key] = fact
                keys.append([fact.key])
                continue
            samples = range(stratum.samples)
            requests = [
                request_for(model, stratum.definition, item, s, stratum.seed) for s in samples
            ]
            for request in requests:
                self._requests.setdefault(request.key, request)
            keys.append([request.key for request in requests])
        return keys

    def _refuse_other_outputs(self, entry: ModelOutputs) -> None:
        for (position, sample), fact in entry.used.items():
            if position < len(entry.keys) and entry.keys[position][sample] != fact.key:
                raise settings_changed(self._store.run_id, f"the outputs of {entry.model} differ")
