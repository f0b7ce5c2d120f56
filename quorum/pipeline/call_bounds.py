"""The fewest and the most calls in which a judge's questions can go out.

Comparisons and scores share judgments, such as one output's rating. Whichever asks first pays, and
the others send what is left in smaller packs, so the number of calls depends on timing.
"""

from collections import defaultdict
from collections.abc import Iterable

from quorum.config.judge import JudgeConfig
from quorum.config.stop import StopConfig
from quorum.core.grouping import grouped
from quorum.evaluators.base import Case
from quorum.evaluators.llm import LlmEvaluator
from quorum.evaluators.registry import evaluator_for
from quorum.judging.packing import packs_of
from quorum.records.judgments import Question
from quorum.stopping.registry import rule_of


class CallBounds:
    def __init__(self, config: JudgeConfig) -> None:
        self._evaluator = evaluator_for(config)
        # The keys of each ask that may be made. By key: its question, and the asks that hold it.
        self._asks: list[list[str]] = []
        self._questions: dict[str, Question] = {}
        self._askers: dict[str, list[int]] = defaultdict(list)
        self._languages: dict[str, str] = {}
        self._certain: dict[str, None] = {}
        # Those whose language may be at another round than the languages that it shares calls with.
        self._out_of_step: set[str] = set()

    def add(self, unpaid: Iterable[tuple[str, Question, Case, bool]]) -> None:
        """One ask: each question with its key and its case, and whether it is sure to be put."""
        self._asks.append(keys := [])
        for key, question, case, is_certain in unpaid:
            keys.append(key)
            self._questions.setdefault(key, question)
            self._askers[key].append(len(self._asks))
            if is_certain:
                self._certain[key] = None
            self._languages.setdefault(key, case.stratum.language)
            if not _keeps_in_step(case.stratum.stop):
                self._out_of_step.add(key)

    def least(self) -> int:
        """Each ask sends what only it holds, and no packing beats that of everything at once."""
        own = (
            [k for k in keys if k in self._certain and not self._is_shared(k)]
            for keys in self._asks
        )
        return max(sum(map(self._calls, own)), self._calls(self._certain))

    def most(self) -> int:
        """Questions with the same askers go out together, and no ask sends more than it holds."""
        alike = grouped(self._questions, lambda key: (*self._askers[key], self._language(key)))
        most, whole = sum(map(self._calls, alike.values())), 0
        for keys in self._asks:
            is_apart = not self._out_of_step.isdisjoint(keys)
            whole += sum(
                map(
                    self._calls, grouped(keys, self._languages.get).values() if is_apart else [keys]
                )
            )
            if whole >= most:
                break
        return min(most, whole)

    def _language(self, key: str) -> str | None:
        """Its direction, where that may go out without the others."""
        return self._languages[key] if self._is_shared(key) or key in self._out_of_step else None

    def _is_shared(self, key: str) -> bool:
        return self._askers[key][0] != self._askers[key][-1]

    def _calls(self, keys: Iterable[str]) -> int:
        if not isinstance(self._evaluator, LlmEvaluator):
            return 0
        return sum(1 for _ in packs_of(self._evaluator, {k: self._questions[k] for k in keys}))


def _keeps_in_step(stop: StopConfig) -> bool:
    """Whether a look takes the same rounds in all languages, and asks about the same pairs."""
    chooses_pairs = rule_of(stop).samples_all_pairs and stop.scope == "language"
    return not (chooses_pairs or stop.skip_second_on_tie or stop.harm)
