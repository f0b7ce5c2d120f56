"""A table as a folder of Parquet files that are written once and merged when small."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from quorum.records.base import Record, now
from quorum.stats.arrays import Flags
from quorum.store.checksum import is_damaged, with_checksum
from quorum.store.files import Files, is_remote
from quorum.store.schema import StoredColumns

_MERGED = "-merged.parquet"
_SMALL_BYTES = 2 * 2**20
_MERGED_BYTES = 16 * 2**20

# The rows to take from a file.
Selection = Callable[[pq.ParquetFile], Iterable[pa.Table]]


def first_of_each(table: pa.Table, identity: Sequence[str], latest: bool = False) -> pa.Table:
    """The earliest or latest row of each identity, oldest first."""
    order = pc.sort_indices(table["created_at"]).to_numpy()
    ranked = table.select(identity).append_column("rank", [np.argsort(order)])
    pick = "max" if latest else "min"
    picked = ranked.group_by(identity, use_threads=False).aggregate([("rank", pick)])
    return table.take(order[np.sort(picked[f"rank_{pick}"].to_numpy())])


class ParquetFolder:
    def __init__(self, files: Files, folder: str, kind: type[Record]) -> None:
        self._files = files
        self._folder = folder
        self._kind = kind
        self._columns = StoredColumns(kind)
        self.empty = self._columns.schema.empty_table()
        self._names: list[str] = self.empty.column_names
        # An object store is slow to answer, not slow to deliver.
        self._readers = 16 if is_remote(files.location) else 4

    def add(self, table: pa.Table, suffix: str = ".parquet") -> str:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd", row_group_size=50_000)
        path = f"{self._folder}/{now()}-{uuid.uuid4().hex[:12]}{suffix}"
        self._files.put(path, with_checksum(memoryview(sink.getvalue())))
        return path

    def scan(self, where: pc.Expression | None, columns: Sequence[str] | None) -> pa.Table:
        """Every matching row of every readable file, repeats included."""
        columns = columns or self._names
        # An expression does not list its columns, but its text holds their names.
        needed = [name for name in self._names if name in columns or name in str(where)]

        def select(file: pq.ParquetFile) -> Iterator[pa.Table]:
            for group in self._groups(file, needed):
                yield (group if where is None else group.filter(where)).select(columns)

        return self._gather(select, self.empty.select(columns))

    def look_up(self, column: str, is_wanted: Callable[[np.ndarray], Flags]) -> pa.Table:
        """The rows that are wanted by one column. Other row groups are never unpacked."""

        def select(file: pq.ParquetFile) -> Iterator[pa.Table]:
            for index in range(file.num_row_groups):
                found = is_wanted(self._group(file, index, [column])[column].to_numpy())
                if found.any():
                    group = self._group(file, index, self._names)
                    yield group if found.all() else group.filter(found)

        return self._gather(select, self.empty)

    def _gather(self, select: Selection, empty: pa.Table) -> pa.Table:
        parts = [empty]
        seen: set[str] = set()
        listed = self._sizes().keys()
        paths = list(listed)
        with ThreadPoolExecutor(self._readers) as pool:
            while True:
                read = pool.map(lambda path: self._read(path, select), paths)
                parts.extend(part for part in read if part is not None)
                seen.update(paths)
                # A merge that ran meanwhile has moved rows to a file that was not listed yet.
                # While files are going, a listing may even miss that file.
                before, listed = listed, self._sizes().keys()
                paths = [path for path in listed if path not in seen]
                if before <= listed and not any(path.endswith(_MERGED) for path in paths):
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
            tables = pool.map(lambda path: self._read(path, self._whole), paths)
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
            content = self._files.get(path)
        except FileNotFoundError:
            return None
        problem = "is damaged"
        # Arrow has many ways to fail on a file that is damaged and has no checksum.
        with suppress(pa.ArrowException, OSError, ValueError):
            if not is_damaged(memoryview(content)):
                file = pq.ParquetFile(pa.BufferReader(content))
                if self._columns.fit(file.schema_arrow):
                    parts = list(select(file))
                    return pa.concat_tables(parts) if parts else None
                problem = f"is not a file of Quorum's {self._kind.table} table"
        self._files.skip(path, problem)
        return None

    def _whole(self, file: pq.ParquetFile) -> Iterable[pa.Table]:
        """Nothing of a file with columns from a later Quorum, which a merge would drop."""
        is_known = {*file.schema_arrow.names} <= {*self._names}
        return self._groups(file, self._names) if is_known else ()

    def _groups(self, file: pq.ParquetFile, names: Sequence[str]) -> Iterator[pa.Table]:
        return (self._group(file, index, names) for index in range(file.num_row_groups))

    def _group(self, file: pq.ParquetFile, index: int, names: Sequence[str]) -> pa.Table:
        return self._columns.select(file.read_row_group(index, names, use_threads=False), names)
