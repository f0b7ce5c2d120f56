"""The results table of a stored run: the loop gets the stored answers, and stops as it did."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from quorum.config.plan import Plan
from quorum.core.grouping import grouped
from quorum.datasets.prompts import checks_for
from quorum.evaluators.base import Case, Evaluator
from quorum.evaluators.checks.evaluator import Checks
from quorum.evaluators.results import results_table
from quorum.records.labels import Label
from quorum.replay.labels import match_labels
from quorum.sequential.loop import (
    Job,
    Judged,
    StratumData,
    answer_from,
    drive,
    evaluate,
    harms_of,
    sample,
    stop_rules,
)
from quorum.stopping.comparisons import Comparison
from quorum.stopping.conclusions import conclude_share
from quorum.stopping.rule import StopRule
from quorum.store import Store
from quorum.store.uses import BLOCK_ITEMS, UsedAnswers, output_gaps, used_items, used_outputs
from quorum.tables.results import CHECKS
from quorum.tables.run import Compared, StratumTables
from quorum.tables.stratum import StratumId

# An evaluator and a model.
_Rated = tuple[str, str]


@dataclass(frozen=True)
class StoredStratum(StratumData):
    earlier: UsedAnswers = field(kw_only=True)
    checks: Checks = field(kw_only=True)

    @cached_property
    def evaluators(self) -> Mapping[str, Evaluator]:
        """Without judges the checks compare the models. They ask nobody, so only a replay does."""
        config = self.config
        # A translation's checks find rare faults, and its corpus metrics say more of its quality.
        is_scored = config.metrics and config.definition.traits.translates
        if config.judges or is_scored or not config.pairs:
            return super().evaluators
        has_checks = any(checks_for(config.definition, item) for item in self.items)
        return {CHECKS: self.checks} if has_checks else {}

    def cases_with_gaps(self, models: tuple[str, ...], start: int, stop: int) -> list[Case]:
        """Where a server gave no output at all, the work counts as not done."""
        is_served = all(self.outputs.get(model) for model in models)
        return super().cases_with_gaps(models, start, stop) if is_served else []


def stored_strata(store: Store, plan: Plan) -> dict[StratumId, StoredStratum]:
    """The items, outputs and answers that a run has used."""
    items, outputs, answers = used_items(store), used_outputs(store), UsedAnswers(store)
    gaps, checks, strata = output_gaps(store), Checks(), dict[StratumId, StoredStratum]()
    for config in plan.strata:
        key = config.task, config.language
        listed = items.get(key, [])
        # A damaged file takes with it whatever was built on its rows.
        made = {
            model: {s: o for s, o in outputs.get((*key, model), {}).items() if s[0] < len(listed)}
            for model in config.models
        }
        failed = {model: gaps.get((*key, model), {}) for model in config.models}
        strata[key] = StoredStratum(
            config, listed, made, earlier=answers, gaps=failed, checks=checks
        )
    return strata


def replay(
    strata: Mapping[StratumId, StoredStratum], labels: Sequence[Label] = ()
) -> list[StratumTables]:
    """Only one stop rule's strata have their answers as records. The tables refer to none."""
    by_language = grouped(labels, lambda label: label.language)
    tables = {
        key: _scored(data, by_language.get(data.config.language, ()))
        for key, data in strata.items()
    }
    found: dict[Comparison, Compared] = {}
    for rule in stop_rules(strata):
        found |= {one.comparison: one for one in _compared(rule, strata, tables)}
    for key, stratum in tables.items():
        pairs = stratum.config.pairs
        planned = (Comparison(*key, *pair, j) for pair in pairs for j in stratum.traits)
        stratum.comparisons.extend(found[c] for c in planned if c in found)
    return list(tables.values())


def _scored(data: StoredStratum, labels: Sequence[Label]) -> StratumTables:
    """All of a stratum's tables but its comparisons, as a stop rule may span several strata."""
    scores = _in_blocks(data, data.scored, lambda job, *ends: data.scoring(*job, *ends))
    return StratumTables(
        data.config,
        data.items,
        data.outputs,
        gaps=data.gaps,
        traits=data.traits,
        scores=scores,
        is_scored=all(
            len(rows) == len(data.scored_positions(judge)) * data.config.samples
            for (judge, _), rows in scores.items()
        ),
        run_checks=partial(
            checked_rows, StratumData(data.config, data.items, data.outputs), data.checks
        ),
        labels=match_labels(data, labels),
    )


