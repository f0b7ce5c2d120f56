"""`quorum gate` and `quorum calibrate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from quorum.cli.options import DEFAULT_STORE
from quorum.core.errors import QuorumError

_SUITE = typer.Option("--suite", help="The rubric and the cases, as JSON or YAML.")
_OUTPUTS = typer.Option("--outputs", help="JSON Lines, or any table, of case_id and output.")
_JUDGE = typer.Option("--judge", help="anthropic, gemini, openai, local, or a name given by --set.")
_SET = typer.Option("--set", help="A judge's setting, such as judge.local.model=NAME. Repeatable.")
_STORE = typer.Option(
    "--store",
    help=f"The run's store (default: {DEFAULT_STORE}). For a suite, a cache of the judge's scores.",
)
_BUDGET = typer.Option("--budget-usd", help="The most that this command's judge calls may cost.")
_TRUST = typer.Option("--trust", help="A run's metric that votes, such as chrf. Repeatable.")
_LANGUAGES = typer.Option(
    "--language",
    "--languages",
    help="Gate only these of a run's languages, as in de,fr. The others are advisory.",
)


def gate(
    suite: Annotated[Path | None, _SUITE] = None,
    outputs: Annotated[Path | None, _OUTPUTS] = None,
    judge: Annotated[str | None, _JUDGE] = None,
    settings: Annotated[list[str] | None, _SET] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            help="From `quorum calibrate`. A suite's judge needs it; a run's may use the store."
        ),
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Gate a stored run, not a suite.")] = None,
    store: Annotated[str | None, _STORE] = None,
    budget_usd: Annotated[float | None, _BUDGET] = None,
    model: Annotated[
        str | None, typer.Option(help="The run's model to gate.", show_default="all but anchors")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(help="How far below 0.5 a win rate may lie.", show_default="stop.margin"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for gate.json, gate.xml (JUnit) and gate.md.")
    ] = None,
    trust: Annotated[list[str] | None, _TRUST] = None,
    languages: Annotated[list[str] | None, _LANGUAGES] = None,
) -> None:
    """Decide on a release. Exits 0 PASS, 1 DEGRADED, 2 FAIL, 3 any error.

    Example: quorum gate --suite suite.json --outputs outputs.jsonl --out reports

    Example: quorum gate --run-id nightly --model my-checkpoint
    """
    from quorum.gate import files, render
    from quorum.gate.calibration import read_calibrations
    from quorum.gate.findings import GateReport

    if out:
        files.clear_reports(out, inputs=(suite, outputs, calibration))
    report: GateReport
    if suite and outputs and not _any(run_id, model, margin, trust, languages):
        from quorum.gate.suites.cases import read_outputs, read_suite
        from quorum.gate.suites.gating import gate_suite

        scorer = None
        if judge:
            from quorum.gate.suites.scoring import SuiteScorer

            scorer = SuiteScorer.named(judge, settings or [], store, budget_usd)
        elif _any(calibration, settings, store, budget_usd):
            raise QuorumError(
                "--calibration, --set, --store and --budget-usd are for a judge. "
                "Name it with --judge."
            )
        saved = read_calibrations(calibration, for_run=False)[0] if calibration else None
        report = gate_suite(read_suite(suite), read_outputs(outputs), scorer, saved)
    elif run_id and not _any(suite, outputs, judge, settings, budget_usd):
        from quorum.gate.runs.gating import gate_run
        from quorum.store import Store

        report = gate_run(
            Store.open(store or DEFAULT_STORE).for_run(run_id),
            model,
            margin,
            calibrations=read_calibrations(calibration, for_run=True) if calibration else (),
            trust=trust or (),
            languages=languages or (),
        )
    else:
        raise QuorumError(
            "Give either --suite and --outputs (with --judge, --set, --calibration), "
            "or --run-id (with --store, --model, --margin, --calibration, --trust, --language)."
        )
    render.print_report(report)
    if out:
        files.write_reports(report, out)
    raise typer.Exit(report.verdict.exit_status)


def _any(*flags: object) -> bool:
    return any(flag is not None for flag in flags)


def calibrate(
    suite: Annotated[Path | None, _SUITE] = None,
    outputs: Annotated[Path | None, _OUTPUTS] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Scores from 1 to 5, by case and dimension.")
    ] = None,
    judge: Annotated[
        list[str] | None,
        typer.Option(help="A suite's judge. With --renew: one to try on the labels. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write, for `quorum gate --calibration`.")
    ] = None,
    settings: Annotated[list[str] | None, _SET] = None,
    store: Annotated[str | None, _STORE] = None,
    budget_usd: Annotated[float | None, _BUDGET] = None,
    run_id: Annotated[
        str | None, typer.Option(help="Show a stored run's judges, and what each still needs.")
    ] = None,
    renew: Annotated[
        bool, typer.Option("--renew", help="First have them judge the store's labelled pairs.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a trial as a JSON list.")] = False,
) -> None:
    """Measure a gate's judge against people. Only a judge that agrees with them counts.

    Example: quorum calibrate --run-id nightly --out calibration.json

    Example: quorum calibrate --run-id nightly --renew --judge gemini --judge openai --budget-usd 5

    Example: quorum calibrate --suite golden.json --outputs golden.jsonl --labels labels.json
    --judge anthropic --out calibration.json
    """
    from quorum.gate.runs.calibrate import calibrate_run
    from quorum.gate.suites.golden import calibrate_suite
    from quorum.gate.suites.scoring import SuiteScorer
    from quorum.gate.trial.judges import judges_to_try, settings_to_use
    from quorum.gate.trial.results import describe, rows_of
    from quorum.gate.trial.trial import try_judges
    from quorum.reporting.terminal import show
    from quorum.store import Store

    if run_id and renew and judge and not _any(suite, outputs, labels, out):
        run = Store.open(store or DEFAULT_STORE).for_run(run_id)
        trials = try_judges(run, judges_to_try(run.plan(), judge, settings or []), budget_usd)
        if as_json:
            typer.echo(json.dumps([r.model_dump() for t in trials for r in rows_of(t)], indent=1))
        else:
            show(describe(trials))
            for text in settings_to_use(trials):
                typer.echo(text)
    elif as_json or (run_id and _any(judge, settings)):
        raise QuorumError("To try judges, give --run-id, --renew and --judge, without --out.")
    elif suite and outputs and labels and judge and out and not (run_id or renew or judge[1:]):
        scorer = SuiteScorer.named(judge[0], settings or [], store, budget_usd)
        show(calibrate_suite(scorer, suite, outputs, labels, out))
    elif run_id and not _any(suite, outputs, labels):
        if budget_usd is not None and not renew:
            raise QuorumError("Only --renew calls a judge. Add it, or leave --budget-usd out.")
        run = Store.open(store or DEFAULT_STORE).for_run(run_id)
        show(calibrate_run(run, renew, budget_usd, out))
    else:
        raise QuorumError(
            "Give either --suite, --outputs, --labels, --judge and --out, "
            "or --run-id (with --store, --out, --renew)."
        )
