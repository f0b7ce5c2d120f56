"""A task: what candidates are asked, and how their answers are judged and checked."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from quorum.config.base import Settings
from quorum.config.checks import Check
from quorum.keys import digest


class Rubric(Settings):
    """Renders both the pointwise and the pairwise prompt."""

    # What is being judged, in a sentence or two.
    instructions: str = ""
    # Each dimension's name, and what its scores from 1 to 5 mean.
    dimensions: dict[str, str] = Field(min_length=1)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.instructions, self.dimensions)

    def __hash__(self) -> int:
        return hash(self.fingerprint)


class Sampling(Settings):
    temperature: float = Field(default=0, ge=0)
    top_p: float = Field(default=1, gt=0, le=1)
    max_tokens: int = Field(default=512, ge=1)


class Task(Settings):
    name: str
    kind: Literal["translation", "instruction", "dialogue"] = "instruction"
    # The data set that `quorum run` uses for this task unless told otherwise.
    dataset: str = "sample"
    system: str | None = None
    # {source} and {language} are filled in; any other brace stays as it is.
    prompt: str = "{source}"
    sampling: Sampling = Sampling()
    # None: the task is checked only.
    rubric: Rubric | None = None
    show_reference: bool = False
    checks: tuple[Check, ...] = ()
