"""A run as analysis reads it: its results, where each comparison stopped, and its settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from quorum.config.plan import Plan
from quorum.records.metrics import CorpusScore
from quorum.records.outputs import EngineUse
from quorum.stopping.comparisons import Outcomes
from quorum.stopping.outputs import fewest_outputs
from quorum.stopping.sample import Sample
from quorum.tables.declarations import CorpusMetric, Traits
from quorum.tables.labels import HumanLabels
from quorum.tables.observations import Inherited
from quorum.tables.stratum import Pair, StratumTexts

# The columns of `RunTables.calls` that count tokens.
TOKENS = ("input_tokens", "cached_tokens", "output_tokens", "thinking_tokens")


@dataclass(frozen=True)
class Compared(Sample):
    """Where one comparison stopped: an outcome for each of its items, and its conclusion."""

    # Its rows of the results table, by position and then by sample.
    results: pa.Table
    # Under `panel=rotate`: the comparison over all judges, of which this is a share.
    whole: "Compared | None" = None
    # The rows behind `harms`.
    severity: pa.Table | None = None

    @property
    def by_position(self) -> Outcomes:
        """The outcomes in the run's order, with NaN for other judges' items."""
        if self.whole is None:
            return self.outcomes
        spread = np.full(len(self.whole.outcomes), np.nan)
        spread[self.positions] = self.outcomes
        return spread


@dataclass(frozen=True, kw_only=True)
class StratumTables(StratumTexts):
    """A stratum with its part of the results table, split by evaluator and by model or pair."""

    # What each judge declares.
    traits: Mapping[str, Traits]
    comparisons: list[Compared] = field(default_factory=list)
    # By (judge, model), and whether every request for them has been answered.
    scores: dict[tuple[str, str], pa.Table]
    is_scored: bool
    # Gives each model's rows from the checks, which are no stored facts and may be slow.
    run_checks: Callable[[], dict[str, pa.Table]]
    labels: HumanLabels
    # By judge.
    inherited: dict[str, Inherited] = field(default_factory=dict)
    # On its latest items, by model and then by metric.
    corpus: list[CorpusScore] = field(default_factory=list)

    @cached_property
    def checks(self) -> dict[str, pa.Table]:
        """By model."""
        return self.run_checks()

    def compared(self, pair: Pair, judge: str) -> Compared:
        """A judge's comparison of two models, whichever of them is its anchor."""
        own = (one for one in self.comparisons if one.comparison.judge == judge)
        return next(one for one in own if {*one.comparison.pair} == {*pair})

    @property
    def sampled(self) -> list[Compared]:
        """The comparisons as the stop rule saw them, with judges that rotate as one."""
        wholes = (compared.whole or compared for compared in self.comparisons)
        return list({whole.comparison: whole for whole in wholes}.values())

    @property
    def is_complete(self) -> bool:
        """A run that was killed has stored no problem, so its work is counted."""
        return (
            all(self.n_settled(model) >= fewest_outputs(self.config) for model in self.outputs)
            and self.is_scored
            and all(compared.finished for compared in self.comparisons)
        )

    def scoring_peers(self, judge: str) -> list[str]:
        """The judges whose scores are on this one's scale, itself included. A metric has none."""
        ours = self.traits[judge]
        alike = (name for name, other in self.traits.items() if other == ours)
        return list(alike) if ours.on_panel else [judge]


@dataclass(frozen=True)
class RunTables:
    plan: Plan
    strata: list[StratumTables]
    corpus_metrics: Mapping[str, CorpusMetric]
    # A row per call, without its texts.
    calls: pa.Table
    # By provider: what calls may have cost whose replies never came.
    unsettled_usd: Mapping[str, float]
    engines: Sequence[EngineUse]
