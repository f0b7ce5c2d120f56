"""The stop rules by name. Another package adds one with an entry point in `quorum.stop_rules`."""

from collections.abc import Mapping
from typing import Any

from quorum.config.base import validated
from quorum.config.stop import StopConfig
from quorum.core.errors import QuorumError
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


def rule_of(stop: StopConfig) -> type[StopRule]:
    return RULES.find(stop.rule)


def stop_settings(given: Mapping[str, Any], where: str = "stop") -> StopConfig:
    """The given settings over their rule's defaults, once the rule has checked them."""
    rule = RULES.find(given.get("rule", StopConfig().rule))
    stop = validated(StopConfig, {**rule.defaults(given), **given}, where)
    try:
        rule.check(stop)
    except ValueError as error:
        raise QuorumError(f"{where}: {error}") from None
    return stop
