"""A run's spending cap, over all providers and resumes: hold the worst case, then settle."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from quorum.core.errors import QuorumError
from quorum.llm.journal import Journal
from quorum.records.base import now
from quorum.records.calls import BatchMember, Call, Hold
from quorum.records.judgments import Stopped
from quorum.store import Store

# How long a restarted ledger expects to hear of the calls that the previous one allowed.
_INHERITED_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class OverBudget(Stopped):
    """The budget refused a call. A smaller one may still fit."""


@dataclass(frozen=True, slots=True)
class Balance:
    # Neither spent nor held.
    left_usd: float
    has_refused: bool


class Budget(Protocol):
    """A Ledger, or a handle to one in another process."""

    async def reserve(self, holds: Sequence[Hold]) -> int | Stopped:
        """Waits until the first hold fits, and stores as many as then do. Returns that number."""
        ...

    async def settle(self, costs: Mapping[str, float | None]) -> None:
        """Replaces holds, by key, with what the calls cost: None for one that never went out."""
        ...

    async def abandon(self, owner: str) -> None:
        """Counts an owner's holds as spent, as the process that could settle them is gone."""
        ...

    async def balance(self) -> Balance: ...


def paid_calls(store: Store) -> tuple[int, float | None]:
    """How many of a run's calls were first tries, and the cost of all: None if one has no price."""
    calls = store.table(Call, columns=["retry", "usd"])
    prices = calls["usd"].to_pylist()
    return calls["retry"].to_pylist().count(0), None if None in prices else math.fsum(prices)


def unsettled_usd(store: Store) -> dict[str, float]:
    """By provider, the most that a run's time-outs, lost calls and pending batches can cost."""
    held: dict[str, float] = defaultdict(float)
    for provider, usd in store.rows(Call, ["provider", "held_usd"]):
        held[provider] += usd
    for hold in _read_accounts(store)[1]:
        held[hold.provider] += hold.usd
    return {provider: usd for provider, usd in held.items() if usd}


def _read_accounts(store: Store) -> tuple[float, list[Hold]]:
    """What the stored calls count for, and the holds that no call has settled."""
    spent = 0.0
    settled = set()
    for key, usd, held_usd in store.rows(Call, ["key", "usd", "held_usd"]):
        spent += (usd or 0) + held_usd
        settled.add(key)
    # A batch counts even if it was submitted before the run had a budget.
    holds = {
        key: Hold(key=key, provider=provider, owner=owner, usd=usd, created_at=created_at)
        for kind, column in ((BatchMember, "judge_key"), (Hold, "owner"))
        for key, provider, owner, usd, created_at in store.rows(
            kind, ["key", "provider", column, "usd", "created_at"]
        )
        if key not in settled
    }
    return spent, [hold for hold in holds.values() if hold.usd]


class Ledger:
    """A Budget. All its state is in the store, so a new one carries on where another ended."""

    def __init__(
        self,
        limit_usd: float,
        store: Store | None,
        live_since: int | None = None,
        remedy: str = "Run again with the same run_id and a higher budget_usd.",
    ):
        """Holds stored after `live_since` belong to callers that may still be running."""
        self._limit, self._remedy = limit_usd, remedy
        self._journal = Journal(store)
        self._spent, holds = _read_accounts(store) if store else (0.0, [])
        # By key: holds that count as spent as nobody may settle them, and those of running calls.
        self._lost = {hold.key: hold for hold in holds}
        self._live: dict[str, Hold] = {}
        self._spent += sum(hold.usd for hold in holds)
        self._held = 0.0
        self._has_refused = False
        self._waiting: deque[tuple[Sequence[Hold], asyncio.Future[int | Stopped]]] = deque()
        if inherited := [hold for hold in holds if live_since and hold.created_at >= live_since]:
            for hold in inherited:
                self._open(hold)
            keys = [hold.key for hold in inherited]
            asyncio.get_running_loop().call_later(_INHERITED_SECONDS, self._write_off, keys)

    async def reserve(self, holds: Sequence[Hold]) -> int | Stopped:
        decision: asyncio.Future[int | Stopped] = asyncio.get_running_loop().create_future()
        # A hold that is counted already, as after a restart, must not queue behind itself.
        (self._waiting.appendleft if self._is_counted(holds[0]) else self._waiting.append)(
            (holds, decision)
        )
        self._decide()
        granted = await decision
        if isinstance(granted, int):
            try:
                await self._journal.commit()
            except QuorumError as error:
                await self.settle({hold.key: None for hold in holds[:granted]})
                return Stopped(str(error))
        return granted

    async def settle(self, costs: Mapping[str, float | None]) -> None:
        for key, usd in costs.items():
            if hold := self._close(key):
                self._spent += usd or 0
                if usd is None:
                    self._journal.add([replace(hold, usd=0, created_at=now())])
        self._decide()

    async def abandon(self, owner: str) -> None:
        for holds, decision in self._waiting:
            if holds[0].owner == owner and not decision.done():
                decision.set_result(Stopped(f"{holds[0].provider} was restarted. Run again."))
        self._write_off([key for key, hold in self._live.items() if hold.owner == owner])

    async def balance(self) -> Balance:
        return Balance(self._limit - self._spent - self._held, self._has_refused)

    async def close(self) -> None:
        await self._journal.close()

    def _decide(self) -> None:
        """Grants or refuses waiting holds in order, up to one that a settlement may let in."""
        while self._waiting:
            holds, decision = self._waiting[0]
            if decision.done():
                pass
            elif granted := self._grant(holds):
                decision.set_result(granted)
            elif self._live and self._spent + holds[0].usd <= self._limit:
                return
            else:
                self._has_refused = True
                decision.set_result(self._refusal())
            self._waiting.popleft()

    def _grant(self, holds: Sequence[Hold]) -> int:
        for granted, hold in enumerate(holds):
            if not self._is_counted(hold):
                if self._spent + self._held + hold.usd > self._limit:
                    return granted
                self._journal.add([hold])
            self._open(hold)
        return len(holds)

    def _is_counted(self, hold: Hold) -> bool:
        return hold.key in self._live or hold.key in self._lost

    def _open(self, hold: Hold) -> None:
        self._close(hold.key)
        self._live[hold.key] = hold
        self._held += hold.usd

    def _close(self, key: str) -> Hold | None:
        if hold := self._live.pop(key, None):
            # With nothing held, no rounding error may be left either.
            self._held = self._held - hold.usd if self._live else 0.0
        elif hold := self._lost.pop(key, None):
            self._spent -= hold.usd
        return hold

    def _write_off(self, keys: Iterable[str]) -> None:
        for key in keys:
            if hold := self._close(key):
                self._lost[key] = hold
                self._spent += hold.usd
        self._decide()

    def _refusal(self) -> OverBudget:
        return OverBudget(
            f"The budget of ${self._limit:g} has too little left for another call at its worst "
            f"case. {self._remedy}"
        )
