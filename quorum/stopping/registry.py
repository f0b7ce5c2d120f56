"""The stop rules by name. Another package adds one with an entry point in `quorum.stop_rules`."""

from quorum.core.registry import Registry
from quorum.stopping.best import Best
from quorum.stopping.gate import Gate
from quorum.stopping.precision import All, Precision
from quorum.stopping.ranking import Rank
from quorum.stopping.rule import StopRule

RULES = Registry[type[StopRule]](
    "stop rule",
    "quorum.stop_rules",
    {
        "precision": Precision,
        "decide": StopRule,
        "gate": Gate,
        "rank": Rank,
        "best": Best,
        "all": All,
    },
)
