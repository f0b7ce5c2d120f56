"""Running the loop with no judge: it is answered from the store, and the rest is priced."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from statistics import fmean
from typing import NamedTuple

import numpy as np

from quorum.config.judge import JudgeConfig
from quorum.core.grouping import grouped
from quorum.evaluators.base import Case, Result
from quorum.evaluators.registry import evaluator_for
from quorum.evaluators.severity import SeverityCase
from quorum.judging.cache import JudgmentCache
from quorum.judging.estimate import CostEstimate, estimate
from quorum.judging.prompts import judgment_key
from quorum.pipeline.call_bounds import CallBounds
from quorum.records.judgments import Judgment, Question
from quorum.sequential.item_forecast import ASSUMED_TIES, ItemForecast, forecast_items
from quorum.sequential.live import parts_of
from quorum.sequential.loop import Ask, Job, StratumData, answer_from, ask, drive, sample
from quorum.sequential.sharing import Strata, shared, sharing_groups
from quorum.stopping.comparisons import Comparison
from quorum.stopping.registry import rule_of
from quorum.stopping.rule import StopRule
from quorum.store import Store
from quorum.store.uses import UsedAnswers

# Stands in for an answer that nobody has given yet. It has a winner, so that the swap follows.
_UNKNOWN = Judgment(key="", judge_key="", judge="", winner="A")


@dataclass
class Cost:
    """What is left to pay a judge or a hosted model, or several."""

    # Where the stop rule ends as early as it can, as expected, and as late as it can. The average
    # is the most, unless it was asked for.
    least: CostEstimate = field(default_factory=CostEstimate)
    average: CostEstimate = field(default_factory=CostEstimate)
    most: CostEstimate = field(default_factory=CostEstimate)
    # The judgments that the store has already.
    stored: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.least + other.least,
            self.average + other.average,
            self.most + other.most,
            self.stored + other.stored,
        )


class _Need(NamedTuple):
    """Whether a request is sure to be made, and else its chance."""

    is_certain: bool
    chance: float


_CERTAIN = _Need(True, 1)
_Needs = Callable[[Case, tuple[int, ...]], _Need]


class _JudgeBill:
    """Adds up what one judge would be asked, packed as a run would pack it."""

    def __init__(self, config: JudgeConfig, store: Store, earlier: UsedAnswers) -> None:
        self.config, self._key, self._evaluator = config, config.fingerprint, evaluator_for(config)
        self._cache, self._earlier = JudgmentCache(config, store), earlier
        self._cost, self._bounds = Cost(), CallBounds(config)
        # No judgment is paid for twice.
        self._counted: set[str] = set()

    def look_up(self, one: Ask) -> Iterator[tuple[Case, str, Question, Judgment | None]]:
        """Each case with its judgment's key, its question, and the judgment if it is stored."""
        # A run keeps the judgments that it has used, whatever its judge is known by now.
        answer_from(self._earlier, one)
        for case in one.cases:
            question = self._evaluator.question(case, case.requests[one.turn])
            key, used = judgment_key(self._key, question), case.answers[one.turn]
            yield case, key, question, used if isinstance(used, Judgment) else self._cache.get(key)

    def add(self, one: Ask, needs: _Needs, may_be_certain: bool) -> None:
        cost = self._cost
        for cases in parts_of(self.config, one.cases):
            unpaid, unstored = [], []
            for case, key, question, stored in self.look_up(one._replace(cases=cases)):
                case.answers[one.turn] = stored or _UNKNOWN
                is_certain, chance = needs(case, case.requests[one.turn])
                is_certain = is_certain and may_be_certain
                if not stored:
                    unstored.append((key, question, case, is_certain))
                if key not in self._counted:
                    self._counted.add(key)
                    cost.stored += bool(stored)
                    unpaid += [] if stored else [(question, _Need(is_certain, chance))]
            self._bounds.add(unstored)
            if unpaid:
                cost.most += (price := estimate(self.config, (question for question, _ in unpaid)))
                cost.average += price.scaled(fmean(need.chance for _, need in unpaid))
                sure = [question for question, need in unpaid if need.is_certain]
                cost.least += price if len(sure) == len(unpaid) else estimate(self.config, sure)

    def cost(self) -> Cost:
        """The tokens are those of one order of asking. The calls hold for any."""
        least, most = self._cost.least, self._cost.most
        return replace(
            self._cost,
            least=replace(least, calls=min(self._bounds.least(), least.calls)),
            most=replace(most, calls=max(self._bounds.most(), most.calls)),
        )


