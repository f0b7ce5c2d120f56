"""The resolved plan of a run, as the store keeps it."""

from typing import Literal

from pydantic import Field

from quorum.config.base import Settings
from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.kinds import MetricName
from quorum.config.model import ModelConfig
from quorum.config.stop import StopConfig
from quorum.config.task import Task

Stage = Literal["generate", "pointwise", "pairwise"]
STAGES: tuple[Stage, ...] = ("generate", "pointwise", "pairwise")
Orders = Literal["both", "one"]
Panel = Literal["all", "rotate"]
# So many neighbouring items go to one judge under `panel=rotate`, and under `orders=one` take
# opposite sides. So each judge's taste for a slot cancels out.
BLOCK = 2


class Stratum(Settings):
    """One task in one language or direction, with everything that determines its measurement."""

    # The task's name. In a sweep over other settings it carries them: "translation[seed=1]".
    task: str
    # A language or a direction, as `direction_name` writes it: "german", "czech-ukrainian".
    language: str
    definition: Task
    dataset: DatasetConfig
    models: dict[str, ModelConfig]
    anchors: tuple[str, ...] = ()
    # (model, anchor_model): win rates are those of the first.
    pairs: tuple[tuple[str, str], ...]
    judges: dict[str, JudgeConfig]
    # The models whose outputs are the references. Nothing that reads a reference scores them.
    reference_models: tuple[str, ...] = ()
    # The corpus metrics.
    metrics: tuple[MetricName, ...] = ()
    stop: StopConfig = Field(default_factory=StopConfig)
    stages: tuple[Stage, ...] = STAGES
    orders: Orders = "both"
    panel: Panel = "all"
    # "needed": outputs are generated as the stop rule asks for them. 0.1.0 generated all.
    generate: Literal["needed", "all"] = "all"
    # Whether checks run on every item, past the stop rule's cap too.
    checks_all: bool = False
    seed: int = 0
    samples: int = 1
    pointwise_items: int = 100
    # How many earlier segments of the document are shown.
    context: int = 0
    # The columns that judges and labellers see, as the data spells them.
    shown: tuple[str, ...] = ()
    # This language's weight where languages are pooled into `overall`.
    weight: float = 1
    # The metadata columns that results are broken down by.
    slices: tuple[str, ...] = ()
    # How many items the data set has in this language.
    n_items: int

    def judge(self, name: str) -> JudgeConfig:
        """An evaluator's settings. One that `judges` does not list, the checks, has only a name."""
        return self.judges.get(name) or JudgeConfig(name=name, provider=name, model=name)

    @property
    def pairwise_limit(self) -> int:
        return min(self.stop.cap or self.n_items, self.n_items)

    @property
    def pointwise_limit(self) -> int:
        return min(self.pointwise_items, self.n_items)

    @property
    def reach(self) -> int:
        """How many items the run can come to use, and so the most that it generates."""
        limits = {"pairwise": self.pairwise_limit, "pointwise": self.pointwise_limit}
        if self.checks_all:
            return self.n_items
        if not self.judges:
            return self.pairwise_limit
        return max([limits[stage] for stage in self.stages if stage in limits] or limits.values())


class Plan(Settings):
    """A run or a whole sweep. Each start of a run stores one, and the latest holds."""

    run_id: str
    version: str
    # When the run first started.
    created_at: int
    strata: tuple[Stratum, ...]
    # (task, language) of what was asked for but could not be loaded. A resumed run tries again.
    unloaded: tuple[tuple[str, str], ...] = ()
    # (task, language, models) where the data lacks those models' outputs, or many of them.
    left_out: tuple[tuple[str, str, str], ...] = ()
    budget_usd: float | None = None
    # The command that resumes the run.
    command: str = ""
    # What ended part of the run early, one line each. Stored when the run ends.
    problems: tuple[str, ...] = ()
    # What a reader should know about the data, such as that its references are model-written.
    notes: tuple[str, ...] = ()
    # The run was started by 0.1.0, and goes on reading its data as that did.
    legacy_reading: bool = False
