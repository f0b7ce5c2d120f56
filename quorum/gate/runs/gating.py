"""Gates the models of a stored run against their anchors."""

from collections.abc import Iterator, Sequence

from quorum.analysis.build import analyse, build_report
from quorum.analysis.rows import ALL
from quorum.config.plan import Plan, Stratum
from quorum.core.errors import QuorumError, suggestion, unknown
from quorum.core.grouping import grouped
from quorum.core.languages import find_direction, matching
from quorum.core.wording import listed
from quorum.gate.calibration import Calibration
from quorum.gate.editions import EDITION
from quorum.gate.run_report import RunReport
from quorum.gate.runs.checks import blocking_checks, collapses, has_only_blocking_checks
from quorum.gate.runs.examples import losses
from quorum.gate.runs.matchups import Matchup, by_language, pools
from quorum.gate.runs.paired import regressions
from quorum.gate.runs.policy import against, bar
from quorum.gate.runs.rows import Absence, CheckFall, FaultRise, GatedPair
from quorum.gate.runs.severity_votes import severity_votes
from quorum.gate.runs.voters import Voters
from quorum.replay.run import load_run
from quorum.stopping.outputs import fewest_outputs
from quorum.stopping.registry import rule_of
from quorum.store import Store
from quorum.tables.run import StratumTables


def gate_run(
    store: Store,
    model: str | None = None,
    margin: float | None = None,
    *,
    calibrations: Sequence[Calibration] = (),
    trust: Sequence[str] = (),
    languages: Sequence[str] = (),
) -> RunReport:
    """Gates `model`, or else every model that is no anchor. `margin` defaults to the run's.

    `trust` names metrics that vote. With `languages`, the run's others are advisory.
    """
    plan = store.plan()
    advisory = _advisory(plan, languages)
    margin = _margin([s for s in plan.strata if s.language not in advisory] or plan.strata, margin)
    models = _gated_models(plan.strata, model)
    analysis = analyse(load_run(store, whole_store=True))
    voters, strata = Voters(analysis, calibrations, trust), analysis.run.strata
    gated = [(s, name) for s in strata for name in models if name in s.config.models]
    # `stop=gate` stops before it could name a winner, so its report's answer would only confuse.
    seeks_winner = any(not rule_of(stratum.stop).tests_margin for stratum in plan.strata)
    matchups = by_language(gated, voters)
    regressed = list(regressions(matchups))
    faults = [row for row in regressed if isinstance(row, FaultRise)]
    risen = {(row.name, row.fault) for row in faults}
    return RunReport(
        edition=EDITION,
        run_id=plan.run_id,
        answer=build_report(analysis).answer.text if seeks_winner else None,
        margin=margin,
        advisory_languages=advisory,
        matchups=list(_gated_pairs(matchups, voters, margin, advisory)),
        checks=[check for part in gated for check in blocking_checks(*part)],
        faults=faults,
        falls=[row for row in regressed if isinstance(row, CheckFall)],
        collapses=[c for part in gated for c in collapses(*part) if (c.name, c.fault) not in risen],
        absences=[row for row in _absences(plan, models) if row.language not in advisory],
        lacking_outputs=[
            ", ".join(where)
            for where in _lacking_outputs(gated, plan.unloaded)
            if where[2] not in advisory
        ],
    )


def _margin(strata: Sequence[Stratum], given: float | None) -> float:
    if given is None:
        return min(stratum.stop.margin for stratum in strata)
    if not 0 <= given < 0.5:
        raise QuorumError("--margin is a distance from the win rate 0.5. Give one such as 0.05.")
    for stop in (stratum.stop for stratum in strata):
        if rule_of(stop).tests_margin and stop.margin != given:
            raise QuorumError(
                f"The run stopped on a margin of {stop.margin:g}, so it cannot be gated on "
                f"{given:g}. Leave --margin out, or start a new run with stop.margin={given:g}."
            )
    return given


def _advisory(plan: Plan, wanted: Sequence[str]) -> list[str]:
    """The run's languages that `--language` leaves out."""
    absent = (*plan.unloaded, *plan.left_out)
    present = [*(s.language for s in plan.strata), *(where[1] for where in absent)]
    present, named = list(dict.fromkeys(present)), set()
    for name in (part.strip() for given in wanted for part in given.split(",")):
        if not (meant := present if name == ALL else matching(find_direction(name), present)):
            raise QuorumError(f"--language: the run has no {name}. {suggestion(name, present)}")
        named.update(meant)
    return [language for language in present if wanted and language not in named]


