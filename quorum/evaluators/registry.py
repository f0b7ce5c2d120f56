"""The evaluators by name. A metric goes by a judge's `provider`, an LLM's by its `protocol`."""

from quorum.config.judge import DEFAULT_PROTOCOL, JudgeConfig
from quorum.core.errors import QuorumError, unknown
from quorum.core.registry import Registry
from quorum.evaluators.judge import JudgeEvaluator
from quorum.llm.providers.registry import PROVIDERS

EVALUATORS: Registry[type[JudgeEvaluator]] = Registry(
    "evaluator",
    "quorum.evaluators",
    {
        "pairwise": "quorum.evaluators.rubric:RubricEvaluator",
        "score": "quorum.evaluators.rating:ScoreEvaluator",
        "esa": "quorum.evaluators.spans:EsaEvaluator",
        "mqm": "quorum.evaluators.mqm:MqmEvaluator",
        "grade": "quorum.evaluators.grade:GradeEvaluator",
        "chrf": "quorum.evaluators.chrf:Chrf",
        "scores": "quorum.evaluators.imported:ImportedScores",
        "comet": "quorum.evaluators.comet.evaluator:Comet",
        "python": "quorum.evaluators.metric:PythonFunction",
    },
)


def evaluator_for(config: JudgeConfig) -> JudgeEvaluator:
    """Cheap to call: an evaluator loads what it needs on first use."""
    if config.provider not in PROVIDERS and config.provider in EVALUATORS:
        return EVALUATORS[config.provider](config)
    return EVALUATORS.find(config.protocol)(config)


def resolved(config: JudgeConfig) -> JudgeConfig:
    """The judge with its checksum. Refuses one that cannot run, before anything is spent."""
    if config.provider not in PROVIDERS and config.provider not in EVALUATORS:
        raise unknown("provider", config.provider, [*PROVIDERS, *EVALUATORS])
    evaluator = evaluator_for(config)
    needs_provider = evaluator.traits.needs_provider
    if needs_provider != (config.provider in PROVIDERS):
        right = "protocol" if needs_provider else "provider"
        name = config.provider if needs_provider else config.protocol
        raise QuorumError(f"{name} is a {right}. Set it as judge.{config.name}.{right}.")
    # The run's settings reach every judge, and must stay out of the key of one that ignores them.
    own = {
        "checksum": evaluator.checksum(),
        "protocol": config.protocol if needs_provider else DEFAULT_PROTOCOL,
        "reasons": config.reasons if evaluator.gives_reasons else "full",
    }
    return config.model_copy(update=own)
