"""The base of the evaluators that `judges` can name: LLM protocols and metrics."""

import inspect
from collections.abc import Sequence
from contextlib import suppress

from quorum.config.judge import JudgeConfig
from quorum.config.plan import Stratum
from quorum.core.keys import digest
from quorum.datasets.prompts import checks_for, rubric_for
from quorum.evaluators.base import Case, Request, Result
from quorum.evaluators.checks.glossary import shown_terms
from quorum.records.judgments import Judgment, Missing, Question
from quorum.tables.declarations import Traits
from quorum.tables.results import identical, overall


class JudgeEvaluator:
    """By default it rates each output once, and of two outputs the higher rating wins."""

    traits: Traits
    # Whether the judge is shown the rubric, where there is one, though `traits` do not need it.
    shows_rubric = False
    # Whether it writes reasons, which `reasons` shortens.
    gives_reasons = False
    # The optional keys of `judge.NAME` that it reads, such as `path`. Setting another is refused.
    own_settings: tuple[str, ...] = ("options",)

    def __init__(self, config: JudgeConfig) -> None:
        self.config = config

    def checksum(self) -> str | None:
        """Identifies the code or data behind the scores, so that none outlives a change to them.

        Called once before a run starts. Raises QuorumError if the evaluator cannot run.
        """
        return None

    def can_fetch_by_checksum(self) -> bool:
        """Whether an earlier `checksum` still says what to load, as a commit on a hub does."""
        return False

    def check(self, strata: Sequence[Stratum]) -> None:
        """Raises QuorumError if it cannot evaluate these. Called once before a run starts."""

    def reads_reference(self, stratum: Stratum) -> bool:
        """Whether its scores may rest on the reference, so that it cannot rate the reference."""
        is_shown = self.traits.needs_provider and stratum.definition.show_reference
        return self.traits.needs_reference or is_shown

    def question(self, case: Case, request: Request) -> Question:
        """What the judge is shown for a request."""
        task, item, traits = case.stratum.definition, case.item, self.traits
        a, *b = (case.outputs[index].text for index in request)
        return Question(
            rubric=rubric_for(task, item) if traits.needs_rubric or self.shows_rubric else None,
            language=item.variety,
            source=item.source,
            a=a,
            b=b[0] if b else None,
            reference=item.reference if traits.needs_reference or task.show_reference else None,
            extra=item.shown_beside_source | shown_terms(checks_for(task, item), item) or None,
        )

    def requests(self, case: Case) -> Sequence[Request]:
        if case.requests or (case.is_pair and identical(*(o.text for o in case.outputs))):
            return ()
        return self.pair_requests(case) if case.is_pair else ((0,),)

    def result(self, case: Case) -> Result:
        if not case.requests:
            return Result(case, "tie", "identical")
        judgments = []
        for answer in case.answers:
            if isinstance(answer, Missing):
                return Result(case, "missing" if case.is_pair else None, error=answer.reason)
            assert answer is not None
            judgments.append(answer)
        if case.is_pair:
            return self.pair_result(case, judgments)
        return Result(case, scores=self.scores(case, judgments[0]))

    def scores(self, case: Case, judgment: Judgment) -> dict[str, float]:
        """What the judgment of one output scores."""
        return judgment.scores or {}

    def pair_requests(self, case: Case) -> Sequence[Request]:
        """The first requests for two outputs that differ."""
        return (0,), (1,)

    def pair_result(self, case: Case, judgments: Sequence[Judgment]) -> Result:
        """The verdict where every request has a judgment."""
        ours, theirs = (self.scores(case, judgment) for judgment in judgments)
        lead = overall(ours) - overall(theirs)
        if lead == 0:
            return Result(case, "tie", "judge_tie", scores=ours, anchor_scores=theirs)
        return Result(case, "win" if lead > 0 else "loss", scores=ours, anchor_scores=theirs)


def source_checksum(code: object) -> str | None:
    """A hash of the file that defines a function or class; in a notebook, of its own source."""
    for source in (inspect.getmodule(code), code):
        with suppress(OSError, TypeError):
            return digest(inspect.getsource(source))  # type: ignore[arg-type]
    return None
