"""How many outputs a stratum needs under its stop rule."""

from quorum.config.plan import Stratum
from quorum.stopping.registry import rule_of


def generates_as_needed(stratum: Stratum) -> bool:
    """Whether a stop rule decides how many outputs there are."""
    compares = stratum.judges and stratum.pairs and "pairwise" in stratum.stages
    return bool(compares) and stratum.generate == "needed" and rule_of(stratum.stop).stops_early


def fewest_outputs(stratum: Stratum) -> int:
    """The fewest outputs that each model has once the run is complete."""
    if not generates_as_needed(stratum):
        return stratum.reach * stratum.samples
    scored = stratum.pointwise_limit if "pointwise" in stratum.stages else 0
    return max(scored, min(stratum.stop.look, stratum.pairwise_limit)) * stratum.samples
