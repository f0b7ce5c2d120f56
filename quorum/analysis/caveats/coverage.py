"""What the run lacks: languages, outputs, verdicts and scores."""

from collections import Counter
from collections.abc import Iterable, Iterator

from quorum.analysis.caveats.shared import first_few, language_names
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat, OutputRow, ScoreRow
from quorum.analysis.sentences import of_task
from quorum.core.grouping import grouped
from quorum.core.wording import counted, listed, reasons

# Missing outputs are an alert where they pass this share in a language.
_MANY_MISSING = 0.05


def _incomplete(report: Report) -> Iterator[Caveat]:
    if report.complete:
        return
    rows = report.leading(report.by_language())
    judged = {(row.task, row.language) for row in rows if row.was_asked}
    wanted = [*((row.task, row.language) for row in rows), *report.unloaded]
    absent = list(dict.fromkeys(place[1] for place in wanted if place not in judged))
    text = "This run is incomplete."
    if cut := sum(not row.finished for row in report.comparisons):
        text += f" {cut:,} of {counted(len(report.comparisons), 'comparison')} did not finish."
    text += f" Not judged: {language_names(absent)}." if absent else ""
    yield Caveat(code="incomplete", topic="alert", text=text, languages=absent)


def _absent_models(report: Report) -> Iterator[Caveat]:
    """A system that lacks a language is rated on another mix of items than the others."""
    for task, rows in grouped(report.comparisons, lambda row: row.task).items():
        languages = list(dict.fromkeys(row.language for row in rows))
        present = {(model, row.language) for row in rows for model in row.pair}
        lacking = {
            model: tuple(name for name in languages if (model, name) not in present)
            for model in dict.fromkeys(model for row in rows for model in row.pair)
        }
        for absent, models in grouped(lacking, lacking.__getitem__).items():
            if absent:
                text = (
                    f"{listed(models)} {'are' if models[1:] else 'is'} not compared in "
                    f"{language_names(absent)}{of_task(report, task)}, so the overall figures of "
                    "different models rest on different languages."
                )
                about = {"task": task, "models": models, "languages": absent}
                yield Caveat(code="absent_models", topic="alert", text=text, **about)


def _judge_silent(report: Report) -> Iterator[Caveat]:
    """A judge that gave far fewer verdicts than the others, such as one whose key was refused."""
    for task, rows in grouped(report.comparisons, lambda row: row.task).items():
        by_judge = grouped(rows, lambda row: row.provider)
        # Identical outputs are a tie without a judge.
        given = {
            judge: sum(
                r.n_wins + r.n_losses + r.ties - r.tie_reasons.get("identical", 0) for r in own
            )
            for judge, own in by_judge.items()
        }
        for judge, own in by_judge.items():
            stopped = not all(row.finished and not row.too_much_missing for row in own)
            if stopped and given[judge] < max(given.values()) / 2:
                gave = (
                    f"only {counted(given[judge], 'verdict')}" if given[judge] > 0 else "no verdict"
                )
                gave += of_task(report, task)
                text = f"{judge} gave {gave}, and the others went on without it."
                yield Caveat(
                    code="judge_silent", topic="alert", text=text, task=task, providers=[judge]
                )


def _asked(row: OutputRow) -> int:
    return row.n + sum(row.missing_reasons.values())


def _missing_outputs(report: Report) -> Iterator[Caveat]:
    lacking = (row for row in report.outputs if row.missing_reasons)
    for (task, model), rows in grouped(lacking, lambda row: (row.task, row.model)).items():
        why = sum((Counter(row.missing_reasons) for row in rows), Counter[str]())
        languages = [row.language for row in rows]
        is_many = any(row.n < (1 - _MANY_MISSING) * _asked(row) for row in rows)
        yield Caveat(
            code="missing_outputs",
            topic="alert" if is_many else "warning",
            text=f"The server of {model} gave no output for {why.total():,} of "
            f"{counted(sum(map(_asked, rows)), 'prompt')} in {language_names(languages)}"
            f"{of_task(report, task)} ({reasons(why)}). That is missing data, left out of every "
            "figure. Resuming the run asks again.",
            task=task,
            models=[model],
            languages=languages,
        )


def _partial_outputs(report: Report) -> Iterator[Caveat]:
    most = {(row.task, row.language): row.most_outputs or 0 for row in report.strata}
    for task, rows in grouped(report.outputs, lambda row: row.task).items():
        if short := [row for row in rows if _asked(row) < most.get((task, row.language), 0)]:
            made = " to ".join(map(str, sorted({min(r.n for r in rows), max(r.n for r in rows)})))
            sizes = grouped(rows, lambda row: row.language).values()
            is_uneven = any(len({row.n for row in same}) > 1 for same in sizes)
            text = (
                f"Outputs were generated as the stop rule asked for them{of_task(report, task)}: "
                f"{made} of {max(most[task, row.language] for row in short)} per model and "
                "language. Checks and corpus metrics cover only those"
                f"{', so not the same items for every model' * is_uneven}. "
                "generate=all adds the rest."
            )
            languages = list(dict.fromkeys(row.language for row in short))
            yield Caveat(
                code="partial_outputs", topic="warning", text=text, task=task, languages=languages
            )


def _partial_corpus(report: Report) -> Iterator[Caveat]:
    n_items = {(row.task, row.language): row.n_items for row in report.strata}
    sizes = grouped(report.metrics, lambda row: (row.task, row.language))
    short = {at: rows for at, rows in sizes.items() if min(r.n for r in rows) < n_items[at]}
    if not short:
        return
    languages = list(dict.fromkeys(language for _, language in short))
    fewest, most = (sum(end(r.n for r in rows) for rows in short.values()) for end in (min, max))
    covered = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    text = (
        f"The corpus metrics in {language_names(languages)} cover {covered} of "
        f"{sum(n_items[at] for at in short):,} items: those with an output and a reference."
    )
    if fewest < most:
        text += " As models differ in their items, compare them by the difference from the anchor."
    yield Caveat(code="partial_corpus", topic="note", text=text, languages=languages)


def _missing_data(report: Report) -> Iterator[Caveat]:
    def missing(
        rows: Iterable[ComparisonResult | ScoreRow], what: str, noun: str
    ) -> Iterator[Caveat]:
        for (task, judge), own in grouped(rows, lambda row: (row.task, row.provider)).items():
            total = sum((Counter(row.missing_reasons) for row in own), Counter[str]())
            # The judge was never asked about those.
            del total["no_output"]
            if total:
                text = (
                    f"{judge} gave no {what} {counted(total.total(), noun)} ({reasons(total)})"
                    f"{of_task(report, task)}. That is missing data, left out of every figure."
                )
                yield Caveat(
                    code="missing_data", topic="warning", text=text, task=task, providers=[judge]
                )

    yield from missing(report.comparisons, "verdict on", "pair")
    # Every dimension of an output goes missing together, so one of them stands for all.
    once = {(row.task, row.language, row.model, row.provider): row for row in report.scores}
    yield from missing(once.values(), "score for", "output")


def _checks_not_run(report: Report) -> Iterator[Caveat]:
    for row in report.checks:
        if row.problem:
            text = f"Check {row.check}: {row.problem}"
            yield Caveat(code="check_not_run", topic="warning", text=text)


RULES = (
    _incomplete,
    lambda report: first_few(_absent_models(report)),
    _judge_silent,
    _missing_outputs,
    _partial_outputs,
    _partial_corpus,
    _missing_data,
    _checks_not_run,
)
