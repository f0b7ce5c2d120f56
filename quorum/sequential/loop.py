"""The one loop: a stop rule picks the next items, and an evaluator turns them into results.

It does no I/O. It yields what it needs answered, and whoever drives it fills the answers in: from
judges in a run, from the store in a report, or from nobody in a plan. What stays unanswered ends
the loop there.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, product, takewhile
from typing import NamedTuple, TypeVar

import numpy as np

from quorum.config.judge import PANEL
from quorum.core.grouping import grouped
from quorum.evaluators.base import Case, Evaluator, Result
from quorum.evaluators.registry import evaluator_for
from quorum.evaluators.severity import Severity, SeverityCase, filed_under
from quorum.records.judgments import Judgment, Missing
from quorum.sequential.rotation import judges_in_turn
from quorum.stopping.comparisons import Comparison, Conclusion, Outcomes
from quorum.stopping.frame import SamplingFrame
from quorum.stopping.registry import rule_of
from quorum.stopping.rule import StopRule, rules_over
from quorum.store.uses import BLOCK_ITEMS, Answers
from quorum.tables.declarations import Traits
from quorum.tables.labels import VERDICT_VALUES
from quorum.tables.stratum import StratumId, StratumTexts

T = TypeVar("T")


@dataclass(frozen=True)
class StratumData(StratumTexts):
    """A stratum as the loop needs it: with its evaluators, and the cases that they are given."""

    # The answers that the run has stored already.
    earlier: Answers = field(default_factory=dict, kw_only=True)

    @cached_property
    def evaluators(self) -> Mapping[str, Evaluator]:
        return {name: evaluator_for(judge) for name, judge in self.config.judges.items()}

    @cached_property
    def traits(self) -> dict[str, Traits]:
        return {name: evaluator.traits for name, evaluator in self.evaluators.items()}

    @cached_property
    def rotating(self) -> list[str]:
        """The judges that share the items between them. A metric sees all, as it costs nothing."""
        names = [name for name, judge in self.traits.items() if judge.costs_money]
        return names if self.config.panel == "rotate" and names[1:] else []

    @property
    def to_sample(self) -> list[Comparison]:
        """What the stop rule samples. Judges that rotate are sampled as one, the panel."""
        config = self.config
        judges = dict.fromkeys(PANEL if name in self.rotating else name for name in self.traits)
        pairs = config.pairs if "pairwise" in config.stages else ()
        every = (Comparison(config.task, config.language, *p, j) for p in pairs for j in judges)
        return [c for c in every if self._may_rate(self.judges_of(c), c.model, c.anchor)]

    def _may_rate(self, judges: Sequence[str], *models: str) -> bool:
        """A reference is not scored against itself."""
        return {*models}.isdisjoint(self.config.reference_models) or not any(
            self.evaluators[judge].reads_reference(self.config) for judge in judges
        )

    def judges_of(self, comparison: Comparison) -> list[str]:
        return self.rotating if comparison.judge == PANEL else [comparison.judge]

    def judges_for(self, comparison: Comparison, case: Case) -> list[str]:
        """Who is asked about a case, each in turn until one answers."""
        if comparison.judge != PANEL:
            return [comparison.judge]
        judges = judges_in_turn(self.rotating, case.position)
        # An item that another judge took over in an earlier start of the run stays with that one.
        return next(([name] for name in judges if self._has_answered(name, case)), judges)

    def _has_answered(self, judge: str, case: Case) -> bool:
        job = Job(judge, self.evaluators[judge], [unasked(case)])
        return bool(self.earlier and drive(evaluate([job]), partial(answer_from, self.earlier))[0])

    def cases(self, models: tuple[str, ...], start: int, stop: int) -> list[Case]:
        """A case for each sample of these items, where all the models have an output."""
        columns = [self.outputs.get(model, {}) for model in models]
        slots = [*product(range(start, min(stop, len(self.items))), range(self.config.samples))]
        found = zip(*(map(column.get, slots) for column in columns), strict=True)
        return [
            Case(self.config, self.items[position], position, sample, models, outputs)
            for (position, sample), outputs in zip(slots, found, strict=True)
            if all(outputs)
        ]

    def cases_with_gaps(self, models: tuple[str, ...], start: int, stop: int) -> list[Case]:
        """Also a case without outputs wherever a server failed, which counts as missing."""
        cases, stop = self.cases(models, start, stop), min(stop, len(self.items))
        failed = {slot for m in models for slot in self.gaps.get(m, ()) if start <= slot[0] < stop}
        cases += [Case(self.config, self.items[slot[0]], *slot, models, ()) for slot in failed]
        return sorted(cases, key=lambda case: (case.position, case.sample)) if failed else cases

    def frame(self, comparison: Comparison) -> SamplingFrame:
        frame = self.frame_of(comparison, self.asks_one_order(comparison))
        return replace(frame, tests_harm=self.tests_harm(comparison))

    def tests_harm(self, comparison: Comparison) -> bool:
        """A metric cannot tell a serious error from a slight one."""
        stop, judge = self.config.stop, self.traits.get(comparison.judge)
        has_limit = stop.harm and "harm" in rule_of(stop).settings
        return bool(has_limit and judge and judge.needs_provider)

    def severity(self, judge: str, verdicts: Iterable[Result]) -> "Job":
        return Job(judge, Severity(self.traits[judge]), list(map(SeverityCase.after, verdicts)))

    def asks_one_order(self, comparison: Comparison) -> bool:
        judges = (self.traits.get(name) for name in self.judges_of(comparison))
        return any(judge and judge.asks_one_order(self.config) for judge in judges)

    def scoring(self, judge: str, model: str, start: int = 0, stop: int = sys.maxsize) -> "Job":
        """One judge's pointwise scores of one model, on all items or on some."""
        own = self.scored_positions(judge)
        cases = self.cases_with_gaps((model,), start, min(stop, max(own, default=-1) + 1))
        return Job(judge, self.evaluators[judge], [case for case in cases if case.position in own])

    @property
    def scored(self) -> list[tuple[str, str]]:
        """Each judge and model of the pointwise stage."""
        config = self.config
        judges = [j for j in config.judges if "pointwise" in config.stages or self._rates_all(j)]
        return [
            (j, model) for j, model in product(judges, config.models) if self._may_rate([j], model)
        ]

    def scored_positions(self, judge: str) -> Collection[int]:
        """The items that a judge scores. They are fixed, so that their mean is unbiased."""
        asked = self.config.pointwise_limit if "pointwise" in self.config.stages else 0
        every = range(max(asked, self.config.pairwise_limit if self._rates_all(judge) else 0))
        if judge not in self.rotating:
            return every
        return {at for at in every if judges_in_turn(self.rotating, at)[0] == judge}

    def _rates_all(self, judge: str) -> bool:
        every_item = "pairwise" in self.config.stages and not rule_of(self.config.stop).stops_early
        return every_item and self.traits[judge].rates_outputs


