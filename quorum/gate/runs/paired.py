"""Every check and fault of a model against its anchor's, paired, on all the outputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

import numpy as np

from quorum.core.grouping import grouped
from quorum.gate.runs.checks import faults_of
from quorum.gate.runs.examples import MOST_EXAMPLES, Slot, example, worst_slices
from quorum.gate.runs.matchups import Matchup
from quorum.gate.runs.policy import FAULT_ALPHA
from quorum.gate.runs.rows import CheckFall, FaultRise
from quorum.stats.arrays import Codes, Floats
from quorum.stats.noninferiority import sure_rises
from quorum.tables.columns import to_rows
from quorum.tables.run import StratumTables

# By output: how far it falls short, from 0 to 1, and why.
Shortfalls = dict[Slot, tuple[float, str]]

_FEWEST_TO_RUIN = 10
_CUT_SHORT = "cut_short"
# An output is cut short below this share of the length that is expected of it.
_CUT_SHARE = 0.6
# Characters. A shorter answer may well be whole without a full stop.
_SHORTEST_CUT_ANSWER = 30


def regressions(matchups: Sequence[Matchup]) -> Iterator[FaultRise | CheckFall]:
    """The checks and faults that are worse beyond noise, by the sign test over documents."""
    tests = [paired for matchup in matchups for paired in _paired(matchup)]
    rises = zip(tests, sure_rises([test.series for test in tests], FAULT_ALPHA), strict=True)
    return (test.row() for test, has_risen in rises if has_risen or test.ruins_a_slice)


@dataclass(frozen=True)
class _Paired:
    """One check or fault on the outputs that both models have."""

    matchup: Matchup
    name: str
    is_fault: bool
    ours: Shortfalls
    theirs: Shortfalls

    @cached_property
    def gaps(self) -> dict[Slot, float]:
        """How much further the model falls short than the anchor."""
        both = sorted(self.ours.keys() & self.theirs.keys())
        return {slot: self.ours[slot][0] - self.theirs[slot][0] for slot in both}

    @property
    def series(self) -> tuple[Floats, Codes]:
        """The gaps, and the cluster of each."""
        positions = [position for position, _ in self.gaps]
        return np.array([*self.gaps.values()]), self.matchup.stratum.clusters.codes[positions]

    @property
    def ruins_a_slice(self) -> bool:
        """Whether it adds a fault to half of a slice, which may be too few documents for a test."""
        stratum, gaps = self.matchup.stratum, self.gaps if self.is_fault else {}
        for column in stratum.config.slices:
            values = {slot: stratum.items[slot[0]].metadata.get(column) for slot in gaps}
            for slots in grouped(filter(values.get, gaps), values.get).values():
                if sum(gaps[slot] for slot in slots) >= max(len(slots) / 2, _FEWEST_TO_RUIN):
                    return True
        return False

    def row(self) -> FaultRise | CheckFall:
        m, gaps = self.matchup, self.gaps
        worse = sorted((slot for slot in gaps if gaps[slot] > 0), key=lambda slot: -gaps[slot])
        worst = worse[:MOST_EXAMPLES]
        common = m.where | {
            "n": len(gaps),
            "examples": [example(m.stratum, s, m.model, m.anchor, self.ours[s][1]) for s in worst],
            "slices": worst_slices([(m.stratum, slot[0], gap > 0) for slot, gap in gaps.items()]),
        }
        if self.is_fault:
            ours, theirs = (sum(side[s][0] for s in gaps) for side in (self.ours, self.theirs))
            return FaultRise(**common, fault=self.name, n_model=ours, n_anchor=theirs)
        n_better = sum(gap < 0 for gap in gaps.values())
        return CheckFall(**common, check=self.name, n_worse=len(worse), n_better=n_better)


def _paired(matchup: Matchup) -> Iterator[_Paired]:
    """A check that is also a fault comes once, as the fault."""
    stratum, model, anchor = matchup.stratum, matchup.model, matchup.anchor
    ours, theirs = _faults(stratum, model, anchor), _faults(stratum, anchor, model)
    faults = sorted({fault for side in (ours, theirs) for own in side.values() for fault in own})
    for fault in faults:
        why = fault.replace("_", " ")
        new, old = ({s: (float(fault in own[s]), why) for s in own} for own in (ours, theirs))
        yield _Paired(matchup, fault, True, new, old)
    checks, others = _checks(stratum, model), _checks(stratum, anchor)
    for label in (label for label in checks if label not in faults):
        yield _Paired(matchup, label, False, checks[label], others.get(label, {}))


def _checks(stratum: StratumTables, model: str) -> dict[str, Shortfalls]:
    """Checks that share a label count as their mean. A blocking one has its own rule."""
    found: dict[str, Shortfalls] = defaultdict(dict)
    rows = to_rows(stratum.checks[model].select(["position", "sample", "checks"]))
    for position, sample, checks in rows:
        run = [check for check in checks if check["score"] is not None and not check["blocking"]]
        for label in dict.fromkeys(check["check"] for check in run):
            own = [(check["score"], check["detail"]) for check in run if check["check"] == label]
            found[label][position, sample] = 1 - fmean(score for score, _ in own), min(own)[1]
    return found


def _faults(stratum: StratumTables, model: str, other: str) -> dict[Slot, list[str]]:
    """Its faults, with `cut_short` added: a file of outputs does not say why each one ended."""
    found = faults_of(stratum, model)
    cut = set(_cut_short(stratum, model, other))
    return {slot: faults or [_CUT_SHORT] * (slot in cut) for slot, faults in found.items()}


def _cut_short(stratum: StratumTables, model: str, other: str) -> Iterator[Slot]:
    """The outputs that are far shorter than the other model's, and show a second sign of a cut.

    A translation must also be far shorter than its source calls for. Any other output must break
    off inside a sentence, where the other model's ends on a punctuation mark.
    """
    ours, theirs = (
        {slot: output.text.strip() for slot, output in stratum.outputs.get(name, {}).items()}
        for name in (model, other)
    )
    sources = [len(item.source) or 1 for item in stratum.items]
    ratio = median([len(text) / sources[slot[0]] for slot, text in theirs.items()] or [0])
    for slot, text in ours.items():
        if not text or len(text) >= _CUT_SHARE * len(whole := theirs.get(slot, "")):
            continue
        if stratum.config.definition.traits.translates:
            reference = stratum.items[slot[0]].reference
            is_cut = len(text) < _CUT_SHARE * (len(reference or "") or ratio * sources[slot[0]])
        else:
            breaks_off = text[-1].isalnum() and not whole[-1].isalnum()
            is_cut = breaks_off and len(text) >= _SHORTEST_CUT_ANSWER
        if is_cut:
            yield slot
