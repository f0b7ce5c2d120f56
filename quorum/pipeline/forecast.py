"""What a run would still cost, at least, on average and at most. It makes no call."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from quorum.config.judge import JudgeConfig
from quorum.core.grouping import grouped
from quorum.core.wording import dollars
from quorum.generation.endpoint import room_to_think
from quorum.generation.requests import ModelWork, task_for
from quorum.judging.estimate import CostEstimate
from quorum.llm.budget import unsettled_usd
from quorum.llm.providers.base import Request, Usage
from quorum.llm.tokens import typical_input, worst_usage
from quorum.pipeline.dry_run import Cost, DryRun
from quorum.pipeline.prepare import Prepared
from quorum.records.calls import Call
from quorum.records.outputs import Generation
from quorum.sequential.loop import StratumData, stop_rules
from quorum.stopping.rule import warning_of
from quorum.tables.stratum import StratumId

# For retries, and for replies that are longer than usual.
_MARGIN = 1.5


@dataclass(frozen=True)
class Forecast:
    judges: list[tuple[JudgeConfig, Cost]]
    hosted: dict[str, Cost]
    spent_usd: float
    budget_usd: float | None
    # What the stop rules warn of.
    too_short: str | None

    @property
    def total(self) -> Cost:
        return sum((*(cost for _, cost in self.judges), *self.hosted.values()), Cost())

    @property
    def fits_budget(self) -> bool:
        most = self.total.most.most_usd
        return self.budget_usd is None or (most or 0) + self.spent_usd <= self.budget_usd

    @property
    def shortfall(self) -> str | None:
        """A warning where the budget is below the usual cost of the work that may be needed."""
        least, most = self.total.least.usd or 0, self.total.most.usd or 0
        if self.budget_usd is None or not most or most + self.spent_usd <= self.budget_usd:
            return None
        verb = "will" if least + self.spent_usd > self.budget_usd else "may"
        spent = f", of which {dollars(self.spent_usd)} is spent," if self.spent_usd else ""
        span = " to ".join(dict.fromkeys(map(dollars, (least, most))))
        return (
            f"The budget of {dollars(self.budget_usd)}{spent} {verb} not cover this run: the work "
            f"left is expected to cost {span}. The money goes evenly to languages and judges, and "
            "to comparisons before scores."
        )

    @property
    def sufficient_budget_usd(self) -> float:
        """What is spent, the work left with a margin, and room to hold one call; rounded up."""
        most = self.total.most
        one_call = (most.most_usd or 0) / max(most.calls, 1)
        usd = max(self.spent_usd, self.budget_usd or 0) + _MARGIN * (most.usd or 0) + one_call
        return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(usd))


def forecast(prepared: Prepared, with_average: bool = False) -> Forecast:
    """Runs the loop on the stored judgments, then prices what it would go on to ask."""
    strata, store = _with_stand_ins(prepared), prepared.store
    rules = stop_rules(strata)
    judges = DryRun(prepared.judges, store, strata, with_average).costs(rules)
    served = (work for work in prepared.outputs.work() if work.model.endpoint)
    # In a sweep, several sets of weights may go by one name.
    by_name = grouped(served, lambda work: work.model.name)
    hosted = {name: sum(map(_hosted, works), Cost()) for name, works in by_name.items()}
    paid = sum(usd or 0 for (usd,) in store.rows(Call, ["usd"]))
    spent = paid + sum(unsettled_usd(store).values())
    warning = warning_of(frame for rule in rules for frame in rule.frames)
    return Forecast(judges, hosted, spent, prepared.plan.budget_usd, warning)


def _with_stand_ins(prepared: Prepared) -> dict[StratumId, StratumData]:
    """An output that does not exist yet is a distinct text of about the length to expect."""
    workload = prepared.workload
    strata = {key: StratumData(s, workload.items[key], {}) for key, s in workload.strata.items()}
    for entry in prepared.outputs.entries:
        data, task = strata[entry.id[:2]], task_for(entry.config, entry.stratum.definition)
        # Read first, as a run that is under way goes on adding outputs.
        n_present = entry.n_present
        outputs = data.outputs[entry.model] = entry.made()
        data.gaps[entry.model] = entry.gaps()
        for position in range(n_present, len(data.items)):
            item = data.items[position]
            answer = "word " * (task.sampling.max_tokens // 2) * max(1, len(item.turns))
            text = item.reference or (item.source if task.traits.translates else answer)
            for draw in range(data.config.samples):
                outputs[position, draw] = Generation(
                    key="", model="", text=f"{text} {entry.model} {draw}", finish_reason="stop"
                )
    return strata


def _hosted(work: ModelWork) -> Cost:
    """Each turn sends the conversation so far. A reply is taken to use a third of its cap."""
    assert work.model.endpoint is not None
    endpoint, total = work.model.endpoint, CostEstimate()
    for request in work.requests:
        cap, room = request.sampling.max_tokens, room_to_think(work.model)
        for turn in range(len(request.turns)):
            asked = tuple(("user", text) for text in request.turns[: turn + 1])
            call = Request(request.system, (*request.history, *asked), cap + room)
            usual = Usage(typical_input(call) + turn * cap // 3, (cap + room) // 3)
            total += CostEstimate.of_call(endpoint, usual, worst_usage(call, turn * (cap + room)))
    return Cost(total, total, total)
