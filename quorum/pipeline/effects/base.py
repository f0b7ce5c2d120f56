"""The input and output of the rules that tell whether a setting takes effect.

A rule looks only at settings that are not at their default.
A limit that holds anyway, such as `pack` where no LLM is called, is effective unless it is swept.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from quorum.config.model import ModelConfig
from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.evaluators.judge import JudgeEvaluator
from quorum.evaluators.registry import evaluator_for
from quorum.records.outputs import Item


class Effect(NamedTuple):
    """A finding in one stratum. A setting is refused only if it is effective in none."""

    setting: str
    is_effective: bool
    # Why it is not, and the fix.
    cause: str


@dataclass(frozen=True)
class Typed:
    """The keys that the command sets. Rules are laxer with those of files, which many runs use."""

    keys: frozenset[str]

    def __contains__(self, key: str) -> bool:
        return any(f"{typed}.".startswith(f"{key}.") for typed in self.keys)


@dataclass(frozen=True)
class Setup:
    """One stratum, and the job that it comes from."""

    job: RunConfig
    stratum: Stratum
    items: Sequence[Item]
    typed: Typed
    notes: list[str]

    @property
    def candidates(self) -> list[ModelConfig]:
        """The models that generate. There are none where the outputs come from a file."""
        return [model for model in self.stratum.models.values() if model.engine != "provided"]

    @property
    def llms(self) -> list[JudgeEvaluator]:
        every = map(evaluator_for, self.stratum.judges.values())
        return [evaluator for evaluator in every if evaluator.traits.needs_provider]

    def sweeps(self, key: str) -> bool:
        """Whether the key has other values in other jobs."""
        return f",{key}=" in f",{self.job.variant}"


def not_default(settings: BaseModel, keys: Iterable[str]) -> list[str]:
    """Those of the keys that are not at their default."""
    given = settings.model_dump(exclude_defaults=True)
    return [key for key in keys if key in given]
