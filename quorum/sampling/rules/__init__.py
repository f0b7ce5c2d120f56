"""Stop rules: how many items each comparison gets, and what may be concluded from them."""

from collections.abc import Mapping, Sequence

from quorum.config.plan import Stratum
from quorum.sampling.comparisons import Comparison, Sampler
from quorum.sampling.rules.schedule import Schedule
from quorum.sampling.rules.single import SingleSampler


def samplers(
    strata: Sequence[Stratum], item_ids: Mapping[tuple[str, str], Sequence[str]]
) -> list[Sampler]:
    """Samplers that together cover every pair and judge once.

    `item_ids` holds the ids of each (task, language) in the run's order.
    """
    return [
        SingleSampler(Comparison(s.task, s.language, *pair, judge), Schedule(s.stop, s.n_items))
        for s in strata
        for pair in s.pairs
        for judge in s.judges
    ]
