"""A provider's quota of tokens that wait in batches, which it states only by refusing one."""

import asyncio
import math

_FIRST_WAIT = 1.0
_LONGEST_WAIT = 600.0


class QueueQuota:
    """How many bytes of requests the provider lets wait in batches, learnt from its refusals."""

    def __init__(self) -> None:
        self.room = math.inf
        # Refusals in a row while none of our batches was queued, so that other jobs had filled it.
        self.refusals = 0
        self.queued = 0
        self._freed = asyncio.Event()

    async def wait_for(self, size: int) -> None:
        while self.queued and self.queued + size > self.room:
            self._freed.clear()
            await self._freed.wait()

    def take(self, size: int) -> int:
        """Returns all that is then queued."""
        self.queued += size
        return self.queued

    def free(self, size: int) -> None:
        self.queued -= size
        self._freed.set()

    def accepted(self) -> None:
        # The room grows again in case it was another job that filled the queue.
        self.room, self.refusals = self.room * 1.1, 0

    def refused(self, queued: int) -> float:
        """Halves the room, and returns the seconds to wait."""
        self.room = min(self.room, queued / 2)
        self.refusals += not self.queued
        return min(_FIRST_WAIT * 2**self.refusals / 2, _LONGEST_WAIT)
