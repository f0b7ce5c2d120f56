"""The answer of a run, from those of its tasks.

Swept seeds are repeats of one measurement, and are pooled as one. A document is one cluster under
every seed, so repeats that add nothing narrow no interval.
"""

from collections.abc import Iterator, Sequence
from statistics import stdev

from quorum.analysis import pooling
from quorum.analysis.answer.task import winner_of_all
from quorum.analysis.findings import DraftRow
from quorum.analysis.rankings.ranking import RankingScope
from quorum.analysis.report import Figures
from quorum.analysis.rows import Answer, AnswerCode, SummaryRow
from quorum.analysis.sentences import evidence, judged_by, so_far
from quorum.analysis.summary import main_rankings
from quorum.config.sweeps import not_compared
from quorum.core.grouping import grouped
from quorum.core.wording import measured, percent, percent_span
from quorum.tables.run import RunTables

_MOST_FIGURES = 3
_DOUBTED = ("judge_failed", "judges_disagree")


def run_answer(
    run: RunTables, pooled: Sequence[DraftRow], figures: Figures, answers: Sequence[Answer]
) -> Answer:
    """`pooled` is over languages."""
    found = []
    for name, tasks in figures.repeats.items():
        seeds = [answer for answer in answers if answer.task in tasks]
        found.append(_over_seeds(run, pooled, figures, name, seeds) if seeds[1:] else seeds[0])
    answer = _over_tasks(found)
    over_seeds = (one.basis for one in found if one.task is None)
    basis = filter(None, [evidence(figures, answer.task or ""), *over_seeds, judged_by(figures)])
    text = f"{answer.text} {not_compared(figures.tasks)}".strip()
    return answer.model_copy(update={"text": text, "basis": " ".join(basis)})


def _over_tasks(answers: Sequence[Answer]) -> Answer:
    """A task that was to be compared and was not still counts."""
    compared = [answer for answer in answers if answer.provider or answer.code == "unjudged"]
    if not answers:
        return Answer(code="nothing_compared", text="Nothing has been judged yet.")
    if len(compared) == 1 or len({answer.text for answer in answers}) == 1:
        return (compared or answers)[0]
    tasks = f"all {len(answers)} tasks"
    if len(compared) < len(answers):
        tasks = f"the {len(compared)} of {len(answers)} tasks that were judged"
    code: AnswerCode
    if winner := _common_winner(compared):
        code, text = "beats_all", f"{winner} is the best model in {tasks}."
    elif compared:
        code, text = "no_best", f"No one model is shown to be the best in {tasks}."
    else:
        code, text = "scores_only", "No pair was compared."
    complete = all(answer.complete for answer in answers)
    return Answer(code=code, text=so_far(text, complete), winner=winner, complete=complete)


def _common_winner(answers: Sequence[Answer]) -> str | None:
    winners = {answer.winner for answer in answers}
    return winners.pop() if len(winners) == 1 else None


def _over_seeds(
    run: RunTables, pooled: Sequence[DraftRow], figures: Figures, name: str, seeds: Sequence[Answer]
) -> Answer:
    tasks, complete = {seed.task for seed in seeds}, all(seed.complete for seed in seeds)
    over = f"over {len(seeds)} seeds" + f" of {name}" * (len(seeds) < len(figures.tasks))
    shown = {(row.task, row.provider) for row in figures.pairs() if row.task in tasks}
    findings = (f for f in pooled if (f.row.task, f.row.provider) in shown and f.row.n_sampled)
    pairs = grouped(findings, lambda one: one.row.pair)
    results = {
        pair: pooling.overall([sample for one in some for sample in one.found.samples])
        for pair, some in pairs.items()
    }
    if not pairs:
        basis = " ".join([*_means(run, figures, name, over)][:_MOST_FIGURES])
        text = f"The outputs were measured {over}. No pair was compared."
        return Answer(code=seeds[0].code, text=text, basis=basis, complete=complete)

    models = {model for pair in pairs for model in pair}
    winner = winner_of_all(models, (found.conclusion.winner for found in results.values()))
    # Pooling does not mend a judge that failed, judges that disagree, or overrule people.
    is_sound = all((s.task, s.provider) in shown and s.code not in _DOUBTED for s in seeds)
    if not is_sound or (len(models) > 2 and not winner):
        winner = _common_winner(seeds)
    code: AnswerCode = "no_best"
    text = f"No model is shown to be the best {over}."
    if winner and len(models) == 2:
        code, text = "better", f"{winner} is better than {min(models - {winner})} {over}."
    elif winner:
        code, text = "beats_all", f"{winner} is the best of {len(models)} models {over}."
    rates = (
        _win_rate(results[pair], pairs[pair], over)
        for pair in sorted(pairs, key=lambda pair: winner not in pair)
    )
    return Answer(
        code=code,
        text=so_far(text, complete),
        basis=" ".join([*filter(None, rates)][:_MOST_FIGURES]),
        winner=winner,
        provider=next((seed.provider for seed in seeds if seed.provider), None),
        complete=complete,
    )


def _win_rate(found: pooling.Overall, seeds: Sequence[DraftRow], over: str) -> str:
    rates = [one.row.win_rate for one in seeds if one.row.win_rate is not None]
    if not (found.rate and rates[1:]):
        return ""
    row, end = seeds[0].row, found.conclusion
    return (
        f"Pooled {over}, {row.model} has a win rate of {percent(found.rate.rate)} (interval "
        f"{percent_span(end.ci_low, end.ci_high)}) against {row.anchor_model}, by {row.provider}. "
        f"The seeds range from {percent(min(rates))} to {percent(max(rates))}, with a standard "
        f"deviation of {100 * stdev(rates):.1f} points."
    )


def _means(run: RunTables, figures: Figures, name: str, over: str) -> Iterator[str]:
    """Each model's main measure, and how it varies from seed to seed."""

    def whole(task: str, seeds: Sequence[str]) -> dict[str, SummaryRow]:
        strata = [stratum for stratum in run.strata if stratum.config.task in seeds]
        rankings = main_rankings(RankingScope(task, strata, figures, ()), run)
        return rankings[0].cells if rankings else {}

    each = [whole(seed, [seed]) for seed in figures.repeats[name]]
    for model, row in whole(name, figures.repeats[name]).items():
        if (means := [cells[model].score for cells in each if model in cells])[1:]:
            low, high, spread = (measured(row, of(means)) for of in (min, max, stdev))
            yield (
                f"Pooled {over}, {model} scores {measured(row, row.score, row.ci_low, row.ci_high)}"
                f" on {row.label}. The seeds range from {low} to {high}, with a standard deviation "
                f"of {spread}."
            )
