"""The items of a stored run from which probes are made."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from quorum.audit.results import Winner
from quorum.config.task import Rubric
from quorum.datasets.prompts import rubric_for
from quorum.records.judgments import Answer, Judgment, Question
from quorum.records.outputs import Item
from quorum.tables.columns import to_rows
from quorum.tables.run import RunTables, StratumTables

_CUT_OFF = ("length", "prompt_too_long")


@dataclass(frozen=True, slots=True)
class Probe:
    """A question on a good output and another one."""

    question: Question
    # The slot of the good one.
    slot: Literal["A", "B"] = "A"

    @property
    def swapped(self) -> "Probe":
        question = replace(self.question, a=self.question.b or "", b=self.question.a)
        return Probe(question, "B" if self.slot == "A" else "A")

    def winner(self, answer: Answer) -> Winner:
        if not isinstance(answer, Judgment):
            return None
        return {"tie": "tie", self.slot: "good"}.get(str(answer.winner), "other")


@dataclass(frozen=True, slots=True)
class ProbeItem:
    item: Item
    rubric: Rubric
    is_translation: bool
    shows_reference: bool
    # The output that the run's judges liked best, and a different one if there is any.
    good: str
    rival: str | None

    def probe(self, good: str, other: str) -> Probe:
        item = self.item
        reference = item.reference if self.shows_reference else None
        extra = item.shown_beside_source or None
        return Probe(
            Question(self.rubric, item.variety, item.source, good, other, reference, extra)
        )


def probe_items(view: RunTables) -> list[ProbeItem]:
    """In the run's order, taking tasks and languages in turn. A source text comes up once."""
    queues = [_of_stratum(stratum) for stratum in view.strata]
    seen: set[str] = set()
    # One sentence in 26 languages is one piece of evidence, so languages get different ones.
    unseen = [(s for s in queue if s.item.source not in seen) for queue in queues]
    drawn = []
    while unseen:
        for queue in list(unseen):
            if (probe_item := next(queue, None)) is None:
                unseen.remove(queue)
            else:
                seen.add(probe_item.item.source)
                drawn.append(probe_item)
    return drawn


def _of_stratum(stratum: StratumTables) -> Iterator[ProbeItem]:
    task = stratum.config.definition
    leads = _leads(stratum)
    for position, item in enumerate(stratum.items):
        rubric = rubric_for(task, item)
        ranked = sorted(stratum.outputs, key=lambda model: -leads[position][model])
        outputs = [o for model in ranked if (o := stratum.outputs[model].get((position, 0)))]
        whole = (o.text.strip() for o in outputs if o.finish_reason not in _CUT_OFF)
        good = next((text for text in whole if text not in ("", item.source.strip())), None)
        if rubric is None or good is None:
            continue
        # The runner-up makes the closest call, which packing is likeliest to change.
        rival = next((o.text for o in outputs if o.text.strip() not in ("", good)), None)
        yield ProbeItem(item, rubric, task.traits.translates, task.show_reference, good, rival)


def _leads(stratum: StratumTables) -> dict[int, Counter[str]]:
    """By position, each model's wins less its losses."""
    leads: dict[int, Counter[str]] = defaultdict(Counter)
    for view in stratum.comparisons:
        model, anchor = view.comparison.pair
        rows = to_rows(view.results.select(["position", "sample", "verdict"]))
        for position, sample, verdict in rows:
            if sample == 0 and verdict in ("win", "loss"):
                winner, loser = (model, anchor) if verdict == "win" else (anchor, model)
                leads[position][winner] += 1
                leads[position][loser] -= 1
    return leads
