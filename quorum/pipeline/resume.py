"""Whether settings continue a stored run, or would change what it measures."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from quorum.config.base import Settings
from quorum.config.judge import MEASURING_SETTINGS, JudgeConfig
from quorum.config.plan import STAGES, Plan, Stratum
from quorum.config.stop import RECORDED
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.identity import continuing_judge, new_scope
from quorum.pipeline.workload import Workload
from quorum.records.calls import BatchMember, Call
from quorum.records.uses import ItemUse, JudgmentUse, OutputUse
from quorum.replay.results import replay, stored_strata
from quorum.stopping.registry import rule_of
from quorum.store import Store
from quorum.tables.results import judgments_of
from quorum.tables.stratum import StratumId

_JUDGE_SETTINGS = {"provider", "model", "revision", "effort", "temperature", "max_tokens", "pack"}
_JUDGE_SETTINGS |= {*MEASURING_SETTINGS}
# The fields of an item that are not in its key, and yet affect what is measured.
_FIXED_FIELDS = {
    "doc_id": "the data's documents",
    "more_references": "the data's further references",
    "context": "context",
    "materials": "the columns that judges are shown",
}


def settings_changed(run_id: str | None, what: str) -> QuorumError:
    return QuorumError(
        f"The run {run_id} was started with other settings: {what}. "
        "Use the same ones, or a new run_id, which reuses every stored result that still applies."
    )


def _keep_judges(workload: Workload, earlier: Plan, store: Store, done: "_Done") -> None:
    """Gives each judge the identity that it had in the run's earlier starts."""
    settled = {key for (key,) in store.rows(Call, ["key"])}
    members = store.rows(BatchMember, ["key", "judge_key"])
    waiting, scope = {judge for key, judge in members if key not in settled}, new_scope()
    known = {j.fingerprint: j for stratum in earlier.strata for j in stratum.judges.values()}

    def keep(new: JudgeConfig) -> JudgeConfig:
        for key, old in known.items():
            kept = continuing_judge(new, old, scope, old.name in done.judges, key in waiting)
            if kept is not new:
                if kept.origin not in (None, new.origin):
                    workload.notes.append(
                        f"This run started with {new.name} at another address, and keeps the "
                        "verdicts that it got there. A new run_id uses none of them."
                    )
                return kept
        return new

    for key, stratum in workload.strata.items():
        workload.change(key, judges={name: keep(j) for name, j in stratum.judges.items()})


def continued(workload: Workload, earlier: Plan, store: Store) -> list[Stratum]:
    """The strata of a resumed run's new plan, which keeps the stages of its earlier starts.

    The workload is made to continue the run. Settings that cannot do so raise QuorumError.
    """
    before = {(stratum.task, stratum.language): stratum for stratum in earlier.strata}
    was, now = {*before, *earlier.unloaded}, {*workload.strata, *workload.unloaded}
    if was <= now and (added := now - was) <= workload.implied:
        _leave_out(workload, added)
    elif odd := sorted(was ^ now):
        verb = "had" if odd[0] in was else "did not have"
        raise settings_changed(earlier.run_id, f"it {verb} {odd[0][0]} in {odd[0][1]}")
    done = _Done.of(store)
    _keep_judges(workload, earlier, store, done)
    strata = dict(before)
    for key, new in workload.strata.items():
        old = before.get(key, new)
        if done.has_compared and new.stop.harm and not old.stop.harm:
            new = _without_harm(workload, old, new)
        if difference := next(_differences(old, new, done), None):
            raise settings_changed(earlier.run_id, difference)
        workload.strata[key] = new = _with_earlier_looks(old, new) if done.has_compared else new
        stages = tuple(stage for stage in STAGES if stage in (*old.stages, *new.stages))
        strata[key] = new.model_copy(update={"stages": stages})
    _keep_items(workload, store)
    return list(strata.values())


def _without_harm(workload: Workload, old: Stratum, new: Stratum) -> Stratum:
    """Drops the test of serious errors and its cap, which would make a finished run pay again."""
    usual = rule_of(new.stop).defaults(new.stop.model_dump()).get("cap")
    cap = old.stop.cap if new.stop.cap == usual else new.stop.cap
    stop = new.stop.model_copy(update={"harm": None, "cap": cap})
    new = workload.change((new.task, new.language), stop=stop, checks_all=old.checks_all)
    workload.notes.append(
        "This run started without a test of serious errors, and goes on so, with a cap of "
        f"{new.pairwise_limit:,}. A new run_id has that test."
    )
    return new


def _leave_out(workload: Workload, added: set[StratumId]) -> None:
    """Drops the directions that the data has gained, as nobody has asked to pay for them."""
    for key in added:
        for part in (workload.strata, workload.items, workload.unloaded):
            part.pop(key, None)
    if names := sorted({language for _, language in added}):
        workload.notes.append(
            f"This run started without {', '.join(names)}, and goes on so. A new run_id has them."
        )


