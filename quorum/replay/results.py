"""The results table of a stored run: the loop gets the stored answers, and stops as it did."""

from collections.abc import Iterator, Mapping, Sequence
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
from quorum.stopping.comparisons import Comparison, Conclusion, Outcomes
from quorum.stopping.conclusions import conclude_share
from quorum.store import Store
from quorum.store.uses import Answers, UsedAnswers, output_gaps, used_items, used_outputs
from quorum.tables.results import CHECKS
from quorum.tables.run import Compared, StratumTables
from quorum.tables.stratum import StratumId

# Items. Results take ten times the memory until they are in a table.
_CHECKED_AT_ONCE = 2000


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
        kept: list[list[Judged]] = [[] for _ in rule.comparisons]
        answers = strata[rule.comparisons[0][:2]].earlier
        answers.release(but={comparison[:2] for comparison in rule.comparisons})
        seen, conclusions = drive(sample(rule, strata, kept), partial(answer_from, answers))
        for c, items, outcomes, end in zip(rule.comparisons, kept, seen, conclusions, strict=True):
            parts = _compared(strata[c[:2]], tables[c[:2]], c, items, outcomes, end)
            found |= {part.comparison: part for part in parts}
    for key, stratum in tables.items():
        pairs = stratum.config.pairs
        planned = (Comparison(*key, *pair, j) for pair in pairs for j in stratum.traits)
        stratum.comparisons.extend(found[c] for c in planned if c in found)
    return list(tables.values())


def _scored(data: StoredStratum, labels: Sequence[Label]) -> StratumTables:
    """All of a stratum's tables but its comparisons, as a stop rule may span several strata."""
    scores = {job: _rows(data.scoring(*job), job[1], data.earlier) for job in data.scored}
    data.earlier.release()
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


def _compared(
    data: StratumData,
    tables: StratumTables,
    comparison: Comparison,
    items: Sequence[Judged],
    outcomes: Outcomes,
    found: Conclusion,
) -> Iterator[Compared]:
    """The comparison itself, or under `panel=rotate` each judge's share of it."""
    by_judge = grouped(items, lambda item: item.judge)
    rows = {
        judge: results_table(
            judge, comparison[2:4], [r for item in by_judge.get(judge, ()) for r in item.results]
        )
        for judge in data.judges_of(comparison)
    }
    frame = tables.frame_of(comparison, data.asks_one_order(comparison))
    whole = Compared(frame, outcomes, found, pa.concat_tables(rows.values()))
    if data.tests_harm(comparison):
        results = [result for item in items for result in item.severity]
        table = results_table(comparison.judge, comparison[2:4], results)
        whole = replace(whole, harms=harms_of(items), severity=table)
    if comparison.judge in rows:
        yield whole
        return
    for judge, table in rows.items():
        own, positions = comparison._replace(judge=judge), np.unique(table["position"].to_numpy())
        frame = tables.frame_of(own, data.asks_one_order(own))
        concluded = conclude_share(frame, positions, outcomes, found)
        yield Compared(frame.take(positions), outcomes[positions], concluded, table, whole)


def checked_rows(data: StratumData, checks: Checks, model: str) -> pa.Table:
    """A model's rows from the checks."""
    starts = range(0, len(data.items) or 1, _CHECKED_AT_ONCE)
    parts = (data.cases((model,), start, start + _CHECKED_AT_ONCE) for start in starts)
    return pa.concat_tables(_rows(Job(CHECKS, checks, cases), model, {}) for cases in parts)


def _rows(job: Job, model: str, answers: Answers) -> pa.Table:
    (results,) = drive(evaluate([job]), partial(answer_from, answers))
    return results_table(job.name, [model], results)
