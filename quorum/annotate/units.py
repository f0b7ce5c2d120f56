"""What people are shown, and the label that their answer becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from quorum.config.criteria import Criteria
from quorum.config.plan import Stratum
from quorum.config.task import Rubric
from quorum.core.errors import unknown
from quorum.core.keys import digest
from quorum.core.languages import find_direction, matching
from quorum.datasets.prompts import rubric_for
from quorum.records.judgments import LocatedSpan
from quorum.records.labels import Label, population_key, subject_key
from quorum.records.outputs import Generation, Item
from quorum.tables.labels import HumanLabels
from quorum.tables.results import overall
from quorum.tables.run import RunTables, StratumTables

Scores = Mapping[str, float]
_OTHER_SIDE = {"a": "b", "b": "a", "tie": "tie"}


class Author(NamedTuple):
    """Who gives a label, for which run, and whether its item was drawn at random."""

    name: str
    run_id: str
    random: bool = True


@dataclass(frozen=True)
class Unit:
    """The outputs of two systems for one item, or of one system, in the order shown."""

    stratum: Stratum
    item: Item
    position: int
    systems: tuple[str, ...]
    outputs: tuple[Generation, ...]

    @property
    def is_pair(self) -> bool:
        return len(self.systems) == 2

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(output.text for output in self.outputs)

    @property
    def order(self) -> list[int]:
        """The sides shown, in the order of a label's."""
        return sorted(range(len(self.texts)), key=lambda i: (self.texts[i], self.systems[i]))

    @cached_property
    def subject(self) -> str:
        return subject_key(self.stratum, self.item, *self.texts)

    @property
    def rubric(self) -> Rubric | None:
        return rubric_for(self.stratum.definition, self.item)

    @property
    def criteria(self) -> Criteria:
        return (self.rubric and self.rubric.criteria) or {}

    @property
    def reference(self) -> str | None:
        """People see what the judges saw."""
        if not self.stratum.definition.show_reference:
            return None
        return "\n\n".join(self.item.references) if self.criteria else self.item.reference

    def handle(self, salt: str) -> str:
        """Names the unit without giving its systems away."""
        return digest(
            salt, self.subject, self.stratum.task, self.item.item_id, sorted(self.systems)
        )

    def with_random_sides(self, salt: str) -> "Unit":
        step = 1 if int(self.handle(f"sides {salt}"), 16) % 2 else -1
        return self.showing(range(len(self.systems))[::step])

    def showing(self, sides: Sequence[int]) -> "Unit":
        systems = tuple(self.systems[side] for side in sides)
        return replace(self, systems=systems, outputs=tuple(self.outputs[side] for side in sides))

    def side(self, winner: str) -> str:
        """Turns a winner as shown into a label's, and back."""
        return _OTHER_SIDE[winner] if self.order[0] else winner

    def label(
        self,
        author: Author,
        *,
        kind: str | None = None,
        winner: str | None = None,
        scores: Sequence[Scores] = (),
        rubric_scale: bool = True,
        errors: list[LocatedSpan] | None = None,
    ) -> Label:
        """`winner` and `scores` follow the order shown. With neither, it withdraws a label."""
        if winner is None and len(scores) == 2:
            a, b = map(overall, scores)
            winner = "tie" if a == b else "a" if a > b else "b"
        order = self.order
        return Label(
            kind=kind or ("vote" if self.is_pair else "score"),
            subject=self.subject,
            language=self.item.direction,
            item_id=self.item.item_id,
            system_a=self.systems[order[0]],
            system_b=self.systems[order[1]] if self.is_pair else None,
            annotator=author.name,
            run_id=author.run_id,
            task=self.stratum.task,
            winner=winner and self.side(winner),
            scores_a=dict(scores[order[0]]) if scores else None,
            scores_b=dict(scores[order[1]]) if scores and self.is_pair else None,
            rubric_scale=bool(scores) and rubric_scale,
            errors=errors,
            population=population_key(self.stratum, self.item) if author.random else None,
        )

    def drawn_for(self, human: HumanLabels) -> set[str]:
        """The annotators who have labelled it as a random draw."""
        if not self.is_pair:
            given = human.scores.get(self.systems[0], {}).get(self.position, {})
            return {name for name, score in given.items() if score.random}
        first, second = self.systems
        votes = human.votes.get((first, second)) or human.votes.get((second, first))
        return votes.drawn.get(self.position, set()) if votes else set()


def unit_at(stratum: StratumTables, position: int, systems: Sequence[str]) -> Unit | None:
    """None where one of the outputs was never generated."""
    found = (stratum.outputs.get(system, {}).get((position, 0)) for system in systems)
    outputs = tuple(filter(None, found))
    if len(outputs) < len(systems):
        return None
    return Unit(stratum.config, stratum.items[position], position, tuple(systems), outputs)


def select_strata(
    view: RunTables, languages: Sequence[str], task: str | None
) -> list[StratumTables]:
    """The run's strata in these languages and this task; all of them where none is named."""
    tasks = {stratum.config.task for stratum in view.strata}
    if task is not None and task not in tasks:
        raise unknown("task in this run:", task, tasks)
    strata = [stratum for stratum in view.strata if task in (None, stratum.config.task)]
    present = {stratum.config.language for stratum in strata}
    wanted: set[str] = set()
    for name in languages:
        if not (meant := matching(asked := find_direction(name), present)):
            raise unknown("language in this run:", str(asked), present)
        wanted.update(meant)
    return [stratum for stratum in strata if not wanted or stratum.config.language in wanted]
