"""What the user asked for: one job of a run or a sweep, before any data is read."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from quorum.config.base import Settings, as_list
from quorum.config.checks import LanguageName
from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig, Reasons
from quorum.config.kinds import MetricName
from quorum.config.model import ModelConfig
from quorum.config.plan import STAGES, Orders, Panel, Stage
from quorum.config.stop import StopConfig
from quorum.config.task import Task


def _stages(value: Any) -> list[str]:
    names = [str(name).lower() for name in as_list(value)]
    return [stage for name in names for stage in (STAGES if name == "all" else [name])]


def _metrics(value: Any) -> list[str] | None:
    names = (name.strip() for entry in as_list(value) for name in str(entry).lower().split(","))
    return None if value is None else list(dict.fromkeys(names))


class StratumStop(Settings):
    """Stop settings for the strata that match. No task, or no language, matches any."""

    tasks: tuple[str, ...]
    languages: tuple[str, ...]
    settings: dict[str, Any]


class RunConfig(Settings):
    """Its defaults are in conf/config.yaml."""

    # The swept settings that set this job apart, other than task, language, models and judges.
    variant: str
    # The swept keys whose values are this job's rivals.
    vary: tuple[str, ...]
    task: Task
    dataset: DatasetConfig
    # None, here and in the next three: not named by the user.
    language: tuple[str, ...] | None
    model_names: tuple[str, ...] | None
    judge_names: tuple[str, ...] | None
    pairs: Literal["anchor", "all"] | None
    source_language: LanguageName | None
    context: int = Field(ge=0, le=100)
    anchors: tuple[str, ...]
    # The anchors where `model_names` is None and models must generate.
    default_anchors: tuple[str, ...]
    # Those named, or else the defaults. A name that is no model may be a system in a file.
    models: dict[str, ModelConfig]
    judges: dict[str, JudgeConfig]
    stages: Annotated[tuple[Stage, ...], BeforeValidator(_stages), Field(min_length=1)]
    generate: Literal["needed", "all"]
    metrics: Annotated[tuple[MetricName, ...] | None, BeforeValidator(_metrics)]
    stop: StopConfig
    stratum_stops: tuple[StratumStop, ...]
    samples: int = Field(ge=1, le=100)
    protocol: str
    orders: Orders
    panel: Panel
    reasons: Reasons
    pack: int = Field(ge=1, le=200)
    pointwise_items: int = Field(ge=0)
    max_items: int | None = Field(ge=1)
    weights: dict[str, Annotated[float, Field(gt=0)]]
    # None: `domain`, where the data has it.
    slices: tuple[str, ...] | None
    seed: int
    store: str = Field(min_length=1)
    run_id: str | None
    executor: Literal["auto", "ray", "local"]
    tracker: Literal["mlflow", "wandb"] | None
    tracker_texts: bool
    budget_usd: float | None = Field(ge=0)

    @property
    def label(self) -> str:
        """What reports call the job's task."""
        return f"{self.task.name}[{self.variant}]" if self.variant else self.task.name