class _Rows:
    """One comparison's rows, which go into tables once there is a block of them."""

    def __init__(self, data: StratumData, comparison: Comparison) -> None:
        self._data, self._comparison = data, comparison
        self._items: list[Judged] = []
        self.by_judge: dict[str, list[pa.Table]] = {j: [] for j in data.judges_of(comparison)}
        self.severity: list[pa.Table] = []
        self.harms = np.empty(0)

    def add(self, items: Sequence[Judged]) -> bool:
        """Whether they completed a block."""
        self._items += items
        if is_full := len(self._items) >= BLOCK_ITEMS:
            self.flush()
        return is_full

    def flush(self) -> None:
        items, self._items, pair = self._items, [], self._comparison.pair
        for judge, tables in self.by_judge.items():
            results = [result for item in items if item.judge == judge for result in item.results]
            tables.append(results_table(judge, pair, results))
        if self._data.tests_harm(self._comparison):
            results = [result for item in items for result in item.severity]
            self.severity.append(results_table(self._comparison.judge, pair, results))
            self.harms = np.append(self.harms, harms_of(items))


def _compared(
    rule: StopRule,
    strata: Mapping[StratumId, StoredStratum],
    tables: Mapping[StratumId, StratumTables],
) -> Iterator[Compared]:
    """Each of a rule's comparisons, or under `panel=rotate` each judge's share of it."""
    kept = [_Rows(strata[c[:2]], c) for c in rule.comparisons]
    answers = strata[rule.comparisons[0][:2]].earlier
    own_strata = {comparison[:2] for comparison in rule.comparisons}
    answers.release(but=own_strata)

    def keep(index: int, items: list[Judged]) -> None:
        if kept[index].add(items):
            answers.release(but=own_strata)

    seen, conclusions = drive(sample(rule, strata, keep), partial(answer_from, answers))
    for c, own, outcomes, found in zip(rule.comparisons, kept, seen, conclusions, strict=True):
        own.flush()
        data, frame_of = strata[c[:2]], tables[c[:2]].frame_of
        rows = {judge: pa.concat_tables(parts) for judge, parts in own.by_judge.items()}
        frame = frame_of(c, data.asks_one_order(c))
        whole = Compared(frame, outcomes, found, pa.concat_tables(rows.values()))
        if own.severity:
            whole = replace(whole, harms=own.harms, severity=pa.concat_tables(own.severity))
        if c.judge in rows:
            yield whole
            continue
        for judge, table in rows.items():
            share, positions = c._replace(judge=judge), np.unique(table["position"].to_numpy())
            frame = frame_of(share, data.asks_one_order(share))
            concluded = conclude_share(frame, positions, outcomes, found)
            yield Compared(frame.take(positions), outcomes[positions], concluded, table, whole)


def checked_rows(data: StratumData, checks: Checks) -> dict[str, pa.Table]:
    """Each model's rows from the checks."""
    jobs = [(CHECKS, model) for model in data.outputs]
    rows = _in_blocks(
        data, jobs, lambda job, *ends: Job(CHECKS, checks, data.cases(job[1:], *ends))
    )
    return {model: table for (_, model), table in rows.items()}


def _in_blocks(
    data: StratumData, wanted: Sequence[_Rated], job_for: Callable[[_Rated, int, int], Job]
) -> dict[_Rated, pa.Table]:
    """The rows on single outputs. `job_for` also takes the ends of a block of items."""
    parts: dict[_Rated, list[pa.Table]] = {rated: [] for rated in wanted}
    for start in range(0, len(data.items) or 1, BLOCK_ITEMS):
        for rated, tables in parts.items():
            job = job_for(rated, start, start + BLOCK_ITEMS)
            (results,) = drive(evaluate([job]), partial(answer_from, data.earlier))
            tables.append(results_table(job.name, rated[1:], results))
        if isinstance(data, StoredStratum):
            data.earlier.release()
    return {rated: pa.concat_tables(tables) for rated, tables in parts.items()}
