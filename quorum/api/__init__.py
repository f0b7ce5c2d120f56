"""What the `quorum` package exports."""

from quorum.api.runs import Run, open_run, run
from quorum.api.statistics import bradley_terry, cohen_kappa, wilson_interval

__all__ = ["Run", "bradley_terry", "cohen_kappa", "open_run", "run", "wilson_interval"]