class Job(NamedTuple):
    """Cases of one model or pair, for the evaluator of this name."""

    name: str
    evaluator: Evaluator
    cases: Sequence[Case]


class Ask(NamedTuple):
    """Requests that may share calls: each case's `requests[turn]`, for its `answers[turn]`."""

    judge: str
    cases: Sequence[Case]
    turn: int


class Judged(NamedTuple):
    """One item of a comparison: who judged it, and a result for each of its samples."""

    judge: str
    results: Sequence[Result]
    # The same by serious errors alone, where the stop rule tests them.
    severity: Sequence[Result] = ()


# Each round has, for every job that needs anything, one Ask per turn.
Steps = Generator[list[list[Ask]], None, T]


def stop_rules(strata: Mapping[StratumId, StratumData]) -> list[StopRule]:
    """The pairwise stage: rules that together cover every pair and judge once."""
    return rules_over(data.frame(c) for data in strata.values() for c in data.to_sample)


def unasked(case: Case) -> Case:
    return replace(case, requests=[], answers=[])


def stored_answer(
    answers: Answers, where: tuple[str, str, str], case: Case, turn: int
) -> Judgment | Missing | None:
    """What a run has stored for a request. `where` is its task, its language and its judge."""
    asked = *where, *case.shown(case.requests[turn]), case.position // BLOCK_ITEMS
    return answers.get(asked, {}).get((case.position, case.sample))


