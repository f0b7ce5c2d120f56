"""The rows of report.json. What is not known is null, and a tier must follow from its evidence."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from quorum.analysis.calibration.tiers import Tier, Tiered, TierEvidence
from quorum.config.base import Frozen
from quorum.core.languages import direction_fields, direction_name

# The `language` of a row that pools languages.
ALL = "all"


class RowLists(Frozen):
    """A document with lists of rows, in which a row's `language` is a direction's one name.

    As JSON or plain data, each row has the target as `language`, and `source_language` beside it.
    """

    @model_serializer(mode="wrap")
    def _published(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        document: dict[str, Any] = handler(self)
        for row in _language_rows(document):
            name = row["language"]
            row |= {"source_language": ALL} if name == ALL else direction_fields(name)
        return document

    @model_validator(mode="before")
    @classmethod
    def _join_directions(cls, document: Any) -> Any:
        if not isinstance(document, dict) or not any(_language_rows(document)):
            return document
        for row in _language_rows(document := deepcopy(document)):
            if (source := row.pop("source_language", ALL)) != ALL:
                row["language"] = direction_name(source, row["language"])
        return document


def _language_rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    lists = (value for value in document.values() if isinstance(value, list | tuple))
    return (row for rows in lists for row in rows if isinstance(row, dict) and row.get("language"))


class LanguageSummaryRow(Frozen):
    """Where one judge, or the panel, finds a model better or worse than its anchor."""

    task: str
    model: str
    anchor_model: str
    provider: str
    better: tuple[str, ...]
    worse: tuple[str, ...]
    undecided: tuple[str, ...]
    # Without any verdict.
    unjudged: tuple[str, ...]
    # Those of `better` and `worse` that survive the correction for many comparisons.
    surviving: tuple[str, ...]


class MeasureRow(Frozen):
    """One model's mean on one measure: in a language, pooled over languages, or in a slice."""

    task: str
    language: str
    model: str
    # The measure as people are shown it, and the decimal places of its figures.
    label: str
    digits: int = 2
    # A share of the outputs, which people are shown in percent.
    is_rate: bool = False
    mean: float | None
    ci_low: float | None
    ci_high: float | None
    # Items for a score, and outputs for the other measures.
    n: int
    n_missing: int
    # This model's mean minus the anchor's, paired on the items that both have a value for.
    anchor_model: str | None = None
    difference: float | None = None
    difference_ci_low: float | None = None
    difference_ci_high: float | None = None
    # After the correction for the task's other differences of this kind, under this provider.
    beyond_noise: bool | None = None
    # The mean that people would give, where enough of their labels were drawn at random.
    human_mean: float | None = None
    human_ci_low: float | None = None
    human_ci_high: float | None = None
    n_human_labels: int = 0
    # Of a slice: the items whose metadata has this value in this column.
    column: str | None = None
    value: str | None = None


class ScoreRow(MeasureRow, Tiered):
    provider: str
    dimension: str
    missing_reasons: dict[str, int]
    signature: str
    # The parts of the signature.
    settings: dict[str, str]


class CheckRow(MeasureRow):
    check: str
    problem: str | None


class FaultRow(MeasureRow):
    fault: str


class ErrorRow(MeasureRow):
    """How often a judge marked one kind of error. Its mean is of errors per output."""

    provider: str
    # Null under a protocol without categories.
    category: str | None
    severity: str
    count: int


class MetricRow(Frozen):
    """A corpus metric over every item that has outputs and a reference, whatever the stop rule."""

    task: str
    language: str
    model: str
    metric: str
    # The metric's name in print.
    label: str
    lower_is_better: bool
    score: float
    ci_low: float | None
    ci_high: float | None
    n: int
    # What the bootstrap resamples: documents, or else source texts.
    n_clusters: int
    # sacrebleu's.
    signature: str
    # This model's score minus the anchor's, under the paired bootstrap on the items of both.
    anchor_model: str | None
    difference: float | None
    difference_ci_low: float | None
    difference_ci_high: float | None
    p_value: float | None


class LeaderboardRow(Frozen):
    task: str
    language: str
    provider: str
    model: str
    rating: float | None
    ci_low: float | None
    ci_high: float | None
    # The same fit on Elo's scale.
    elo: float | None = None
    elo_ci_low: float | None = None
    elo_ci_high: float | None = None
    rank_low: int | None
    rank_high: int | None
    # Null for a table of votes whose origin Quorum does not know.
    tier: Tier | None = None
    evidence: TierEvidence | None = None
    signature: str | None = None
    note: str | None = None
    # Under `stop=best`: whether it is not ruled out as the best.
    contender: bool | None = None
    # The models that it is shown to be better than. The rank ranges follow from these.
    beats: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _refuse_unearned_tier(self) -> Self:
        if self.tier != (self.evidence.tier if self.evidence else None):
            raise ValueError(f"The evidence does not earn {self.tier}.")
        return self

    @property
    def may_be_best(self) -> bool:
        return self.rank_low == 1 if self.contender is None else self.contender


