"""A table as a folder of Parquet files that are written once and merged when small."""

import logging
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from quorum.records.base import Record, now
from quorum.store.files import Files, is_remote
from quorum.store.schema import schema_of, with_all_columns

log = logging.getLogger(__name__)

_MERGED = "-merged.parquet"
_SMALL_BYTES = 2 * 2**20
_MERGED_BYTES = 16 * 2**20

# The rows to take from a file.
Selection = Callable[[pq.ParquetFile], Iterable[pa.Table]]


def first_of_each(table: pa.Table, identity: Sequence[str], latest: bool = False) -> pa.Table:
    """The earliest or latest row of each identity, oldest first."""
    order = pc.sort_indices(table["created_at"])
    ranked = table.select(identity).take(order).append_column("rank", [np.arange(len(table))])
    pick = "max" if latest else "min"
    picked = ranked.group_by(identity).aggregate([("rank", pick)])[f"rank_{pick}"]
    return table.take(order.take(np.sort(picked.to_numpy())))


class ParquetFolder:
    def __init__(self, files: Files, folder: str, kind: type[Record]) -> None:
        self._files = files
        self._folder = folder
        self._kind = kind
        # An object store is slow to answer, not slow to deliver.
        self._readers = 16 if is_remote(files.location) else 4

    def add(self, table: pa.Table, suffix: str = ".parquet") -> str:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd", row_group_size=50_000)
        path = f"{self._folder}/{now()}-{uuid.uuid4().hex[:12]}{suffix}"
        self._files.put(path, sink.getvalue().to_pybytes())
        return path

    def scan(self, where: pc.Expression | None, columns: Sequence[str] | None) -> pa.Table:
        """Every matching row of every readable file, repeats included."""
        columns = columns or schema_of(self._kind).names

        def select(file: pq.ParquetFile) -> Iterator[pa.Table]:
            for group in self._groups(file):
                yield (group if where is None else group.filter(where)).select(columns)

        return self._gather(select, schema_of(self._kind).empty_table().select(columns))

    def look_up(self, keys: Collection[str]) -> pa.Table:
        """Every row with one of these keys. Other runs' row groups are never unpacked."""
        wanted = keys if isinstance(keys, set | dict) else set(keys)

        def select(file: pq.ParquetFile) -> Iterator[pa.Table]:
            for index in range(file.num_row_groups):
                stored = file.read_row_group(index, ["key"], use_threads=False)["key"].to_numpy()
                # Arrow's own is_in would hash all the wanted keys again for every file.
                found = np.fromiter(map(wanted.__contains__, stored), bool, len(stored))
                if found.any():
                    yield self._group(file, index).filter(found)

        empty = schema_of(self._kind).empty_table()
        return self._gather(select, empty) if wanted else empty

    def _gather(self, select: Selection, empty: pa.Table) -> pa.Table:
        parts = [empty]
        seen: set[str] = set()
        paths = list(self._sizes())
        with ThreadPoolExecutor(self._readers) as pool:
            while True:
                read = pool.map(lambda path: self._read(path, select), paths)
                parts.extend(part for part in read if part is not None)
                seen.update(paths)
                # A merge that ran meanwhile has moved rows to a file that was not listed yet.
                paths = [path for path in self._sizes() if path not in seen]
                if not any(path.endswith(_MERGED) for path in paths):
                    return pa.concat_tables(parts)

    def compact(self, more_than: int) -> None:
        sizes = self._sizes()
        small = [path for path in sorted(sizes) if sizes[path] < _SMALL_BYTES]
        if len(small) <= more_than:
            return
        group: list[str] = []
        size = 0
        for path in small:
            group.append(path)
            size += sizes[path]
            if size >= _MERGED_BYTES:
                self.merge(group)
                group, size = [], 0
        self.merge(group)

    def merge(self, paths: Iterable[str]) -> None:
        """The merged file is whole before its parts go, so no fact is ever absent."""
        paths = list(paths)
        with ThreadPoolExecutor(self._readers) as pool:
            tables = pool.map(lambda path: self._read(path, self._groups), paths)
            read = {p: table for p, table in zip(paths, tables, strict=True) if table is not None}
            if len(read) < 2:
                return
            # Every version of a key stays, as runs name the version that they used.
            rows = pa.concat_tables(read.values())
            self.add(first_of_each(rows, [*{*self._kind.identity, "created_at"}]), _MERGED)
            list(pool.map(self._delete, read))

    def _delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete(path)

    def _sizes(self) -> dict[str, int]:
        sizes = self._files.sizes(self._folder)
        return {path: size for path, size in sizes.items() if path.endswith(".parquet")}

    def _read(self, path: str, select: Selection) -> pa.Table | None:
        try:
            file = pq.ParquetFile(pa.BufferReader(self._files.get(path)))
            parts = list(select(file))
        except FileNotFoundError:
            return None
        except (pa.ArrowInvalid, OSError):
            log.warning("Skipped %s, which is not a whole Parquet file.", self._files.locate(path))
            return None
        return pa.concat_tables(parts) if parts else None

    def _groups(self, file: pq.ParquetFile) -> Iterator[pa.Table]:
        return (self._group(file, index) for index in range(file.num_row_groups))

    def _group(self, file: pq.ParquetFile, index: int) -> pa.Table:
        return with_all_columns(self._kind, file.read_row_group(index, use_threads=False))