def answer_from(answers: Answers, ask: Ask) -> None:
    """Fills in the answers that a run has stored, as `stored_answer` would one by one."""
    first, turn = ask.cases[0], ask.turn
    where = first.stratum.task, first.stratum.language, filed_under(ask.judge, first)
    blocks = grouped(ask.cases, lambda case: (case.requests[turn], case.position // BLOCK_ITEMS))
    for (request, block), cases in blocks.items():
        stored = answers.get((*where, *first.shown(request), block), {})
        for case in cases:
            case.answers[turn] = stored.get((case.position, case.sample))


def ask(jobs: Sequence[Job]) -> Steps[None]:
    """Puts every request, in rounds, as an evaluator may ask again in the light of an answer."""
    while True:
        asks = []
        for name, evaluator, cases in jobs:
            by_turn = defaultdict(list)
            for case in cases:
                is_due = all(case.answers) and not case.lacks_output
                for request in evaluator.requests(case) if is_due else ():
                    answer = _unanswerable(evaluator, case)
                    if answer is None:
                        by_turn[len(case.requests)].append(case)
                    case.requests.append(request)
                    case.answers.append(answer)
            if by_turn:
                asks.append([Ask(name, some, turn) for turn, some in by_turn.items()])
        if not asks:
            return
        yield asks


def _unanswerable(evaluator: Evaluator, case: Case) -> Missing | None:
    """An item without a needed reference is missing, and nobody is asked about it."""
    lacks = evaluator.traits.needs_reference and not (case.item.reference or "").strip()
    return Missing("no_reference") if lacks else None


def evaluate(jobs: Sequence[Job]) -> Steps[list[list[Result]]]:
    """For each job, the results of the cases whose requests were all answered."""
    yield from ask(jobs)
    return [[_result(job.evaluator, c) for c in job.cases if all(c.answers)] for job in jobs]


def _result(evaluator: Evaluator, case: Case) -> Result:
    if case.lacks_output:
        return Result(case, "missing" if case.is_pair else None, error="no_output")
    return evaluator.result(case)


def sample(
    rule: StopRule,
    strata: Mapping[StratumId, StratumData],
    keep: Callable[[int, list[Judged]], None] | None = None,
    before_look: Callable[[Sequence[int]], Steps[None]] | None = None,
) -> Steps[tuple[list[Outcomes], list[Conclusion]]]:
    """Evaluates a rule's comparisons until it stops.

    `keep` gets a comparison's index and its new items, a block at a time.
    `before_look` gets each look's item counts before its outputs are read, to have them generated.
    """
    parts = [(strata[c.task, c.language], c) for c in rule.comparisons]
    harms = [np.empty(0) if frame.tests_harm else None for frame in rule.frames]
    tested = [index for index, frame in enumerate(rule.frames) if frame.tests_harm]

    def extend(seen: Sequence[Outcomes], counts: Sequence[int]) -> Steps[list[Outcomes]]:
        wanted = [
            (data, c, data.cases_with_gaps((c.model, c.anchor), len(old), count))
            for (data, c), old, count in zip(parts, seen, counts, strict=True)
        ]
        extended, found = [], (yield from _judge_items(wanted))
        yield from _add_severity([(*parts[i], found[i]) for i in tested])
        for index, judged in enumerate(found):
            # A rule must see items in the run's order, so those after a gap wait.
            due = range(len(seen[index]), counts[index])
            items = [judged[at] for at in takewhile(judged.__contains__, due)]
            extended.append(np.append(seen[index], [_outcome(item.results) for item in items]))
            if (known := harms[index]) is not None:
                harms[index] = np.append(known, harms_of(items))
            if keep:
                keep(index, items)
        return extended

    seen = [np.empty(0) for _ in parts]
    while (counts := rule.given(harms).next_look(seen)) is not None:
        if before_look:
            yield from before_look(counts)
        # A judge gets a whole look at once, as it would stand idle between blocks.
        step = BLOCK_ITEMS if keep else sys.maxsize
        for _ in range(0, max(n - len(old) for old, n in zip(seen, counts, strict=True)), step):
            due = [min(n, len(old) + step) for old, n in zip(seen, counts, strict=True)]
            seen = yield from extend(seen, due)
        if list(map(len, seen)) != counts:
            return seen, rule.given(harms).conclude(seen, finished=False)
    return seen, rule.given(harms).conclude(seen, finished=True)


def _judge_items(
    wanted: Sequence[tuple[StratumData, Comparison, Sequence[Case]]],
) -> Steps[list[dict[int, Judged]]]:
    """Each comparison's items by position. What a judge leaves unanswered goes to the next."""
    judged: list[dict[int, Judged]] = [{} for _ in wanted]
    waiting = [
        (index, data.judges_for(c, item[0]), item)
        for index, (data, c, cases) in enumerate(wanted)
        for item in grouped(cases, lambda case: case.position).values()
        if len(item) == data.config.samples
    ]
    while waiting:
        cases: dict[tuple[int, str], list[Case]] = defaultdict(list)
        for index, (judge, *_), item in waiting:
            cases[index, judge] += item
        yield from ask([Job(j, wanted[i][0].evaluators[j], some) for (i, j), some in cases.items()])
        unanswered = []
        for index, (judge, *others), item in waiting:
            if all(all(case.answers) for case in item):
                results = [_result(wanted[index][0].evaluators[judge], case) for case in item]
                judged[index][item[0].position] = Judged(judge, results)
            elif others:
                unanswered.append((index, others, list(map(unasked, item))))
        waiting = unanswered
    return judged


def _add_severity(
    parts: Sequence[tuple[StratumData, Comparison, dict[int, Judged]]],
) -> Steps[None]:
    """An item whose severity stays unanswered is taken out, as not yet judged."""
    jobs = [
        data.severity(c.judge, (result for item in items.values() for result in item.results))
        for data, c, items in parts
    ]
    for (data, _, items), results in zip(parts, (yield from evaluate(jobs)), strict=True):
        by_item = grouped(results, lambda result: result.case.position)
        for at in list(items):
            if len(by_item.get(at, ())) == data.config.samples:
                items[at] = items[at]._replace(severity=by_item[at])
            else:
                del items[at]


def harms_of(items: Sequence[Judged]) -> Outcomes:
    return np.array([_outcome(item.severity) for item in items], float)


def drive(steps: Steps[T], answer: Callable[[Ask], None]) -> T:
    """Runs the loop to its end, with answers that need no waiting."""
    while True:
        try:
            asks = next(steps)
        except StopIteration as end:
            return end.value
        for one in chain.from_iterable(asks):
            answer(one)


def _outcome(samples: Sequence[Result]) -> float:
    """One item is one piece of evidence: the majority over its judged samples."""
    values = [VERDICT_VALUES[one.verdict] for one in samples if one.verdict in VERDICT_VALUES]
    if len(values) < 2:
        return values[0] if values else math.nan
    lead = values.count(1) - values.count(0)
    return 0.5 if lead == 0 else float(lead > 0)
