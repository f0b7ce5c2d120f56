"""An audit of judges on the items of a stored run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow.compute as pc

from quorum.audit.items import ProbeItem, probe_items
from quorum.audit.prober import Prober
from quorum.audit.results import ProbeResult
from quorum.compose import load_judge
from quorum.config.judge import JudgeConfig
from quorum.config.plan import Plan
from quorum.core.errors import QuorumError
from quorum.evaluators.registry import evaluator_for
from quorum.identity import identified_judge, origin_of
from quorum.llm.providers.registry import build_provider
from quorum.records.base import now
from quorum.records.calls import Call
from quorum.replay.run import load_run
from quorum.sequential.asking import Account
from quorum.store import Store


@dataclass(frozen=True)
class Audit:
    # The judge's name, as in a report's rows.
    provider: str
    judge_model: str
    pack: int
    # None where the evidence does not settle it.
    recommended_pack: int | None
    findings: list[ProbeResult]
    # Whether the savings other than packing change verdicts.
    savings: list[ProbeResult]
    # What this audit paid for: answers that an earlier one stored are free.
    calls: int
    usd: float | None
    # Why the audit ended early, if it did.
    stopped: str | None


def judges_to_audit(plan: Plan, name: str | None) -> list[JudgeConfig]:
    """The run's judges, or those of this name, at the addresses that they have now.

    A sweep may give one name to several. A name that the run lacks is looked up in the settings.
    """
    every = (judge for stratum in plan.strata for judge in stratum.judges.values())
    judges = list({judge.fingerprint: judge for judge in every}.values())
    if name:
        named = [judge for judge in judges if judge.name.casefold() == name.casefold()]
        judges = named or [identified_judge(load_judge(name))]
    return [
        j if j.origin is None else j.model_copy(update={"origin": origin_of(j)}) for j in judges
    ]


def audit_judges(
    store: Store, judges: Sequence[JudgeConfig], n_items: int, budget_usd: float | None = None
) -> list[Audit]:
    """`store` is bound to the run. `budget_usd` caps all of that run's audits together."""
    llms = [judge for judge in judges if evaluator_for(judge).traits.needs_provider]
    if not llms:
        raise QuorumError(
            "Only a model can be audited, not a metric. Name one, as in --judge anthropic."
        )
    for judge in llms:
        if evaluator_for(judge).traits.rates_outputs:
            raise QuorumError(
                f"{judge.name} has protocol={judge.protocol}, and an audit probes pairwise "
                "judging. Audit it on a run with protocol=pairwise."
            )
    # A folder inside the run's own, so that its calls count in neither its report nor its budget.
    folder = Store(store.location, f"{store.run_id}/audit")
    account = Account(llms, folder, budget_usd)
    if not (items := probe_items(load_run(store))):
        raise QuorumError(
            f"The run {store.run_id!r} has no complete output with a rubric to build probes from. "
            "Audit a run that has generated and judged some."
        )

    async def audit_all() -> list[Audit]:
        return [await _audit(judge, items, n_items, account, folder) for judge in llms]

    return account.run(audit_all())


async def _audit(
    judge: JudgeConfig, items: Sequence[ProbeItem], n_items: int, account: Account, folder: Store
) -> Audit:
    # All probes share the provider, so that a judge on an engine loads once.
    started, provider = now(), build_provider(judge, account.keys[judge])
    prober = Prober(judge, items, n_items, partial(account.open, judge, provider))
    try:
        findings, recommended = await prober.packing()
        # At a size that changes verdicts, the other probes would only find that fault again.
        is_harmed = any(result.status == "found" for result in findings)
        pack = min(judge.pack, recommended or 1) if is_harmed else judge.pack
        findings += await prober.perturbations(pack)
        savings = await prober.savings(pack)
    finally:
        await provider.close()
    costs = folder.table(Call, pc.field("created_at") >= started, ["usd"])["usd"].to_pylist()
    return Audit(
        provider=judge.name,
        judge_model=judge.model,
        pack=judge.pack,
        recommended_pack=recommended,
        findings=findings,
        savings=savings,
        calls=len(costs),
        usd=None if None in costs else math.fsum(costs),
        stopped=prober.stopped.reason if prober.stopped else None,
    )
