"""Runs of the product's own loop, with a function for the judges and `plan`'s count of tokens."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from quorum.analysis.calibration.panel import majority
from quorum.compose import compose
from quorum.config.plan import Stratum
from quorum.evaluators.base import Case, Request
from quorum.judging.estimate import estimate
from quorum.records.judgments import Judgment, Missing
from quorum.records.outputs import Generation, Item
from quorum.sequential.live import parts_of
from quorum.sequential.loop import Ask, StratumData, ask, drive, sample, stop_rules
from quorum.stopping.best import contenders
from quorum.stopping.panel import panel_sample
from quorum.stopping.sample import Sample

_GERMAN = {"dataset": "made up", "language": "german", "variety": "German"}
THREE = "judges=[anthropic,gemini,openai]"
# From a judge's name, a case and the outputs shown: "A", "B", "tie", a score, or None to fail.
Judge = Callable[[str, Case, Request], str | float | None]


class Texts(NamedTuple):
    """The task, and the characters of each source and each output."""

    task: str
    source: int
    output: int


SENTENCES = Texts("translation", 150, 170)
PARAGRAPHS = Texts("translation", 600, 650)
ANSWERS = Texts("instruction", 170, 1500)


class Cost(NamedTuple):
    judgments: float
    tokens: float


class Setting:
    """Settings as on the command line, on made-up texts of fixed lengths."""

    def __init__(
        self, overrides: Sequence[str], n_items: int, texts: Texts, models: Sequence[str] = "xy"
    ) -> None:
        (job,) = compose([f"task={texts.task}", *overrides])
        config = Stratum(
            task=texts.task,
            language="german",
            definition=job.task,
            dataset=job.dataset,
            models={name: next(iter(job.models.values())) for name in models},
            pairs=tuple(combinations(models, 2)),
            judges=job.judges,
            **{key: getattr(job, key) for key in ("stop", "stages", "orders", "panel")},
            n_items=n_items,
        )
        items = [
            Item(**_GERMAN, item_id=str(n), source=_text(n, texts.source))
            for n in range(config.reach)
        ]
        outputs = {
            model: {
                (n, 0): Generation(
                    key="", model=model, text=_text((model, n), texts.output), finish_reason="stop"
                )
                for n in range(config.reach)
            }
            for model in models
        }
        self._data = StratumData(config, items, outputs)
        self._prices: dict[tuple[str, int, int], float] = {}

    def compare(self, judge: Judge, seed: int) -> tuple[str | None, Cost]:
        """The winner of two models by all judges together, and what the comparison cost."""
        samples, cost = self._sample(judge, seed)
        if samples[1:]:
            samples = [panel_sample(samples, majority([s.outcomes for s in samples]))]
        return samples[0].conclusion.winner, cost

    def best(self, judge: Judge) -> tuple[set[str], Cost]:
        samples, cost = self._sample(judge, 0)
        return contenders((s.comparison[2:4], s.conclusion.winner) for s in samples), cost

    def pointwise(self) -> Cost:
        meter = _Meter(self._data, self._prices, lambda *_: 3.0)
        drive(ask([self._data.scoring(*job) for job in self._data.scored]), meter)
        return meter.cost

    def _sample(self, judge: Judge, seed: int) -> tuple[list[Sample], Cost]:
        config = self._data.config.model_copy(update={"seed": seed})
        data = StratumData(config, self._data.items, self._data.outputs)
        strata, meter = {(config.task, config.language): data}, _Meter(data, self._prices, judge)
        samples = [
            Sample(data.frame(c), seen, found)
            for rule in stop_rules(strata)
            for c, seen, found in zip(
                rule.comparisons, *drive(sample(rule, strata), meter), strict=True
            )
        ]
        return samples, meter.cost


class _Meter:
    """Answers the loop. As in a run, an output's rating is paid for once."""

    def __init__(
        self, data: StratumData, prices: dict[tuple[str, int, int], float], judge: Judge
    ) -> None:
        self._data, self._prices, self._judge = data, prices, judge
        self._given: dict[tuple[object, ...], Judgment | Missing] = {}
        self.cost = Cost(0, 0)

    def __call__(self, one: Ask) -> None:
        new = []
        for case in one.cases:
            request = case.requests[one.turn]
            if (key := (one.judge, case.position, case.shown(request))) not in self._given:
                self._given[key] = _judgment(self._judge(one.judge, case, request))
                new.append(case)
            case.answers[one.turn] = self._given[key]
        parts = parts_of(self._data.config.judges[one.judge], new)
        tokens = sum(self._tokens(one._replace(cases=part)) for part in parts)
        self.cost = Cost(self.cost.judgments + len(new), self.cost.tokens + tokens)

    def _tokens(self, one: Ask) -> float:
        evaluator = self._data.evaluators[one.judge]
        key = one.judge, len(one.cases), len(one.cases[0].requests[one.turn])
        if key not in self._prices:
            questions = (evaluator.question(case, case.requests[one.turn]) for case in one.cases)
            # Thinking is left out, as it is a setting of the model and not of the method.
            found = estimate(evaluator.config.model_copy(update={"effort": None}), questions)
            self._prices[key] = found.input_tokens + found.output_tokens
        return self._prices[key]


def _judgment(given: str | float | None) -> Judgment | Missing:
    if given is None or given != given:
        return Missing("invalid")
    fields = {"winner": given} if isinstance(given, str) else {"scores": {"score": given}}
    return Judgment(key="", judge_key="", judge="", **fields)


def _text(name: object, length: int) -> str:
    return (f"{name} " + "word " * length)[:length]


def verdict(outcome: float, request: Request) -> str | None:
    """What a judge says that holds this outcome for the first model, in whichever order."""
    if outcome == 0.5 or outcome != outcome:
        return "tie" if outcome == 0.5 else None
    return "A" if (outcome == 1) == (request[0] == 0) else "B"