class DryRun:
    """Finds each judge's cost. With `simulate`, the stop rules are simulated for an average."""

    def __init__(
        self, judges: Iterable[JudgeConfig], store: Store, strata: Strata, simulate: bool
    ) -> None:
        self._strata, self._simulate, earlier = strata, simulate, UsedAnswers(store)
        self._bills = {judge.fingerprint: _JudgeBill(judge, store, earlier) for judge in judges}
        # Rules that are alike and have not begun share one simulation.
        self._forecasts: dict[Hashable, list[ItemForecast]] = {}

    def costs(self, rules: Sequence[StopRule]) -> list[tuple[JudgeConfig, Cost]]:
        """Each judge's, for these rules' comparisons and for the strata's scores."""
        for group in sharing_groups(rules, self._strata):
            self._add_pairwise(group)
        for data in self._strata.values():
            for judge, model in data.scored:
                self._add(ask([data.scoring(judge, model)]), lambda *_: _CERTAIN)
        return [(bill.config, bill.cost()) for bill in self._bills.values()]

    def _add_pairwise(self, rules: Sequence[StopRule]) -> None:
        found = {
            c: items
            for rule in rules
            for c, items in zip(rule.comparisons, self._forecasts_of(rule), strict=True)
        }
        # One rating serves every pair that its model is in.
        reach: dict[Hashable, list[ItemForecast]] = defaultdict(list)
        for c, items in found.items():
            for shown in ({c.model}, {c.anchor}, {c.model, c.anchor}):
                reach[c.language, frozenset(shown)].append(items)
        furthest = {key: ItemForecast.furthest(some) for key, some in reach.items()}

        def needs(case: Case, request: tuple[int, ...]) -> _Need:
            shown = frozenset(case.models[slot] for slot in request)
            items = furthest[case.stratum.language, shown]
            return _Need(case.position < items.least, items.chance_of(case.position))

        def needs_severity(case: Case, request: tuple[int, ...]) -> _Need:
            assert isinstance(case, SeverityCase)
            decided = 1 - ASSUMED_TIES if _is_unjudged(case.compared.case) else 1
            return _Need(False, decided * needs(case, request).chance)

        def add(jobs: Sequence[Job], needs: _Needs) -> None:
            self._add((shared(asks, rules[0], self._strata) for asks in ask(jobs)), needs)

        for look in count():
            jobs = [(c, job) for c, far in found.items() for job in self._jobs(c, far.most, look)]
            if not jobs:
                return
            add([job for _, job in jobs], needs)
            tested = ((self._strata[c[:2]], c, job) for c, job in jobs)
            add([_severity(d, job) for d, c, job in tested if d.tests_harm(c)], needs_severity)

    def _forecasts_of(self, rule: StopRule) -> list[ItemForecast]:
        known, conclusions = drive(sample(rule, self._strata), self._answer_from_store)
        if all(conclusion.finished for conclusion in conclusions):
            return [ItemForecast(len(seen), len(seen), np.array([len(seen)])) for seen in known]
        parts = [self._strata[c.task, c.language] for c in rule.comparisons]
        key = tuple(
            (data.frame(c).schedule, data.tests_harm(c), len({*data.clusters.keys}), seen.tobytes())
            for data, c, seen in zip(parts, rule.comparisons, known, strict=True)
        )
        rates = any(
            parts[0].traits[j].rates_outputs for j in parts[0].judges_of(rule.comparisons[0])
        )
        if (key, rates) not in self._forecasts:
            configs = [data.config for data in parts]
            self._forecasts[key, rates] = forecast_items(
                rule, configs, known, self._simulate, rates
            )
        return self._forecasts[key, rates]

    def _jobs(self, comparison: Comparison, most: int, look: int) -> list[Job]:
        data = self._strata[comparison.task, comparison.language]
        size = data.config.stop.look if rule_of(data.config.stop).stops_early else max(most, 1)
        cases = data.cases(comparison.pair, look * size, min((look + 1) * size, most))
        by_judge = grouped(cases, lambda case: data.judges_for(comparison, case)[0])
        return [Job(judge, data.evaluators[judge], some) for judge, some in by_judge.items()]

    def _add(self, rounds: Iterable[list[list[Ask]]], needs: _Needs) -> None:
        for number, asks in enumerate(rounds):
            for one in chain.from_iterable(asks):
                # Whether a further round comes depends on the answers.
                self._bill(one).add(one, needs, may_be_certain=not number)

    def _answer_from_store(self, one: Ask) -> None:
        for case, _, _, stored in self._bill(one).look_up(one):
            case.answers[one.turn] = stored

    def _bill(self, one: Ask) -> _JudgeBill:
        return self._bills[one.cases[0].stratum.judges[one.judge].fingerprint]


def _is_unjudged(case: Case) -> bool:
    return any(answer is _UNKNOWN for answer in case.answers)


def _severity(data: StratumData, job: Job) -> Job:
    """The questions on severity that follow a job. A case not yet judged counts as a loss."""
    verdicts = (
        Result(case, "loss") if _is_unjudged(case) else job.evaluator.result(case)
        for case in job.cases
    )
    return data.severity(job.name, verdicts)
