"""The store's layout and format version."""

import copy
import json
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from quorum.config.plan import Plan
from quorum.core.errors import QuorumError, invalid, unknown
from quorum.core.grouping import grouped
from quorum.records.base import Record, now
from quorum.store.files import Files
from quorum.store.inventory import Inventory
from quorum.store.lease import Lease, holder_state
from quorum.store.schema import R, to_records, to_table
from quorum.store.tables import ParquetFolder, first_of_each
from quorum.store.upgrade import upgraded
from quorum.tables.columns import to_rows

FORMAT_VERSION = 1
_FORMAT_FILE = "format.json"
_FIRST_CONTACT_SECONDS = 5.0
_RUN_ID = re.compile(r"\w[\w.=+@, -]{0,127}(?<![ .])")


def check_run_id(run_id: str) -> None:
    if not _RUN_ID.fullmatch(run_id):
        raise QuorumError(
            f"The run id {run_id!r} cannot name a folder. Use up to 128 letters, digits, "
            "dots, dashes and underscores, starting with a letter or digit."
        )


def _release_arrow_memory() -> None:
    """Arrow keeps what it has freed for itself, while the records that follow need it."""
    pa.default_memory_pool().release_unused()


def _versions(keys: pa.ChunkedArray, created_at: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(keys, created_at.cast(pa.string()), " ")


class Store:
    """Facts shared by all runs and, once bound with `for_run`, one run's own rows and files."""

    def __init__(self, location: str, run_id: str | None = None) -> None:
        self.location = location
        self.run_id = run_id
        self._files = Files(location)
        self._inventory: Inventory | None = None

    @property
    def _first_contact(self) -> Files:
        """The files with a short retry limit, so that a wrong address fails at once."""
        files = copy.copy(self._files)
        files.patience = _FIRST_CONTACT_SECONDS
        return files

    def __reduce__(self) -> tuple[Any, ...]:
        location = self.location if "://" in self.location else self._files.locate("")
        return Store, (location, self.run_id)

    @classmethod
    def open(cls, location: str, *, create: bool = False) -> Self:
        """With `create`, also proves that the store can be written to."""
        store = cls(location)
        if not store.exists() and not create:
            raise QuorumError(f"There is no Quorum store at {location}. Check --store.")
        if create:
            content = json.dumps({"format": FORMAT_VERSION}).encode()
            store._first_contact.put(_FORMAT_FILE, content)
        return store

    def exists(self) -> bool:
        """Whether there is a store here. One that this version cannot read is refused."""
        try:
            version = int(json.loads(self._first_contact.get(_FORMAT_FILE).to_pybytes())["format"])
        except FileNotFoundError:
            # Only a listing tells a missing bucket from a missing file.
            self._first_contact.sizes("runs")
            return False
        except (ValueError, KeyError, TypeError):
            raise QuorumError(
                f"{self._files.locate(_FORMAT_FILE)} is not Quorum's. Choose another store."
            ) from None
        if version > FORMAT_VERSION:
            raise QuorumError(
                f"The store {self.location} has format {version}, and this Quorum reads up to "
                f"{FORMAT_VERSION}. Upgrade Quorum."
            )
        return True

    def check_writable(self) -> None:
        """Leaves no file behind."""
        probe = f".probe-{uuid.uuid4().hex}"
        self._first_contact.put(probe, b"")
        self._first_contact.delete(probe)

    def for_run(self, run_id: str) -> Self:
        check_run_id(run_id)
        bound = copy.copy(self)
        bound.run_id, bound._inventory = run_id, None
        return bound

    def lease(self, on_loss: Callable[[QuorumError], None]) -> Lease:
        """A context in which no other process works on the run."""
        return Lease(self._files, self._run_path("leases"), str(self.run_id), on_loss)

    def holder_state(self) -> Literal["running", "killed"] | None:
        """What became of the process that last took the lease. None if it ended in order."""
        return holder_state(self._files, self._run_path("leases"))

    def with_inventory(self) -> tuple[Self, Inventory]:
        """The same store, and an inventory that counts the rows read through it."""
        counting = copy.copy(self)
        counting._inventory = Inventory(self._files, self._run_path(""))
        return counting, counting._inventory

    def run_ids(self) -> list[str]:
        return [name for name in self._files.folders("runs") if _RUN_ID.fullmatch(name)]

    def write(self, records: Iterable[Record]) -> None:
        """Durable on return: one new file per table."""
        for kind, rows in grouped(records, type).items():
            self.folder(kind).add(to_table(kind, rows))

    def table(
        self,
        kind: type[Record],
        where: pc.Expression | None = None,
        columns: Sequence[str] | None = None,
    ) -> pa.Table:
        """Each matching fact once, oldest first."""
        needed = columns and list(dict.fromkeys([*columns, *kind.identity, "created_at"]))
        rows = self.folder(kind).scan(where, needed)
        rows = first_of_each(rows, kind.identity, kind.latest_wins)
        if where is None:
            self._note(kind, len(rows))
        return rows.select(columns) if columns else rows

    def rows(self, kind: type[Record], columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        return to_rows(self.table(kind, columns=columns))

    def read(self, kind: type[R], where: pc.Expression | None = None) -> list[R]:
        return to_records(kind, self.table(kind, where))

    def find(self, kind: type[R], keys: Collection[str]) -> list[R]:
        """The earliest fact of each of these keys."""
        return to_records(kind, first_of_each(self._look_up(kind, keys), kind.identity))

    def versions(self, kind: type[R], keys: Collection[str]) -> dict[tuple[str, int], R]:
        """Every version of these facts, by key and `created_at`."""
        facts = to_records(kind, self._look_up(kind, keys))
        return dict(zip(map(attrgetter("key", "created_at"), facts), facts, strict=True))

    def _look_up(self, kind: type[Record], keys: Collection[str]) -> pa.Table:
        folder, wanted = self.folder(kind), set(keys).__contains__
        if not keys:
            return folder.empty
        rows = folder.look_up("key", lambda stored: np.fromiter(map(wanted, stored), bool))
        self._note(kind, len(rows["key"].unique()), len(keys))
        return rows

    def used(
        self, kind: type[Record], keys: pa.ChunkedArray, created_at: pa.ChunkedArray
    ) -> tuple[pa.Table, pa.ChunkedArray]:
        """The facts that a run's uses name, and each use's row among them: null if it has none."""
        folder, times = self.folder(kind), np.sort(created_at.drop_null().to_numpy())
        if not len(times):
            return folder.empty, pa.chunked_array([pa.nulls(len(keys), pa.int32())])
        # Times rule out other runs' facts at a fraction of the cost of keys.
        facts = folder.look_up(
            "created_at",
            lambda stored: times.take(times.searchsorted(stored), mode="clip") == stored,
        )
        stored = _versions(facts["key"], facts["created_at"]).combine_chunks()
        rows = pc.index_in(_versions(keys, created_at), stored)
        found, lost = (pc.count_distinct(c).as_py() for c in (rows, keys.filter(rows.is_null())))
        self._note(kind, found, found + lost)
        return facts, rows

    def _note(self, kind: type[Record], found: int, wanted: int = 0) -> None:
        if self._inventory:
            self._inventory.note(self._path(kind), found, wanted)

    def compact(self, kinds: Iterable[type[Record]], more_than: int = 8) -> None:
        """Merges each table's small files, where it has more than `more_than`."""
        for kind in kinds:
            self.folder(kind).compact(more_than)
            _release_arrow_memory()

    def folder(self, kind: type[Record]) -> ParquetFolder:
        return ParquetFolder(self._files, self._path(kind), kind)

    def _path(self, kind: type[Record]) -> str:
        return self._run_path(kind.table) if kind.per_run else f"facts/{kind.table}"

    def save_plan(self, plan: Plan) -> None:
        name = f"plans/{now()}-{uuid.uuid4().hex[:12]}.json"
        self.put(name, plan.model_dump_json(by_alias=True).encode())

    def find_plan(self) -> Plan | None:
        paths = [p for p in self._files.sizes(self._run_path("plans")) if p.endswith(".json")]
        for path in sorted(paths, reverse=True):
            try:
                return Plan.model_validate(upgraded(json.loads(self._files.get(path).to_pybytes())))
            except ValidationError as error:
                problem = invalid(self._files.locate(path), error)
                raise QuorumError(f"{problem} A later Quorum may have written it.") from None
            except ValueError:
                self._files.skip(path, "is not whole")
        return None

    def plan(self) -> Plan:
        if plan := self.find_plan():
            return plan
        raise unknown(f"run in {self.location}:", str(self.run_id), self.run_ids())

    def put(self, name: str, data: bytes) -> None:
        """Writes or replaces a derived file of the run, such as a report."""
        self._files.put(self._run_path(name), data)

    def get(self, name: str) -> bytes:
        """Raises FileNotFoundError if the run has no such file."""
        return self._files.get(self._run_path(name)).to_pybytes()

    def locate(self, name: str) -> str:
        return self._files.locate(self._run_path(name))

    def _run_path(self, name: str) -> str:
        if self.run_id is None:
            raise RuntimeError("This store is not bound to a run.")
        return f"runs/{self.run_id}/{name}"
