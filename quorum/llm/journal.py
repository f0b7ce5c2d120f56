"""Group commit: one write makes the records of all waiting tasks durable."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from quorum.core.errors import QuorumError
from quorum.records.base import Record
from quorum.store import Store, Writer


class Journal:
    """A Writer for asyncio code. Without a store it drops what it is given."""

    def __init__(self, store: Store | None) -> None:
        self._writer = Writer(store) if store else None
        self._added = self._durable = 0
        self._commit: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    @property
    def error(self) -> QuorumError | None:
        """Why the store cannot be written to."""
        return self._writer.error if self._writer else None

    def add(self, records: Iterable[Record]) -> None:
        if self._writer:
            self._writer.add(records)
            self._added += 1

    async def commit(self, linger: float = 0) -> None:
        """Returns once all that was added is durable, waiting up to `linger` seconds for more.

        Raises QuorumError if the store cannot be written to.
        """
        needed = self._added
        while self._writer and self._durable < needed:
            if not linger:
                self._hurry.set()
            if self._commit is None or self._commit.done():
                self._commit = asyncio.create_task(self._flush(self._writer, linger))
            await asyncio.shield(self._commit)

    async def close(self) -> None:
        if self._writer:
            await asyncio.to_thread(self._writer.close)

    async def _flush(self, writer: Writer, linger: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(linger):
                await self._hurry.wait()
        self._hurry.clear()
        added = self._added
        await asyncio.to_thread(writer.flush)
        self._durable = added
