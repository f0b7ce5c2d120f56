"""What the store shows of a run's judges: their answers on the cases of any labelled run."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from quorum.analysis.calibration.identity import (
    calibration_key,
    judge_key,
    labelling_key,
    renewing,
    unplaced,
)
from quorum.config.criteria import choices_in
from quorum.config.judge import JudgeConfig
from quorum.config.plan import Plan, Stratum
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.evaluators.base import Case
from quorum.evaluators.judge import JudgeEvaluator
from quorum.evaluators.registry import evaluator_for
from quorum.judging.prompts import judgment_key
from quorum.records.judgments import Judgment
from quorum.records.labels import Label
from quorum.records.trials import Tried
from quorum.replay.labels import match_labels
from quorum.replay.results import stored_strata
from quorum.sequential.loop import Job, StratumData, ask, stored_answer
from quorum.store import Store
from quorum.store.uses import Answers
from quorum.tables.labels import VERDICT_VALUES, HumanLabels, LabelledPair, is_left_out
from quorum.tables.observations import Graded, Inherited, observations_of
from quorum.tables.results import judgments_of
from quorum.tables.run import StratumTables
from quorum.tables.stratum import StratumId

log = logging.getLogger(__name__)


def inherit(
    store: Store,
    plan: Plan,
    strata: Sequence[StratumTables],
    stored: Mapping[StratumId, StratumData],
    labels: Sequence[Label],
    whole_store: bool,
) -> None:
    """Fills in each stratum's `inherited`, from the runs that started before this one.

    So no later run changes its report. A run that 0.1.0 started keeps the figures that it had.
    `whole_store` lifts both limits.
    """
    by_language = grouped(labels, lambda label: label.language)
    heirs = [s for s in strata if s.comparisons or _graders(s)]
    heirs = [s for s in heirs if s.config.language in by_language]
    heirs = [s for s in heirs if whole_store or s.config.stop.estimator != "independent"]
    for heir in heirs:
        heir.inherited.update({name: Inherited(_versions(heir, name)) for name in heir.traits})
    own = {stratum.key: stratum.labels for stratum in strata}
    until = math.inf if whole_store else plan.created_at
    searches: list[_Search] = []
    languages = {heir.config.language for heir in heirs}
    wanted = grouped((x for x in labels if x.language in languages), lambda x: x.run_id)
    for run_id, its in sorted(wanted.items()):
        is_own, labelled = run_id == plan.run_id, {(x.task, x.language) for x in its}
        sources = stored if is_own else earlier_strata(store.for_run(run_id), until)
        for source in (s for key, s in sources.items() if key in labelled):
            given = by_language[source.config.language]
            human = own[source.key] if is_own else match_labels(source, given)
            for heir in heirs if human.pairs or human.choices() else ():
                searches += _searches(stored[heir.key], heir.inherited, source, human)
    # Bound anew, as an inventory would take the keys that are absent for a loss.
    _look_up(store.for_run(plan.run_id), searches)
    for search in searches:
        search.record()


def contenders(tried: Iterable[Tried], stratum: Stratum) -> set[str]:
    """The judges that trials on this stratum's labels might have picked."""
    key = labelling_key(stratum)
    return {one.calibration_key for one in tried if one.labelling_key == key and one.contends}


def count_contenders(strata: Iterable[StratumTables], tried: Sequence[Tried]) -> None:
    """A tried model counts as picked under any settings, which may have been tuned since."""
    for stratum in strata if tried else ():
        config, key = stratum.config, labelling_key(stratum.config)
        for name, judge in config.judges.items():
            if any((one.labelling_key, one.model) == (key, judge.model) for one in tried):
                keys = contenders(tried, config) | {calibration_key(config, judge)}
                stratum.inherited.setdefault(name, Inherited()).n_contenders = len(keys)


def case_of(stratum: Stratum, pair: LabelledPair) -> Case:
    """A labelled pair of any run, as this stratum's judges are asked about it."""
    return Case(stratum, pair.item, pair.place.position, 0, pair.place.models, pair.outputs)


def _graders(stratum: StratumTables) -> list[str]:
    return [name for name, traits in stratum.traits.items() if traits.answers_criteria]


def _versions(stratum: StratumTables, judge: str) -> frozenset[str]:
    tables = [view.results for view in stratum.comparisons if view.comparison.judge == judge]
    if judge in _graders(stratum):
        tables += [rows for (name, _), rows in stratum.scores.items() if name == judge]
    if not tables:
        return frozenset()
    answered = judgments_of(pa.concat_tables(tables)).filter(pc.field("error").is_null())
    return frozenset(name or "" for name in answered["model_version"].unique().to_pylist())


def earlier_strata(store: Store, until: float) -> Mapping[StratumId, StratumData]:
    try:
        plan = store.find_plan()
    except QuorumError as error:
        log.warning("The labels of run %s calibrate no other run. %s", store.run_id, error)
        return {}
    return stored_strata(store, plan) if plan and plan.created_at <= until else {}


