"""Has a judge score a suite's outputs, as it would those of a run's one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from quorum.compose import load_judge
from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.plan import Stratum
from quorum.config.task import Task
from quorum.core.errors import QuorumError
from quorum.evaluators.base import Case
from quorum.evaluators.registry import evaluator_for, resolved
from quorum.gate.suites.cases import Suite
from quorum.identity import identified_judge
from quorum.records.judgments import Answer, Judgment
from quorum.records.outputs import provided_generation
from quorum.sequential.asking import ask_judges, new_folder


@dataclass(frozen=True)
class SuiteScorer:
    """A suite's judge. With a store, a case that it has scored before costs nothing."""

    judge: JudgeConfig
    store: str | None
    budget_usd: float | None

    @classmethod
    def named(
        cls, name: str, settings: Sequence[str], store: str | None, budget_usd: float | None
    ) -> Self:
        """From the command's `--judge` and `--set`. Refuses a judge that cannot score a suite."""
        judge = load_judge(name, settings)
        if judge.examples or judge.languages:
            raise QuorumError("A judge's `examples` and `languages` are for runs. Leave them out.")
        judge = identified_judge(judge)
        if not evaluator_for(resolved(judge)).traits.needs_rubric:
            raise QuorumError(
                f"{judge.name} cannot apply a rubric. Name an LLM judge with protocol=pairwise."
            )
        if judge.batch:
            raise QuorumError(f"A gate cannot wait for a batch. Set judge.{name}.batch=false.")
        return cls(judge, store, budget_usd)

    def score(self, suite: Suite, outputs: Mapping[str, str]) -> dict[str, Answer]:
        """By case. A case without an output is not asked about."""
        cases = _cases(suite, outputs)
        folder = new_folder(self.store) if self.store else None
        stopped = ask_judges([(self.judge, cases)], folder, self.budget_usd)
        answers = {c.item.item_id: answer for c in cases if (answer := c.answers[0] or stopped)}
        if folder:
            # The judge's cache leaves justifications in the store.
            keys = {name: a.key for name, a in answers.items() if isinstance(a, Judgment)}
            whole = {judgment.key: judgment for judgment in folder.find(Judgment, keys.values())}
            answers |= {name: whole[key] for name, key in keys.items() if key in whole}
        return answers


def _cases(suite: Suite, outputs: Mapping[str, str]) -> list[Case]:
    stratum = Stratum(
        task="suite",
        language=suite.language or "",
        definition=Task(name="suite", rubric=suite.rubric, show_reference=True),
        dataset=DatasetConfig(name="file"),
        models={},
        pairs=(),
        judges={},
        n_items=len(suite.cases),
    )
    cases = []
    for position, item in enumerate(item for item in suite.items if item.item_id in outputs):
        output = provided_generation("gated", item, outputs[item.item_id], None)
        cases.append(Case(stratum, item, position, 0, (output.model,), [output]))
    return cases
