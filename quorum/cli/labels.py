"""`quorum labels`: people's votes and scores, against which judges are calibrated."""

from pathlib import Path
from typing import Annotated

import typer

from quorum.cli.options import DEFAULT_STORE, RunIdOption, StoreOption, open_store

app = typer.Typer(
    no_args_is_help=True, help="Collect people's votes, to calibrate judges and correct win rates."
)

TaskOption = Annotated[str | None, typer.Option(help="Only this task of the run.")]


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="Votes, scores, grades or a filled-in packet.")],
    run_id: RunIdOption,
    store: StoreOption = DEFAULT_STORE,
    random_sample: Annotated[
        bool,
        typer.Option("--random-sample", help="The items were drawn at random: correct win rates."),
    ] = False,
    key: Annotated[
        Path | None, typer.Option(help="A packet's key, if it does not lie beside the sheet.")
    ] = None,
    annotator: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    language: Annotated[
        str | None, typer.Option(help="Only this language; also that of rows that name none.")
    ] = None,
    task: TaskOption = None,
    lower_is_better: Annotated[
        bool, typer.Option("--lower-is-better", help="The scores are penalties or ranks.")
    ] = False,
) -> None:
    """Store votes (item_id, language, system_a, system_b, winner, annotator), scores (item_id,
    system, score), grades (item_id, system, criterion, choice) or a filled-in packet. Importing
    twice adds nothing.

    Example: quorum labels import votes.csv --run-id nightly --random-sample
    """
    from quorum.annotate.importing import import_labels
    from quorum.annotate.label_rows import ImportOptions

    options = ImportOptions(annotator, language, task, random_sample, lower_is_better)
    for line in import_labels(open_store(store).for_run(run_id), file, options, key):
        typer.echo(line)
    typer.echo("Run `quorum report` to see what they say about the judges.")


@app.command()
def packet(
    run_id: RunIdOption,
    store: StoreOption = DEFAULT_STORE,
    out: Annotated[Path, typer.Option(help="The sheet: .csv or .xlsx.")] = Path("packet.csv"),
    key: Annotated[
        Path | None, typer.Option(help="Its key. Default: beside it, ending in .key.json.")
    ] = None,
    pairs: Annotated[int, typer.Option(min=1, help="Pairs per task and language.")] = 100,
    language: Annotated[
        list[str] | None, typer.Option(help="Only this language. May be repeated.")
    ] = None,
    task: TaskOption = None,
) -> None:
    """Write a blind sheet of random pairs or outputs to grade, and a key that reads it back.

    Example: quorum labels packet --run-id nightly --language german --out german.xlsx
    """
    from quorum.annotate.packets import default_key_path, draw_packet, write_packet
    from quorum.annotate.units import select_strata
    from quorum.replay.run import load_run
    from quorum.store.labels import read_labels

    run = open_store(store).for_run(run_id)
    units = draw_packet(select_strata(load_run(run), language or [], task), read_labels(run), pairs)
    key = key or default_key_path(out)
    write_packet(units, run_id, out, key)
    what = "pairs" if all(unit.is_pair for unit in units) else "outputs"
    typer.echo(f"Wrote {len(units):,} {what} to {out}. Send it out, and keep {key} to yourself.")
    typer.echo("Read the filled-in sheet back with `quorum labels import`.")


@app.command()
def serve(
    run_id: RunIdOption,
    store: StoreOption = DEFAULT_STORE,
    annotator: Annotated[
        list[str] | None,
        typer.Option(help="NAME or NAME:LANGUAGE,LANGUAGE. May be repeated. Default: you."),
    ] = None,
    pairs: Annotated[
        int, typer.Option(min=1, help="Pairs per annotator, task and language.")
    ] = 100,
    overlap: Annotated[
        float, typer.Option(min=0, max=1, help="The share of pairs that every annotator gets.")
    ] = 0.2,
    scores: Annotated[
        bool, typer.Option("--scores", help="Score both outputs on the rubric instead of voting.")
    ] = False,
    spans: Annotated[
        bool, typer.Option("--spans", help="Mark each output's errors, and score it from 0 to 100.")
    ] = False,
    task: TaskOption = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8642,
    public_url: Annotated[
        str | None, typer.Option(help="The address that people use, behind a proxy.")
    ] = None,
    secret_file: Annotated[
        Path | None, typer.Option(help="What tokens are derived from. Delete it to revoke them.")
    ] = None,
) -> None:
    """Serve blind outputs for people to vote on, score, grade or mark, with a link for each.

    Example: quorum labels serve --run-id nightly --annotator anna:german --annotator ben
    """
    import getpass

    from quorum.annotate import service
    from quorum.annotate.access import default_secret_file
    from quorum.annotate.assignment import LabellingWork, parse_annotators

    annotators = parse_annotators(annotator or [getpass.getuser()])
    service.serve(
        open_store(store).for_run(run_id),
        LabellingWork(annotators, task, pairs, overlap, scores, spans),
        service.Address(host, port, public_url),
        secret_file or default_secret_file(),
        typer.echo,
    )
