"""`gate`: group sequential tests of whether a model may replace its anchor."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from quorum.config.run import RunConfig
from quorum.config.stop import StopConfig
from quorum.core.errors import QuorumError
from quorum.core.languages import direction_label
from quorum.core.wording import listed
from quorum.stats.noninferiority import score_statistic
from quorum.stats.stopping import PassedLook
from quorum.stats.wilson import tally
from quorum.stopping.comparisons import Conclusion, Outcomes, Status
from quorum.stopping.conclusions import conclude
from quorum.stopping.frame import SamplingFrame
from quorum.stopping.gate_tests import GateTests, HarmTest, MarginTest, one_sided_z
from quorum.stopping.rule import StopRule

_MARGIN, _LEAST_MARGIN, _HARM = 0.1, 0.01, 0.05
# The default cap is the larger of 6 / margin² and 3 / harm², with which an equal model nearly
# always passes. The second allows for serious errors on 5% of the items each way.
_ITEMS, _ITEMS_FOR_HARM = 6, 3
# What a plan assumes of an equal model, and the share of nights on which it should pass.
_USUAL_TIES, USUAL_HARM, _WANTED_CHANCE = 0.35, 0.01, 0.9
_USUAL_DEVIATION = math.sqrt(1 - _USUAL_TIES) / 2


def _too_few_items(frames: Sequence[SamplingFrame]) -> str | None:
    """The warning that an equal model would often run out of items before it passes."""
    n_strata = len({frame.comparison[:2] for frame in frames})
    z_of_chance = NormalDist().inv_cdf(_WANTED_CHANCE ** (1 / n_strata))
    needs = ((frame, *_items_needed(frame, z_of_chance)) for frame in frames)
    if not (short := [(frame, n, key) for frame, n, key in needs if frame.schedule.limit < n]):
        return None
    worst, needed, key = min(short, key=lambda entry: entry[0].schedule.limit / entry[1])
    data = worst.stratum
    more = "Raise stop.cap" if data.pairwise_limit < data.n_items else "Add items"
    return (
        f"The data is too short for the gate to pass reliably in {_languages(short)}: "
        f"{direction_label(data.language)} has {data.pairwise_limit:,} items, and at a {key} of "
        f"{getattr(data.stop, key):g} an equal model needs up to about "
        f"{10 * math.ceil(needed / 10):,} to pass on nine nights in ten. "
        f"{more}, or widen stop.{key}."
    )


def _items_needed(frame: SamplingFrame, z_of_chance: float) -> tuple[float, str]:
    """By the normal approximation, for the test that needs more; and that test's setting."""
    stop, z = frame.stratum.stop, one_sided_z(frame.schedule, frame.schedule.limit)
    for_margin = ((z + z_of_chance) * _USUAL_DEVIATION / stop.margin) ** 2, "margin"
    if not (frame.tests_harm and (harm := stop.harm)):
        return for_margin
    at_bar = z * math.sqrt(harm * (1 - harm) + USUAL_HARM)
    for_harm = ((at_bar + z_of_chance * math.sqrt(2 * USUAL_HARM)) / harm) ** 2, "harm"
    return max(for_margin, for_harm)


def _too_few_documents(frames: Sequence[SamplingFrame]) -> str | None:
    """The warning that the test of serious errors cannot pass on so few documents."""
    short = []
    for frame in frames:
        stop, limit = frame.stratum.stop, frame.schedule.limit
        if frame.tests_harm and stop.harm:
            needed = math.log(stop.alpha) / math.log1p(-stop.harm)
            if (seen := frame.n_clusters(limit)) < min(needed, limit):
                short.append((frame, seen, math.ceil(needed)))
    if not short:
        return None
    worst, seen, needed = min(short, key=lambda entry: entry[1])
    return (
        f"The documents are too few for the gate to pass in {_languages(short)}: "
        f"{direction_label(worst.stratum.language)} has {seen:,} documents or source texts, and "
        f"the test of serious errors needs at least {needed:,}. Add documents, or widen stop.harm."
    )


def _languages(entries: Sequence[tuple[SamplingFrame, float, object]]) -> str:
    return listed(dict.fromkeys(direction_label(frame.stratum.language) for frame, *_ in entries))


class Gate(StopRule):
    """Samples one pair under one judge in one language, until both tests pass or one fails."""

    settings = ("look", "harm")
    tests_margin = True

    @staticmethod
    def warning(frames: Sequence[SamplingFrame]) -> str | None:
        return " ".join(filter(None, (_too_few_items(frames), _too_few_documents(frames)))) or None

    @staticmethod
    def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
        # A value that is no number is refused by its field.
        with suppress(TypeError, ValueError, ArithmeticError):
            harm = float(given.get("harm", _HARM) or math.inf)
            margin = float(given.get("margin", _MARGIN))
            items = max(round(_ITEMS / margin**2), round(_ITEMS_FOR_HARM / harm**2), 1)
            return {"margin": _MARGIN, "harm": _HARM, "cap": 20 * math.ceil(items / 20)}
        return {}

    @staticmethod
    def check(stop: StopConfig) -> None:
        if stop.margin < _LEAST_MARGIN:
            raise ValueError(f"stop=gate needs a margin of at least {_LEAST_MARGIN}.")
        if stop.scope == "pooled":
            raise ValueError("stop=gate tests each language. Leave out stop.scope=pooled.")

    @staticmethod
    def check_run(job: RunConfig, anchors: Sequence[str]) -> None:
        if not anchors:
            raise QuorumError(
                "stop=gate tests against an anchor. Name the model in production, as in "
                "anchor=NAME."
            )
        if job.orders == "one":
            raise QuorumError(
                "With orders=one, a judge's taste for a slot could hide a worse model from "
                "stop=gate. Set orders=both."
            )
        if job.panel == "rotate":
            raise QuorumError("Under stop=gate each judge votes on all items. Set panel=all.")

    def boundary(self, outcomes: Outcomes) -> PassedLook:
        """It stops on a lucky streak of either side, which would make equal models differ."""
        tests, counts = self.tests(outcomes), tally(outcomes)
        wins = np.arange(counts.decisive + 1, dtype=np.float64)
        losses, test = counts.decisive - wins, tests.margin
        at_worst = score_statistic(wins, losses + counts.missing, len(outcomes), test.bar)
        passes = (at_worst >= test.pass_z) & (not tests.harm or tests.harm.passes)
        fails = score_statistic(wins, losses, max(counts.sampled, 1), test.bar) < -test.fail_z
        return PassedLook(counts.decisive, ~(passes | fails))

    def next_look(self, outcomes: Sequence[Outcomes]) -> list[int] | None:
        (seen,) = outcomes
        look = self.schedule.after(len(seen))
        return None if look is None or (len(seen) and not self.tests(seen).is_open) else [look]

    def conclude(self, outcomes: Sequence[Outcomes], finished: bool) -> list[Conclusion]:
        """The interval and the winner are those of `decide`, which hold at every look."""
        found = conclude(self.frames[0], outcomes[0], finished)
        if not finished:
            return [found]
        tests = self.tests(outcomes[0])
        status: Status = "inconclusive_at_cap" if tests.is_open else "resolved"
        return [replace(found, status=status, margin_finding=tests.finding, gate=tests.figures)]

    def tests(self, outcomes: Outcomes) -> GateTests:
        harms = self.harms[0] if self.harms else None
        harm = None if harms is None else HarmTest(self, harms[: len(outcomes)])
        return GateTests(MarginTest(self, outcomes), harm)
