"""Requests to paid APIs, and the money set aside for them."""

from dataclasses import dataclass, field

from quorum.records.base import Record


@dataclass(slots=True, kw_only=True)
class Call(Record):
    """One HTTP attempt, or one member of a batch. `created_at` is when it ended."""

    table = "calls"
    per_run = True

    key: str
    # The name of the judge, or of the hosted candidate.
    provider: str
    model: str
    model_version: str | None = None
    n_items: int
    # 0 for a first try.
    retry: int = 0
    batch: bool = False
    # All input, the cached part included, and all output, thinking included.
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    thinking_tokens: int = 0
    # None where the price is unknown.
    usd: float | None = None
    # The most it can have cost where no credible usage came back, as after a time-out.
    held_usd: float = 0.0
    seconds: float
    error: str | None = None
    raw_reply: str | None = None


@dataclass(slots=True, kw_only=True)
class Hold(Record):
    """The most that a call can cost, stored before it goes out. The Call of this key settles it."""

    table = "holds"
    per_run = True
    # A hold of zero lifts the one for a call that never went out.
    latest_wins = True

    key: str
    provider: str
    # Whose call it is: a judge's fingerprint, or a hosted candidate's name.
    owner: str
    usd: float
    # A reply that reports fewer is not believed.
    least_input_tokens: int = 0


@dataclass(slots=True, kw_only=True)
class BatchMember(Record):
    """One request of a submitted batch, with what it takes to read the reply after a resume."""

    table = "batch_members"
    per_run = True

    # Its id in the batch, and the key of its Call.
    key: str
    batch_id: str
    provider: str
    judge_key: str
    # In the order of the pack.
    judgment_keys: list[str]
    # Empty for a pairwise pack.
    dimensions: list[str]
    # Of a graded pack: for each question, JSON of its criteria's choices.
    choices: list[str] = field(default_factory=list)
    retry: int
    # The most it can cost.
    usd: float
    least_input_tokens: int = 0

    @property
    def hold(self) -> Hold:
        return Hold(
            key=self.key,
            provider=self.provider,
            owner=self.judge_key,
            usd=self.usd,
            least_input_tokens=self.least_input_tokens,
        )
