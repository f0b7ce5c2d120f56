"""What a run would still cost, at least and at most. It makes no call and needs no Ray."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from quorum.config.judge import JudgeConfig
from quorum.config.plan import Stratum
from quorum.generation.requests import ModelWork
from quorum.judging.budget import unsettled_usd
from quorum.judging.cache import JudgmentCache
from quorum.judging.estimate import Estimate, estimate
from quorum.judging.prices import cost, worst_cost
from quorum.judging.prompts import judgment_key
from quorum.judging.providers.base import Usage
from quorum.judging.tokens import BYTES_PER_TOKEN, size_of
from quorum.pipeline.prepare import Prepared
from quorum.records.calls import Call
from quorum.records.judgments import Judgment, Question
from quorum.sampling.bench import question_for
from quorum.sampling.comparisons import Comparison, Outcomes, Sampler
from quorum.sampling.order import shown_first
from quorum.sampling.replay import conclude_from
from quorum.sampling.rules import samplers
from quorum.sampling.swaps import identical, needs_swap, outcome, reconcile
from quorum.sampling.view import Order


@dataclass
class JudgeForecast:
    config: JudgeConfig
    # The stop rule ends as early as it can, or as late.
    least: Estimate = field(default_factory=Estimate)
    most: Estimate = field(default_factory=Estimate)
    stored: int = 0
    # Judgments already stored, or counted above: none is paid for twice.
    seen: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Forecast:
    judges: list[JudgeForecast]
    hosted: dict[str, Estimate]
    spent_usd: float
    budget_usd: float | None

    @property
    def least(self) -> Estimate:
        return sum((*(judge.least for judge in self.judges), *self.hosted.values()), Estimate())

    @property
    def most(self) -> Estimate:
        return sum((*(judge.most for judge in self.judges), *self.hosted.values()), Estimate())

    @property
    def fits_budget(self) -> bool:
        most = self.most.most_usd
        return self.budget_usd is None or (most or 0) + self.spent_usd <= self.budget_usd


def forecast(prepared: Prepared) -> Forecast:
    forecaster = _Forecaster(prepared)
    strata = list(prepared.study.strata.values())
    ids = {key: [item.item_id for item in items] for key, items in prepared.study.items.items()}
    for sampler in samplers([stratum for stratum in strata if "pairwise" in stratum.stages], ids):
        forecaster.add_pairwise(sampler)
    for stratum in strata:
        if "pointwise" in stratum.stages:
            forecaster.add_pointwise(stratum)
    hosted = {
        work.model.name: _hosted(work) for work in prepared.book.work() if work.model.endpoint
    }
    paid = sum(usd or 0 for (usd,) in prepared.store.rows(Call, ["usd"]))
    spent = paid + sum(unsettled_usd(prepared.store).values())
    return Forecast(list(forecaster.judges.values()), hosted, spent, prepared.plan.budget_usd)


def _hosted(work: ModelWork) -> Estimate:
    """Each turn sends the conversation so far. A reply is taken to use a third of its cap."""
    assert work.model.endpoint is not None
    endpoint, total = work.model.endpoint, Estimate()
    for request in work.requests:
        cap = request.sampling.max_tokens
        for turn in range(len(request.turns)):
            size = size_of(request.system, *request.turns[: turn + 1])
            usual = Usage(round(size / BYTES_PER_TOKEN + turn * cap / 3), cap // 3)
            most = size + turn * cap, cap
            usd, most_usd = cost(endpoint, usual), worst_cost(endpoint, *most)
            total += Estimate(1, usual.input_tokens, usual.output_tokens, usd, *most, most_usd)
    return total


@dataclass(frozen=True, slots=True)
class _Ask:
    position: int
    swap_run: int
    key: str
    question: Question
    stored: Judgment | None


class _Forecaster:
    def __init__(self, prepared: Prepared) -> None:
        self._study = prepared.study
        self._texts = {
            (column.stratum.task, column.stratum.language, column.model): prepared.book.texts(
                column
            )
            for column in prepared.book.columns
        }
        self.judges = {judge.fingerprint: JudgeForecast(judge) for judge in prepared.judges}
        self._caches = {j.fingerprint: JudgmentCache(j, prepared.store) for j in prepared.judges}

    def add_pairwise(self, sampler: Sampler) -> None:
        asks, known = zip(*map(self._pair, sampler.comparisons), strict=True)
        settled, conclusions = conclude_from(sampler, known)
        is_settled = all(conclusion.status != "incomplete" for conclusion in conclusions)
        limits = [
            self._study.strata[c.task, c.language].pairwise_limit for c in sampler.comparisons
        ]
        fewest, _ = conclude_from(sampler, list(map(_most_one_sided, known, limits)))
        for index, comparison in enumerate(sampler.comparisons):
            stratum = self._study.strata[comparison.task, comparison.language]
            most = len(settled[index]) if is_settled else limits[index]
            reachable = [ask for ask in asks[index] if ask.position < most]
            self._add(stratum, comparison.judge, reachable, len(fewest[index]))

    def add_pointwise(self, stratum: Stratum) -> None:
        for name, judge in stratum.judges.items():
            for model in stratum.models:
                asks = [
                    self._ask(stratum, judge, position, 0, text, None)
                    for position in range(stratum.pointwise_limit)
                    for text in self._outputs(stratum, model, position)
                ]
                self._add(stratum, name, asks, stratum.pointwise_limit)

    def _add(self, stratum: Stratum, name: str, asks: Sequence[_Ask], fewest: int) -> None:
        judge = self.judges[stratum.judges[name].fingerprint]
        look = max(stratum.stop.look, judge.config.pack if stratum.stop.rule == "all" else 1)
        turns: dict[tuple[int, int], list[Question]] = defaultdict(list)
        for ask in asks:
            if ask.key not in judge.seen:
                judge.seen.add(ask.key)
                if ask.stored:
                    judge.stored += 1
                else:
                    turns[ask.position // look * look, ask.swap_run].append(ask.question)
        for (start, swap_run), questions in turns.items():
            turn = estimate(judge.config, questions)
            judge.most += turn
            if start < fewest and not (swap_run and stratum.stop.skip_second_on_tie):
                judge.least += turn

    def _pair(self, comparison: Comparison) -> tuple[list[_Ask], Outcomes]:
        """All that a comparison may ask, and the outcomes that are stored for its first items."""
        stratum = self._study.strata[comparison.task, comparison.language]
        judge = stratum.judges[comparison.judge]
        items = self._study.items[comparison.task, comparison.language]
        asks: list[_Ask] = []
        known: list[float] = []
        for position, item in enumerate(items[: stratum.pairwise_limit]):
            verdicts = []
            sides = (
                self._outputs(stratum, m, position) for m in (comparison.model, comparison.anchor)
            )
            for ours, theirs in zip(*sides, strict=True):
                first = shown_first(stratum.seed, item.source, ours, theirs)
                orders: list[Order | None] = []
                for model_first in () if identical(ours, theirs) else (first, not first):
                    a, b = (ours, theirs) if model_first else (theirs, ours)
                    asks.append(self._ask(stratum, judge, position, len(orders), a, b))
                    stored = asks[-1].stored
                    orders.append(order := Order(model_first, stored) if stored else None)
                    if order and not needs_swap(order, stratum.stop.skip_second_on_tie):
                        break
                if all(orders):
                    verdicts.append(reconcile(position, 0, tuple(filter(None, orders))))
            if len(known) == position and len(verdicts) == stratum.samples:
                known.append(outcome(verdicts))
        return asks, np.array(known, float)

    def _ask(
        self,
        stratum: Stratum,
        judge: JudgeConfig,
        position: int,
        swap_run: int,
        a: str,
        b: str | None,
    ) -> _Ask:
        item = self._study.items[stratum.task, stratum.language][position]
        question = question_for(stratum, judge, item, a, b)
        key = judgment_key(judge, question)
        return _Ask(position, swap_run, key, question, self._caches[judge.fingerprint].get(key))

    def _outputs(self, stratum: Stratum, model: str, position: int) -> Iterator[str]:
        """For outputs that do not exist yet, a distinct text of about the length to expect."""
        texts = self._texts[stratum.task, stratum.language, model]
        if position < len(texts):
            return iter(texts[position])
        item = self._study.items[stratum.task, stratum.language][position]
        task = stratum.definition
        answer = "word " * (task.sampling.max_tokens // 2) * max(1, len(item.turns))
        text = item.reference or (item.source if task.kind == "translation" else answer)
        return (f"{text} {model} {sample}" for sample in range(stratum.samples))


def _most_one_sided(known: Outcomes, limit: int) -> Outcomes:
    """The known outcomes, and then only wins for whoever leads."""
    leader = float(np.sum(known == 1) >= np.sum(known == 0))
    return np.append(known, np.full(limit - len(known), leader))
