"""One judge in one task and language, as a row of the report."""

from collections.abc import Mapping
from typing import Any

from quorum.analysis.calibration import against_people, biases
from quorum.analysis.calibration.choices import calibration_on_choices
from quorum.analysis.calibration.families import relatives
from quorum.analysis.calibration.grids import Grids, VerdictGrid, is_decisive
from quorum.analysis.calibration.identity import calibration_key
from quorum.analysis.calibration.needs import more_labels
from quorum.analysis.calibration.record import CALIBRATED_KAPPA
from quorum.analysis.calibration.rows import JudgeRow, People, Trust, flattened
from quorum.analysis.calibration.tiers import TRUSTWORTHY_KAPPA, calibrates, decides, has_failed
from quorum.analysis.calibration.votes import calibration_on_votes, own_observations
from quorum.stats.agreement import Estimate
from quorum.stats.arrays import Floats
from quorum.stats.selection import allowance
from quorum.tables.observations import LAPSES, Inherited
from quorum.tables.run import StratumTables
from quorum.tables.stratum import Pair


def judge_rows(stratum: StratumTables, grids: Grids) -> list[JudgeRow]:
    people = against_people.between_people(stratum.labels)
    return [_judge_row(stratum, name, grids, people) for name in stratum.traits]


def _judge_row(stratum: StratumTables, name: str, grids: Grids, people: People | None) -> JudgeRow:
    config, human, traits = stratum.config, stratum.labels.for_judge(name), stratum.traits[name]
    judge, scores = config.judge(name), grids.scores[name]
    verdicts = {pair: found for pair, found in grids.verdicts[name].items() if found.view.results}
    return JudgeRow(
        provider=name,
        judge_model=judge.model,
        task=config.task,
        language=config.language,
        traits=traits,
        measures=traits.description,
        calibration_key=calibration_key(config, judge),
        **_calibration(stratum, name, verdicts, scores),
        people=people,
        single_order_agreement=against_people.single_order_agreement(verdicts, human),
        **biases.verdict_biases(verdicts, grids.lengths),
        human_longer_win_rate=against_people.human_longer_win_rate(human, grids.lengths),
        unlocated_span_rate=biases.unlocated_span_rate([stratum.scores[name, m] for m in scores]),
        same_family=relatives(config, judge, traits),
    )


def _calibration(
    stratum: StratumTables,
    name: str,
    verdicts: Mapping[Pair, VerdictGrid],
    scores: Mapping[str, Floats],
) -> dict[str, Any]:
    """People's choices on criteria decide it, else their votes, else their scores."""
    human, traits = stratum.labels.for_judge(name), stratum.traits[name]
    inherited = stratum.inherited.get(name, Inherited())

    own = own_observations(human.pairs, verdicts)
    if on_votes := calibration_on_votes(own, inherited):
        votes, is_inherited = on_votes.votes, not {*on_votes.cases} <= {*own}
        record = on_votes.record(allowance(votes.kappa, inherited.n_contenders))
    else:
        votes = against_people.scores_against_votes({} if verdicts else scores, human)
        record, is_inherited = None, False
    kappa, agreement = votes.kappa, votes.agreement
    n_labels = votes.kappa_with_ties.n if votes.kappa_with_ties else 0

    choices = calibration_on_choices(stratum, name, inherited)
    on_scores = choices.found if choices else None
    on_scores = on_scores or against_people.judge_against_scores(scores, human, traits.needs_rubric)
    # A few choices that are left over do not undo what another run's labels have shown.
    by_choices = choices and choices.kappa and (decides(choices.kappa) or not is_inherited)
    if on_scores and (by_choices or not verdicts):
        kappa = against_people.deciding_kappa(on_scores)
        if kappa is not on_scores.order_kappa:
            agreement, n_labels = on_scores.exact, on_scores.n_labels
    luck = allowance(kappa, inherited.n_contenders)
    if choices and by_choices:
        record = choices.record(luck, inherited.versions, record)
        is_inherited = choices.is_inherited

    trust, calibrated = _trust(kappa, n_labels, luck), calibrates(kappa, luck)
    # A failed judge needs fixing, not more labels.
    is_usable = trust != Trust.FAILED
    needed = more_labels(kappa, n_labels, luck, _decisive_share(verdicts))
    lapse = next((change for change in LAPSES if change in inherited.changes), None)
    unjudged = {pair.place.subject for _, pair in inherited.unjudged}
    unjudged -= {o.pair.place.subject for o in own if o.versions >= inherited.versions}
    return {
        "n_labels": n_labels,
        "n_annotators": record.n_annotators if record and is_inherited else len(human.annotators),
        **flattened(agreement, "agreement"),
        **flattened(kappa, "kappa"),
        "n_kappa_items": kappa.n_items if kappa else 0,
        "allowance": luck,
        "agreement_with_ties": votes.agreement_with_ties,
        "kappa_with_ties": votes.kappa_with_ties,
        "scores": on_scores,
        "calibrated": calibrated,
        "calibration": record,
        "inherited": is_inherited,
        "lapsed": lapse if traits.needs_calibration and is_usable and not calibrated else None,
        "n_renewable": len(unjudged) if traits.needs_calibration else 0,
        "labels_needed": needed if is_usable else None,
        "reading": trust,
        "failed": has_failed(kappa, agreement),
        "in_panel": traits.on_panel and is_usable,
    }


def _decisive_share(verdicts: Mapping[Pair, VerdictGrid]) -> float:
    asked = sum(int(found.asked.sum()) for found in verdicts.values())
    decisive = sum(int(is_decisive(found.result).sum()) for found in verdicts.values())
    return decisive / asked if asked else 1


def _trust(kappa: Estimate | None, n_labels: int, luck: float) -> Trust:
    if kappa is None or not decides(kappa):
        return Trust.TOO_FEW_LABELS if n_labels else Trust.NO_LABELS
    if kappa.value < CALIBRATED_KAPPA:
        return Trust.FAILED
    if kappa.value - luck < CALIBRATED_KAPPA:
        return Trust.TOO_FEW_LABELS
    return Trust.CAUTION if kappa.value < TRUSTWORTHY_KAPPA else Trust.TRUSTWORTHY
