"""`quorum labels import`: a table or a filled-in packet, from the disk into the store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from quorum.annotate.grades import joined
from quorum.annotate.label_rows import UNNAMED, ImportOptions, labels_from_table, read_label_table
from quorum.annotate.packets import default_key_path, labels_from_packet, read_key
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.wording import counted, listed
from quorum.records.labels import Label
from quorum.replay.labels import match_labels
from quorum.replay.run import load_run
from quorum.store import Store
from quorum.store.labels import read_labels, save_labels
from quorum.tables.labels import SEVERAL, Ballot
from quorum.tables.run import StratumTables


def import_labels(
    store: Store, path: Path, options: ImportOptions, key: Path | None = None
) -> list[str]:
    """Stores all of the file's labels or none, and says in a few lines what became of its rows."""
    view = load_run(store)
    table = read_label_table(path, view)
    if key or ("pair_id" in table.columns and "item_id" not in table.columns):
        imported = labels_from_packet(table, read_key(key or default_key_path(path)), view, options)
    else:
        imported = labels_from_table(table, view, options)
    imported.labels = joined(imported.labels, read_labels(store))
    if options.annotator is None:
        _refuse_to_replace_unnamed(store, path, imported.labels)
    new, changed = save_labels(store, imported.labels)
    distinct = len({label.slot for label in imported.labels})
    if repeats := len(imported.labels) - distinct:
        imported.skipped["labelled again further down by the same annotator"] = repeats
    return [
        f"Read {len(table.rows):,} rows: {new:,} new labels, {changed:,} changed, "
        f"{distinct - new - changed:,} already stored.",
        *(f"Skipped {count:,}: {reason}." for reason, count in sorted(imported.skipped.items())),
        *imported.notes,
        *_votes_from(imported.labels, view.strata, store),
    ]


def _votes_from(
    imported: Sequence[Label], strata: Sequence[StratumTables], store: Store
) -> Iterator[str]:
    """The votes that imported scores imply, and what kept others from implying one."""
    if not (scores := {label.answer for label in imported if label.kind == "score"}):
        return
    ballots, confounded = list[Ballot](), list[str]()
    stored = grouped(read_labels(store), lambda label: label.language)
    for stratum in strata:
        human = match_labels(stratum, stored.get(stratum.config.language, ()))
        ballots += (b for b in human.ballots if any(x.answer in scores for x in b.labels))
        confounded += (" against ".join(p) for p, v in human.votes.items() if v.are_confounded)
    mixed = sum(SEVERAL in ballot.votes for ballot in ballots)
    ties = sum(ballot.majority_at(ballot.places[0]) == 0.5 for ballot in ballots)
    yield (
        f"The scores yield {counted(len(ballots), 'vote')} on pairs of outputs: {mixed:,} from "
        f"different people's scores, and {counted(ties, 'tie')}."
    )
    if lone := scores - {label.answer for ballot in ballots for label in ballot.labels}:
        yield (
            f"No vote came of {counted(len(lone), 'score')}: a vote needs a score on the same "
            "item and scale for a model that the run compares with this one."
        )
    if confounded:
        yield (
            f"Nobody scored both sides of {listed(dict.fromkeys(confounded))}, so a rater's "
            "strictness cannot be allowed for. Those votes correct no rate and decide no answer."
        )


def _refuse_to_replace_unnamed(store: Store, path: Path, labels: Sequence[Label]) -> None:
    """Without names, a second person's opinion cannot be told from the first one's correction."""
    unnamed = [label for label in labels if label.annotator == UNNAMED]
    said = {label.slot: _opinion(label) for label in (read_labels(store) if unnamed else ())}
    for label in unnamed:
        if not said.get(label.slot, set()) <= _opinion(label):
            raise QuorumError(
                f"{path} names no annotator, and its label for item {label.item_id} would replace "
                "another. If they are different people's, add an annotator column or give "
                f"--annotator NAME. If it is a correction, give --annotator {UNNAMED}."
            )
        said[label.slot] = _opinion(label)


def _opinion(label: Label) -> set[object]:
    """Without the scores' signs, so that a file can be imported again with --lower-is-better."""
    return {label.winner, *((name, abs(score)) for name, score in (label.scores_a or {}).items())}