@dataclass
class _Search:
    """For one version of a judge's verdicts on the labelled pairs of one run's stratum."""

    into: Inherited
    # None where the run has no reply, so that any version will do.
    version: str | None
    pairs: Sequence[LabelledPair]
    evaluator: JudgeEvaluator
    cases: Sequence[Case]
    # Where answers may be: among those that the labelled run used, or under these judges' keys.
    used: Sequence[tuple[Answers, tuple[str, str, str]]]
    fingerprints: Sequence[str]

    def keys(self, case: Case, turn: int) -> list[str]:
        question = self.evaluator.question(case, case.requests[turn])
        return [judgment_key(fingerprint, question) for fingerprint in self.fingerprints]

    def used_answers(self, case: Case, turn: int) -> list[object]:
        return [stored_answer(answers, where, case, turn) for answers, where in self.used]

    def choose(self, candidates: Sequence[object]) -> Judgment | None:
        judgments = [answer for answer in candidates if isinstance(answer, Judgment)]
        fitting = [j for j in judgments if self.version in (None, j.model_version or "")]
        if judgments and not fitting:
            self.into.changes.add("model_version")
        return next(iter(fitting), None)

    def record(self) -> None:
        verdicts = []
        for pair, case in zip(self.pairs, self.cases, strict=True):
            if all(case.answers):
                if (verdict := self.evaluator.result(case).verdict) in VERDICT_VALUES:
                    verdicts.append((pair, VERDICT_VALUES[verdict]))
            elif self.version is not None:
                self.into.unjudged.append((self.version, pair))
        versions = frozenset(() if self.version is None else [self.version])
        self.into.observations.append(observations_of(verdicts, versions))


@dataclass
class _GradeSearch(_Search):
    """For its choices on single outputs. `labels` are people's on each."""

    labels: Sequence[Sequence[Label]]

    def record(self) -> None:
        for case, labels in zip(self.cases, self.labels, strict=True):
            if all(case.answers) and (scores := self.evaluator.result(case).scores):
                self.into.graded.append(Graded(case.item, choices_in(scores), labels))


def _searches(
    stratum: StratumData,
    inherited: Mapping[str, Inherited],
    source: StratumData,
    human: HumanLabels,
) -> Iterator[_Search]:
    config, then = stratum.config, source.config
    if (config.language, config.definition.name) != (then.language, then.definition.name):
        return
    differing = [pair for pair in human.pairs if not pair.identical]
    for name, judge in config.judges.items():
        pairs = [pair for pair in differing if not is_left_out(pair.item, judge)]
        into = inherited[name]
        if labelling_key(config) != labelling_key(then):
            into.changes.add("rubric")
            continue
        same = [n for n, other in then.judges.items() if _is_same(stratum, name, then, other)]
        if not same:
            into.changes.add("judge")
        used = [(source.earlier, (*source.key, other)) for other in same]
        # What a later run asked about this run's own texts must not change its report.
        cached = [] if source is stratum or _is_other_server(judge, then) else [judge.fingerprint]
        versions: Sequence[str | None] = sorted(into.versions)
        for version in versions or [None]:
            cases = [case_of(config, pair) for pair in pairs]
            fingerprints = [*cached, renewing(judge, version or "").fingerprint]
            evaluator = evaluator_for(judge)
            yield _Search(into, version, pairs, evaluator, cases, used, fingerprints)
            # One version's choices say nothing of another's.
            if evaluator.traits.answers_criteria and source is not stratum and not versions[1:]:
                given = human.choices()
                outputs = [o for o in given if not is_left_out(source.items[o[1]], judge)]
                cases = [
                    Case(config, source.items[at], at, 0, (model,), [source.outputs[model][at, 0]])
                    for model, at in outputs
                ]
                labels = [given[output] for output in outputs]
                yield _GradeSearch(into, version, (), evaluator, cases, used, fingerprints, labels)


def _is_same(stratum: StratumData, name: str, then: Stratum, other: JudgeConfig) -> bool:
    judge = stratum.config.judges[name]
    if not stratum.traits[name].is_known_by_checksum and judge.scope != other.scope:
        return False
    if other.origin is None and other.base_url == judge.base_url:
        judge = unplaced(judge)
    return calibration_key(stratum.config, judge) == calibration_key(then, other)


def _is_other_server(judge: JudgeConfig, then: Stratum) -> bool:
    """Release 0.1.0's judgments do not tell apart two servers that give their models one name."""
    return any(
        other.fingerprint == judge.fingerprint and judge_key(other) != judge_key(judge)
        for other in then.judges.values()
    )


def _look_up(store: Store, searches: Sequence[_Search]) -> None:
    """Answers the searches' cases, with one read of the store for each round of requests."""
    search_of = {id(case): search for search in searches for case in search.cases}
    for asks in ask([Job("", search.evaluator, search.cases) for search in searches]):
        wanted = [
            (search_of[id(case)], case, one.turn, search_of[id(case)].keys(case, one.turn))
            for job in asks
            for one in job
            for case in one.cases
        ]
        stored = {j.key: j for j in store.find(Judgment, {k for *_, keys in wanted for k in keys})}
        for search, case, turn, keys in wanted:
            case.answers[turn] = search.choose(
                [*search.used_answers(case, turn), *map(stored.get, keys)]
            )