class SummaryRow(Frozen):
    """One model on a task's main measure: over all languages, in one, or in a slice of all."""

    task: str
    language: str
    # Of a slice: the items whose metadata has this value in this column.
    column: str | None = None
    value: str | None = None
    model: str
    # A judge, the panel, the checks, people or a corpus metric, and the measure in words.
    provider: str
    label: str
    score: float
    ci_low: float | None
    ci_high: float | None
    digits: int
    # A share, which people are shown in percent.
    is_rate: bool = False
    lower_is_better: bool = False
    # Summed over languages and seeds. A rating rests on comparisons of several lengths.
    n: int | None = None
    # The directions behind it. Figures compare only where these are the same.
    languages: tuple[str, ...]
    # Whether it is shown to be better than every other model here, by a judge that has not failed.
    best: bool = False
    judge_failed: bool = False
    # Null for what code computes from the outputs alone.
    tier: Tier | None = None
    signature: str
    note: str | None = None


class OutputRow(Frozen):
    task: str
    language: str
    model: str
    n: int
    n_empty: int
    n_truncated: int
    n_untranslated: int
    n_wrong_language: int
    # The prompts on which its server failed, by reason. They are not among `n`.
    missing_reasons: dict[str, int]
    failed_blocking_checks: tuple[str, ...] = ()


class DivergenceRow(Frozen):
    """The items on which two judges name opposite winners."""

    task: str
    language: str
    model: str
    anchor_model: str
    item_ids: tuple[str, ...]


class CostRow(Frozen):
    provider: str
    # Every attempt. `retries` and `failed_calls` are among them.
    calls: int
    retries: int
    failed_calls: int
    # `cached_tokens` are part of the input, and `thinking_tokens` of the output.
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    thinking_tokens: int
    usd: float | None
    # The most that time-outs, lost calls and pending batches may add to `usd`.
    unsettled_usd: float
    seconds: float
    latency_p50: float | None
    latency_p90: float | None
    latency_p99: float | None
    # The cost of a judge that runs on an engine. None for an API.
    gpu_seconds: float | None = None
    # Whether some of its judgments were paid for by another run.
    reused: bool = False


class EngineRow(Frozen):
    model: str
    loads: int
    load_seconds: float
    generate_seconds: float
    gpu_seconds: float
    outputs: int
    output_tokens: int


class StratumRow(Frozen):
    """One task in one language."""

    task: str
    language: str
    # The language as prompts name it, such as "Brazilian Portuguese".
    variety: str
    dataset: str
    n_items: int
    stop_rule: str
    stop_scope: str
    cap: int | None
    alpha: float
    anchors: tuple[str, ...]
    panel_judges: tuple[str, ...]
    # Per model, where outputs were generated only as the stop rule asked for them.
    most_outputs: int | None = None


AnswerCode = Literal[
    # One pair.
    "better",
    "equivalent",
    "undecided",
    "only_ties",
    "too_much_missing",
    "unjudged",
    "judges_disagree",
    # Under `stop=gate`: no winner, and the model is within the margin in every language.
    "no_worse",
    # It would be that, but the model's outputs collapse.
    "collapsed",
    # The judge failed its check against people, and their votes name no winner either.
    "judge_failed",
    # More models, or more tasks.
    "beats_all",
    "ranks_first",
    "shared_first",
    "no_best",
    # Under `stop=best`: one model is left, or several.
    "sole_contender",
    "contenders",
    # No pair was compared.
    "scores_only",
    "checks_only",
    "nothing_compared",
]


class Answer(Frozen):
    """The conclusion of one task, or of the whole run."""

    code: AnswerCode
    text: str
    # On how much evidence, and on whose word.
    basis: str = ""
    # Null for a run of several tasks.
    task: str | None = None
    # The model shown to be the best, if one is.
    winner: str | None = None
    # The judge, metric, "panel" or "(people)" whose verdicts the answer follows.
    provider: str | None = None
    # Whether those verdicts are all in, and in how many languages there are any.
    complete: bool = True
    n_languages_judged: int = 0


# Where a caveat is shown. An alert could change a reader's decision, and stands beside the answer.
Topic = Literal["alert", "certainty", "judges", "warning", "note"]


class Caveat(Frozen):
    """Something that qualifies the answer. Programs read `code`, and people read `text`."""

    code: str
    topic: Topic
    text: str
    # What it is about. Null or empty where it holds for the whole run.
    task: str | None = None
    providers: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