class _Done(NamedTuple):
    """What has given results in a run so far. Only the settings of these cannot be changed."""

    judges: set[str]
    models: set[str]
    has_compared: bool
    has_scored: bool

    @classmethod
    def of(cls, store: Store) -> "_Done":
        strata = replay(stored_strata(store, store.plan()))
        compared = (view.results for stratum in strata for view in stratum.comparisons)
        scored = (rows for stratum in strata for rows in stratum.scores.values())
        return cls(
            judges={j for j, key in store.rows(JudgmentUse, ["judge", "judgment_key"]) if key},
            models={name for (name,) in store.rows(OutputUse, ["model"])},
            has_compared=any(map(_has_judgments, compared)),
            has_scored=any(map(_has_judgments, scored)),
        )


def _has_judgments(results: pa.Table) -> bool:
    return judgments_of(results)["error"].null_count > 0


def _with_earlier_looks(old: Stratum, new: Stratum) -> Stratum:
    """The new stratum with each pair on its old sides, and with a raised cap recorded."""
    caps, estimator = old.stop.earlier_caps, old.stop.estimator
    if new.pairwise_limit > old.pairwise_limit:
        caps, estimator = (*caps, old.pairwise_limit), new.stop.estimator
    pairs = tuple(pair for pair in old.pairs if frozenset(pair) in _unordered(new))
    stop = new.stop.model_copy(update={"earlier_caps": caps, "estimator": estimator})
    return new.model_copy(update={"stop": stop, "pairs": pairs})


def _unordered(stratum: Stratum) -> set[frozenset[str]]:
    return {frozenset(pair) for pair in stratum.pairs}


def _keep_items(workload: Workload, store: Store) -> None:
    """Refuses other items than the run's. Only their metadata may change."""
    stored = grouped(store.read(ItemUse), lambda use: (use.task, use.language))
    for key in stored.keys() & workload.items.keys():
        uses, items = stored[key], workload.items[key]
        # Fields that the run started without would change its decisions, and so cost money.
        blank = ItemUse(task="", language="", position=0, item_key="")
        for name, words in _FIXED_FIELDS.items():
            if any(getattr(item, name) for item in items[: len(uses)]) and not any(
                getattr(use, name) for use in uses
            ):
                items = [replace(item, **{name: getattr(blank, name)}) for item in items]
                workload.notes.append(
                    f"This run started without {words}, and goes on so. A new run_id uses them."
                )
        for use in uses:
            if use.position < len(items) and (
                (item := items[use.position]).key != use.item_key
                or any(getattr(item, name) != getattr(use, name) for name in _FIXED_FIELDS)
            ):
                raise settings_changed(store.run_id, f"its {use.language} items differ")
        workload.items[key] = items


def _differences(old: Stratum, new: Stratum, done: _Done) -> Iterator[str]:
    yield from _unequal("", old.model_dump(include={"seed", "samples", "context"}), new)
    yield from _unequal("task.", old.definition.model_dump(), new.definition)
    models, judges = done.models & old.models.keys(), done.judges & old.judges.keys()
    if models - new.models.keys() or (judges and new.models.keys() - old.models.keys()):
        yield f"models was {list(old.models)}"
    for name in models:
        if old.models[name].fingerprint != new.models[name].fingerprint:
            yield f"the weights or settings of {name} differ"
    if judges - new.judges.keys() or (judges and new.judges.keys() - old.judges.keys()):
        yield f"judges was {list(old.judges)}"
    for name in judges:
        yield from _judge_differences(name, old.judges[name], new.judges[name])
    if done.has_scored and new.pointwise_limit < old.pointwise_limit:
        yield f"it scored {old.pointwise_limit} items, which can only rise"
    if done.has_compared:
        yield from _sampling_differences(old, new)


def _judge_differences(name: str, old: JudgeConfig, new: JudgeConfig) -> Iterator[str]:
    if old.weights != new.weights:
        yield f"judge.{name}.weights differ"
    # A judge that has moved gains a scope.
    if old.model_copy(update={"scope": new.scope}).fingerprint != new.fingerprint:
        if old.engine_model and old.checksum != new.checksum:
            yield f"the weights or settings of the judge {name} differ"
        yield from _unequal(f"judge.{name}.", old.model_dump(include=_JUDGE_SETTINGS), new)
        yield f"judge.{name}.base_url was {old.base_url}"


def _sampling_differences(old: Stratum, new: Stratum) -> Iterator[str]:
    remaining = {pair for pair in _unordered(old) if pair <= new.models.keys()}
    if remaining != _unordered(new) or {*old.anchors} != {*new.anchors}:
        yield f"anchor was {list(old.anchors) or 'null'}, or other pairs were compared"
    yield from _unequal("", old.model_dump(include={"weight", "orders", "panel"}), new)
    settings = old.stop.model_dump(exclude={"cap", "max_missing", "mean_items", *RECORDED})
    yield from _unequal("stop.", settings, new.stop)
    if (new.stop.mean_items or math.inf) < (old.stop.mean_items or math.inf):
        yield f"stop.mean_items was {old.stop.mean_items}, and can only rise"
    if new.pairwise_limit < old.pairwise_limit:
        yield f"its cap was {old.pairwise_limit} items, and can only rise"


def _unequal(prefix: str, old: Mapping[str, Any], new: Settings) -> Iterator[str]:
    current = new.model_dump(include=set(old))
    for key, value in old.items():
        if value != current[key]:
            is_short = isinstance(value, int | float | None) or len(str(value)) < 40
            yield f"{prefix}{key} was {value}" if is_short else f"{prefix}{key} differs"