def _gated_models(strata: Sequence[Stratum], wanted: str | None) -> list[str]:
    models = list(dict.fromkeys(name for stratum in strata for name in stratum.models))
    anchors = {anchor for stratum in strata for anchor in stratum.anchors}
    if len(models) < 2:
        raise QuorumError("The run has one model, so no anchor to gate it against. Add anchor=.")
    if wanted is None:
        if challengers := [name for name in models if anchors and name not in anchors]:
            return challengers
        raise QuorumError(f"Name the model to gate with --model: one of {', '.join(models)}.")
    if wanted not in models:
        raise unknown("model", wanted, models)
    if anchors == {wanted}:
        raise QuorumError(f"{wanted} is the run's anchor. Give --model one that it was to beat.")
    return [wanted]


def _gated_pairs(
    in_languages: Sequence[Matchup], voters: Voters, margin: float, advisory: Sequence[str]
) -> Iterator[GatedPair]:
    """The rows of each language, and then those of the pools."""
    pooled = pools(in_languages, voters, advisory)
    matchups = [*in_languages, *pooled]
    deciding = [matchup for matchup in matchups if matchup.language not in advisory]
    n_tests = voters.n_tests(result for matchup in deciding for result in matchup.results)
    # PASS rests on a pool where the run sampled it as one, and on each language otherwise.
    spared = {one for m in pooled for one in (m.parts if m.is_sampled_as_pool else [m])}
    for m in matchups:
        is_needed = m.language not in advisory and m not in spared
        required = is_needed and not has_only_blocking_checks(m.stratum)
        yield _gated_pair(m, voters, margin, n_tests, required)


def _gated_pair(
    matchup: Matchup, voters: Voters, margin: float, n_tests: int, required: bool
) -> GatedPair:
    stop, results = matchup.stratum.config.stop, matchup.results
    own_margin = stop.margin if rule_of(stop).tests_margin else None
    least = bar(margin, own_margin)
    readings = [voters.reading(result, n_tests) for result in results]
    # Examples come from the judge that finds serious errors, or else the first that finds it worse.
    voting = (entry for entry in zip(results, readings, strict=True) if entry[1].counts)
    found = [(r, code == "serious_errors") for r, one in voting for code, _ in against(one, least)]
    worst = max(found, key=lambda entry: entry[1], default=None)
    return GatedPair(
        **matchup.where,
        **(losses(voters.judges(worst[0]), *worst) if worst else {}),
        **({} if matchup.parts else severity_votes(matchup)),
        margin=own_margin,
        required=required,
        identical=matchup.is_identical(min(own_margin or margin, stop.harm or 1)),
        coverage=None if matchup.parts else matchup.coverage,
        unweighed=matchup.unweighed(),
        people_find_it_worse=any(
            r.human_winner == matchup.anchor and (r.human_ci_low or 0) < least for r in results
        ),
        readings=readings,
    )


def _absences(plan: Plan, models: Sequence[str]) -> Iterator[Absence]:
    """Where a gated model or an anchor lacks a language of its task, or nobody is compared."""
    for task, strata in grouped(plan.strata, lambda stratum: stratum.task).items():
        own = [name for name in models if any(name in s.models for s in strata)] or models
        expected = dict.fromkeys([*own, *(anchor for s in strata for anchor in s.anchors)])
        for stratum in strata:
            lacking = [name for name in expected if name not in stratum.models]
            if lacking or len(stratum.models) < 2:
                who = listed(lacking) or "another model"
                yield Absence(task=task, language=stratum.language, lacking=who)
    for task, language, who in plan.left_out:
        yield Absence(task=task, language=language, lacking=who)


def _lacking_outputs(
    gated: Sequence[tuple[StratumTables, str]], unloaded: Sequence[tuple[str, str]]
) -> Iterator[tuple[str, str, str]]:
    """The model, task and language wherever outputs that the run was to make are absent."""
    for stratum, model in gated:
        config = stratum.config
        is_short = len(stratum.outputs[model]) < fewest_outputs(config) or stratum.gaps.get(model)
        if is_short or not stratum.items:
            yield model, config.task, config.language
    for task, language in unloaded:
        for model in dict.fromkeys(model for _, model in gated):
            yield model, task, language
