"""Has judges judge the labelled cases, and measures each against people."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from quorum.analysis.calibration.against_people import between_people
from quorum.analysis.calibration.choices import agreement_on_choices
from quorum.analysis.calibration.identity import calibration_key, labelling_key
from quorum.analysis.calibration.picking import Choice, Entrant, choose
from quorum.analysis.calibration.votes import calibration_on_votes
from quorum.config.criteria import choices_in
from quorum.config.judge import DEFAULT_PROTOCOL, JudgeConfig
from quorum.config.plan import Stratum
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.datasets.prompts import rubric_for
from quorum.evaluators.base import Result
from quorum.evaluators.registry import evaluator_for
from quorum.records.judgments import Judgment
from quorum.records.trials import Tried
from quorum.replay.inherited import contenders
from quorum.replay.labelled import LabelledCase, labelled_cases, stored_results
from quorum.replay.lessons import taught
from quorum.replay.run import item_prices
from quorum.sequential.asking import ask_judges, new_folder
from quorum.sequential.loop import unasked
from quorum.stats.agreement import Estimate
from quorum.store import Store
from quorum.tables.labels import VERDICT_VALUES, HumanLabels, document_keys, is_left_out
from quorum.tables.observations import Graded, Inherited, observations_of


@dataclass(eq=False)
class TriedJudge:
    """One judge in one task and language."""

    stratum: Stratum
    judge: JudgeConfig
    cases: Sequence[LabelledCase]
    # Of a judge with guidance or examples: the same one without.
    without: "TriedJudge | None" = None
    results: dict[LabelledCase, Result] = field(default_factory=dict)
    entrant: Entrant = field(init=False)


@dataclass(frozen=True)
class Trial:
    """The judges that were tried in one task and language. Without any, there is no `choice`."""

    stratum: Stratum
    entries: Sequence[TriedJudge]
    choice: Choice | None
    # How many judges, of this trial and earlier ones, might have been picked by luck.
    n_contenders: int
    people: Estimate | None


def try_judges(store: Store, judges: Sequence[JudgeConfig], usd: float | None) -> list[Trial]:
    strata = store.plan().strata
    labelled = labelled_cases(store, strata)
    entries = [
        e for s in strata for j in judges for e in _entries(s, j, labelled[s.task, s.language])
    ]
    for judge in judges:
        if not any(entry.judge.name == judge.name for entry in entries):
            raise QuorumError(
                f"The store has no labelled pair for {judge.name} in a task and language of "
                f"{store.run_id}. Collect votes with `quorum labels serve`."
            )
    coached = [entry for entry in entries if entry.without]

    def teach() -> None:
        for entry in (entry for entry in coached if entry.judge.examples):
            cases = labelled[entry.stratum.task, entry.stratum.language]
            entry.judge = taught(store, entry.stratum, entry.judge, cases)

    # Once to refuse too few labels before any money is spent, and once the mistakes are known.
    teach()
    folder = new_folder(store.location)
    _ask([entry for entry in entries if not entry.without], usd, folder)
    teach()
    for entry in coached:
        entry.cases = [one for one in entry.cases if not is_left_out(one.case.item, entry.judge)]
    _ask(coached, usd, folder)

    prices = item_prices(store)
    for entry in entries:
        entry.entrant = _measured(entry, prices)
    store.write(map(_record, entries))
    tried = store.read(Tried)
    return [_trial(s, [e for e in entries if e.stratum is s], tried) for s in strata]


def _entries(
    stratum: Stratum, judge: JudgeConfig, labelled: Sequence[LabelledCase]
) -> Iterator[TriedJudge]:
    rubrics = [rubric_for(stratum.definition, one.case.item) for one in labelled]
    is_usual = judge.protocol == DEFAULT_PROTOCOL and evaluator_for(judge).traits.needs_provider
    if is_usual and any(rubric and rubric.is_graded for rubric in rubrics):
        judge = judge.model_copy(update={"protocol": "grade"})
    evaluator = evaluator_for(judge)
    is_blind = not evaluator.reads_reference(stratum)
    usable = [one for one in labelled if is_blind or not one.shows_reference]
    # As in a report, people's choices on criteria go before their votes.
    cases = [one for one in usable if one.choices and evaluator.traits.answers_criteria]
    cases = cases or [one for one in usable if one.pair]
    if not cases or not judge.judges_in(stratum.language):
        return
    evaluator.check([stratum])
    if evaluator.traits.needs_rubric and not all(rubrics):
        raise QuorumError(f"{stratum.task} has no rubric for {judge.name}. Use protocol=score.")
    yield (plain := TriedJudge(stratum, judge.plain, cases))
    if judge.guidance or judge.examples:
        yield TriedJudge(stratum, judge, cases, plain)


def _ask(entries: Sequence[TriedJudge], usd: float | None, folder: Store) -> None:
    """Under the keys that a run uses, so that a later run of a judge inherits its calibration."""
    work = [
        (entry.judge.model_copy(update={"batch": False}), [unasked(one.case) for one in some])
        for entry in entries
        # As in a run, no call shows two pairs on one item.
        for some in grouped(entry.cases, lambda one: (one.label.run_id, one.case.models)).values()
    ]
    if stopped := ask_judges(work, folder, usd):
        raise QuorumError(stopped.reason)
    for entry in entries:
        results = stored_results(folder, entry.judge, [one.case for one in entry.cases])
        entry.results = {one: r for one, r in zip(entry.cases, results, strict=True) if r}


def _measured(entry: TriedJudge, prices: Mapping[str, float | None]) -> Entrant:
    results = entry.results
    credit = {
        (document_keys(one.case.item)[-1], one): one.agreement(result)
        for one, result in results.items()
        if not one.pair or one.pair.vote != 0.5
    }
    usd: float | None = 0
    if evaluator_for(entry.judge).traits.costs_money:
        answers = (a for r in entry.results.values() for a in r.case.answers)
        paid = [prices.get(a.call_id or "") for a in answers if isinstance(a, Judgment)]
        usd = 1000 * sum(filter(None, paid)) / len(results) if paid and None not in paid else None
    lacks = len(results) < (1 - entry.stratum.stop.max_missing) * len(entry.cases)
    return Entrant(_kappa(entry), credit, usd, lacks)


def _kappa(entry: TriedJudge) -> Estimate | None:
    """As the report of a later run finds it."""
    results = entry.results.items()
    if votes := [(one.pair, VERDICT_VALUES[r.verdict or "tie"]) for one, r in results if one.pair]:
        seen = Inherited(observations=[observations_of(votes, frozenset())])
        calibration = calibration_on_votes([], seen)
        return calibration.kappa if calibration else None
    graded = [Graded(r.case.item, choices_in(r.scores or {}), [one.label]) for one, r in results]
    found = agreement_on_choices(entry.stratum.definition, graded)
    return found.choice_kappa if found else None


def _record(entry: TriedJudge) -> Tried:
    return Tried(
        labelling_key=labelling_key(entry.stratum),
        calibration_key=calibration_key(entry.stratum, entry.judge),
        model=entry.judge.model,
        contends=entry.entrant.contends,
    )


def _trial(stratum: Stratum, entries: Sequence[TriedJudge], tried: Sequence[Tried]) -> Trial:
    n = len(contenders(tried, stratum))
    choice = choose([entry.entrant for entry in entries], n) if entries else None
    ballots = {one.pair.ballot: None for e in entries for one in e.cases if one.pair}
    people = between_people(HumanLabels(ballots=list(ballots)))
    return Trial(stratum, entries, choice, n, people.kappa if people else None)
