"""Runs the probes of packing, perturbations and savings on one judge."""

import asyncio
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from itertools import chain, islice

from quorum.audit.items import Probe, ProbeItem
from quorum.audit.perturbations import PERTURBATIONS, Pair, Perturbation, against_runner_up
from quorum.audit.results import (
    ProbeResult,
    Twice,
    Winner,
    change_result,
    perturbation_result,
    place_result,
)
from quorum.config.judge import JudgeConfig
from quorum.core.keys import digest
from quorum.evaluators.rubric import RubricEvaluator
from quorum.judging.packing import packs_of
from quorum.judging.prompts import judgment_key
from quorum.records.judgments import Judge, Stopped

# A run that judged items alone is told whether it could save by packing them.
_USUAL_PACK = 20
_SMALLER_PACKS = (20, 10, 5, 2)


@dataclass
class Prober:
    judge: JudgeConfig
    items: Sequence[ProbeItem]
    # The most in one probe.
    n_items: int
    # Opens the judge with some settings changed.
    open: Callable[..., AbstractAsyncContextManager[Judge]]
    # Why the judge took no more work, if it came to that.
    stopped: Stopped | None = None

    async def packing(self) -> tuple[list[ProbeResult], int | None]:
        """The findings at each pack size tried, and the size to use if they show one."""
        probes = self._probes(against_runner_up)
        size = min(self.judge.pack if self.judge.pack > 1 else _USUAL_PACK, len(probes))
        if all(len(pack) < 2 for pack in self._packs(probes, max(size, 1))):
            return [ProbeResult(probe, pack=1) for probe in ("packing", "place")], None

        alone = await self._ask_twice("alone", probes, pack=1)
        findings = await self._packed(probes, alone, size)
        if not any(result.status == "found" for result in findings):
            return findings, size if _all_clear(findings) else None
        for smaller in (candidate for candidate in _SMALLER_PACKS if candidate < size):
            findings += await self._packed(probes, alone, smaller)
            if _all_clear(findings[-2:]):
                return findings, smaller
        return findings, None if self.stopped else 1

    async def perturbations(self, pack: int) -> list[ProbeResult]:
        return [await self._perturbation(perturbation, pack) for perturbation in PERTURBATIONS]

    async def savings(self, pack: int) -> list[ProbeResult]:
        """Whether `orders=one`, and short reasons, change the verdicts on the run's own pairs."""
        probes, is_full = self._probes(against_runner_up), self.judge.reasons == "full"
        usual = await self._ask_twice("usual", probes, pack=pack)
        swapped = await self._ask_twice("swapped", [p.swapped for p in probes], pack=pack)
        reasons = "brief" if is_full else "full"
        other = await self._ask_twice("reasons", probes, pack=pack, reasons=reasons)
        full, short = (usual, other) if is_full else (other, usual)
        return [
            change_result("one_order", usual, swapped, pack),
            change_result("short_reasons", full, short, pack),
        ]

    def _probes(self, build: Callable[[ProbeItem], Pair | None]) -> list[Probe]:
        """A seeded coin picks each one's order, so more items change no earlier one."""
        probes = (item.probe(*pair) for item in self.items if (pair := build(item)))
        coin = random.Random(0)
        return [p if coin.random() < 0.5 else p.swapped for p in islice(probes, self.n_items)]

    async def _packed(
        self, probes: list[Probe], alone: list[Twice], size: int
    ) -> list[ProbeResult]:
        # Turned by half, an item moves between early and late, and between an end and the middle.
        packs = self._packs(probes, size)
        turned = [pack[len(pack) // 2 :] + pack[: len(pack) // 2] for pack in packs]
        winners, places, fingerprint = [], [], self.judge.fingerprint
        for name, layout in (("straight", packs), ("turned", turned)):
            groups = [[probes[index] for index in pack] for pack in layout]
            # A stored verdict says something of packing only beside the same neighbours.
            keys = [[judgment_key(fingerprint, p.question) for p in group] for group in groups]
            answers = await self._ask(f"{name} {digest(keys)}", groups, pack=size)
            found = dict(zip(chain(*layout), chain(*answers), strict=True))
            place = {i: (at + 0.5) / len(pack) for pack in layout for at, i in enumerate(pack)}
            winners.append([found[index] for index in range(len(probes))])
            places.append([place[index] for index in range(len(probes))])
        packed = list(zip(*winners, strict=True))
        return [
            change_result("packing", alone, packed, size),
            place_result(alone, packed, list(zip(*places, strict=True)), size),
        ]

    async def _perturbation(self, perturbation: Perturbation, pack: int) -> ProbeResult:
        probes = self._probes(perturbation.build)
        orders = [probes, [probe.swapped for probe in probes]]
        winners = zip(*await self._ask(perturbation.name, orders, pack=pack), strict=True)
        failed = [None if None in both else perturbation.fails(both) for both in winners]
        return perturbation_result(perturbation.name, failed, perturbation.tolerance, pack)

    def _packs(self, probes: Sequence[Probe], size: int) -> list[list[int]]:
        """The probes' indexes as they would share calls. Long items make smaller packs."""
        numbered = {str(index): probe.question for index, probe in enumerate(probes)}
        evaluator = RubricEvaluator(self.judge.model_copy(update={"pack": size}))
        return [list(map(int, pack)) for pack in packs_of(evaluator, numbered)]

    async def _ask_twice(self, name: str, probes: list[Probe], **changes: object) -> list[Twice]:
        (first,) = await self._ask(f"{name} 1", [probes], **changes)
        (second,) = await self._ask(f"{name} 2", [probes], **changes)
        return list(zip(first, second, strict=True))

    async def _ask(
        self, name: str, groups: Sequence[Sequence[Probe]], **changes: object
    ) -> list[list[Winner]]:
        """No two groups share a call. Each name is a revision of the judge, with its own cache."""
        if self.stopped or not any(groups):
            return [[None] * len(group) for group in groups]
        revision = digest(self.judge.fingerprint, name)
        async with self.open(revision=revision, batch=False, **changes) as judge:
            answers = await asyncio.gather(*(judge.ask([p.question for p in g]) for g in groups))
        self.stopped = next((a for a in chain(*answers) if isinstance(a, Stopped)), None)
        return [list(map(Probe.winner, *both)) for both in zip(groups, answers, strict=True)]


def _all_clear(findings: Sequence[ProbeResult]) -> bool:
    return all(result.status == "clear" for result in findings)
