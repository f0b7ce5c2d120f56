"""What another package needs to add an evaluator, rule, provider or engine. It stays compatible."""

from quorum.evaluators.metric import Metric
from quorum.evaluators.rating import LlmProtocol
from quorum.generation.engines.base import Completion, Prompt
from quorum.generation.engines.registry import EngineSpec
from quorum.generation.weights import weights_folder
from quorum.llm.providers.base import Fault, Reply, Request, Usage
from quorum.llm.providers.faults import HttpError, classify
from quorum.llm.providers.registry import BatchLimits, Registration
from quorum.stopping.rule import StopRule
from quorum.tables.declarations import Measure, Traits

__all__ = [
    "BatchLimits",
    "Completion",
    "EngineSpec",
    "Fault",
    "HttpError",
    "LlmProtocol",
    "Measure",
    "Metric",
    "Prompt",
    "Registration",
    "Reply",
    "Request",
    "StopRule",
    "Traits",
    "Usage",
    "classify",
    "weights_folder",
]
