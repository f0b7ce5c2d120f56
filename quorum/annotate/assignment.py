"""Who labels what: a random order of the pairs, assigned to annotators in turn or to all."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from operator import itemgetter

from quorum.annotate.forms import Form, GradeForm, RubricForm, SpanForm, VoteForm
from quorum.annotate.queues import AnnotatorQueue, QueueEntry
from quorum.annotate.units import Author, Unit, select_strata, unit_at
from quorum.core.errors import QuorumError
from quorum.core.keys import digest
from quorum.datasets.prompts import rubric_for
from quorum.records.labels import Label, Slot
from quorum.replay.labels import match_labels
from quorum.store import Store
from quorum.store.labels import label_history
from quorum.tables.labels import HumanLabels
from quorum.tables.run import RunTables, StratumTables

# By task and language: about how many more votes calibration needs.
Gaps = Mapping[tuple[str, str], int]
# Of an entry in its queue, the lowest first.
_Rank = tuple[int, int]


@dataclass(frozen=True)
class LabellingWork:
    # Each annotator's languages; none means all.
    annotators: Mapping[str, Sequence[str]]
    task: str | None = None
    # Per annotator, task and language.
    size: int = 100
    # The share of the drawn pairs that every annotator of a language gets.
    overlap: float = 0.2
    scores: bool = False
    spans: bool = False

    def __post_init__(self) -> None:
        if self.scores and self.spans:
            raise QuorumError("--scores and --spans ask for different things. Give one of them.")

    def form(self, stratum: StratumTables) -> Form:
        if self.spans:
            return SpanForm()
        if is_graded(stratum):
            return GradeForm()
        return VoteForm() if stratum.config.pairs and not self.scores else RubricForm()


def parse_annotators(specs: Sequence[str]) -> dict[str, list[str]]:
    """From `anna` or `anna:german,french`."""
    annotators: dict[str, list[str]] = {}
    for spec in specs:
        name, _, languages = (part.strip() for part in spec.partition(":"))
        if not name or name in annotators:
            raise QuorumError(
                f"--annotator {spec!r} needs a name of its own, as in anna:german,french."
            )
        annotators[name] = languages.replace(",", " ").split()
    return annotators


def open_queues(
    store: Store, view: RunTables, workload: LabellingWork, gaps: Gaps | None = None
) -> list[AnnotatorQueue]:
    """The draws that close `gaps` come first, the smallest gap before the others."""
    history = label_history(store)
    standing = [labels[-1] for labels in history.values() if not labels[-1].withdrawn]
    theirs = {
        name: {stratum.key for stratum in select_strata(view, languages, workload.task)}
        for name, languages in sorted(workload.annotators.items())
    }
    ranked: dict[str, list[tuple[_Rank, QueueEntry]]] = {name: [] for name in workload.annotators}
    for stratum in view.strata:
        if team := [name for name, strata in theirs.items() if stratum.key in strata]:
            gap = (gaps or {}).get(stratum.key, 0)
            dealer = _Dealer(view.plan.run_id, stratum, match_labels(stratum, standing), history)
            for name, n_new, entry in dealer.deal(team, workload):
                rank = (0, gap) if n_new < gap else (1 if gap else 2, 0)
                ranked[name].append((rank, entry))
    if not any(ranked.values()):
        raise QuorumError(
            f"The run {view.plan.run_id} has nothing left to label: its outputs are missing, "
            "identical, or labelled already. Choose another run or language."
        )
    return [
        AnnotatorQueue(store, name, [e for _, e in sorted(entries, key=itemgetter(0))], history)
        for name, entries in ranked.items()
    ]


@dataclass(frozen=True)
class _Dealer:
    """Shares out one stratum's draw."""

    run_id: str
    stratum: StratumTables
    human: HumanLabels
    history: Mapping[Slot, Sequence[Label]]

    def deal(
        self, team: Sequence[str], workload: LabellingWork
    ) -> Iterator[tuple[str, int, QueueEntry]]:
        """Each annotator's entries, with how many unlabelled units were dealt before.

        Units go to annotators in turn, some to everyone. A labelled one stays with its author.
        """
        form = workload.form(self.stratum)
        assigned = dict.fromkeys(team, 0)
        turn = n_new = 0
        for index, unit in enumerate(draw(self.stratum)):
            if min(assigned.values()) >= workload.size:
                return
            authors = unit.drawn_for(self.human)
            if math.ceil((index + 1) * workload.overlap) > math.ceil(index * workload.overlap):
                names = set(team)
            else:
                names = {n for n in authors if n in team or self._is_done(unit, form, n)}
                names = names or {team[turn % len(team)]}
                turn += 1
            for name in team:
                if name in names and assigned[name] < workload.size:
                    assigned[name] += 1
                    for screen in form.screens(unit.with_random_sides(name)):
                        is_done = self._is_done(screen, form, name)
                        yield name, n_new, QueueEntry(screen, form, is_done)
            n_new += not authors

    def _is_done(self, unit: Unit, form: Form, name: str) -> bool:
        if name not in unit.drawn_for(self.human):
            return False
        own = self.history.get(unit.label(Author(name, self.run_id), kind=form.kind).slot, ())
        given = (
            self.human.scores.get(system, {}).get(unit.position, {}) for system in unit.systems
        )
        return bool(own and form.answer_in(unit, own[-1])) or all(
            form.is_satisfied_by(scores.get(name)) for scores in given
        )


def is_graded(stratum: StratumTables) -> bool:
    rubrics = (rubric_for(stratum.config.definition, item) for item in stratum.items)
    return any(rubric and rubric.is_graded for rubric in rubrics)


def draw(stratum: StratumTables) -> Iterator[Unit]:
    """The stratum's units in a fixed random order, its pairs of models taking turns.

    Wherever people stop, each pair has a random sample. Items that a judge reached come first,
    but no verdict bears on the order. Identical outputs are a known tie, and are left out.
    Criteria are asked about single outputs, and every model's are drawn from the same items.
    """
    config, graded = stratum.config, is_graded(stratum)
    pairs = () if graded else config.pairs
    groups: Sequence[tuple[str, ...]] = pairs or [(model,) for model in config.models]

    def random_key(entry: tuple[int, tuple[str, ...]]) -> str:
        return digest("labels", config.seed, stratum.items[entry[0]].key, sorted(entry[1]))

    def place(entry: tuple[int, tuple[str, ...]]) -> str:
        return random_key((entry[0], ()) if graded else entry)

    def pool(systems: tuple[str, ...]) -> list[tuple[int, tuple[str, ...]]]:
        reach = _reach(stratum, systems)
        entries = ((position, systems) for position in stratum.differing_positions(systems))
        return sorted(entries, key=lambda entry: (entry[0] >= reach, place(entry)))

    for turn in zip_longest(*map(pool, groups)):
        for position, systems in sorted(filter(None, turn), key=random_key):
            if (unit := unit_at(stratum, position, systems)) and (unit.criteria or not graded):
                yield unit


def _reach(stratum: StratumTables, systems: tuple[str, ...]) -> int:
    judged = [
        len(view.by_position)
        for view in stratum.comparisons
        if (view.comparison.model, view.comparison.anchor) == systems
    ]
    scored = [
        s["position"][-1].as_py() + 1 for (_, m), s in stratum.scores.items() if s and m in systems
    ]
    return max(judged, default=0) or max(scored, default=0)
