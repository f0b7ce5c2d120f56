"""Sentence chrF (Popović, 2015) through sacrebleu: character n-gram overlap with the reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from quorum.core.text import canonical
from quorum.datasets.prompts import rubric_for
from quorum.evaluators.base import Case, Request
from quorum.evaluators.metric import Metric
from quorum.evaluators.pairwise import PairwiseEvaluator
from quorum.records.judgments import Member, Missing, Question
from quorum.tables.declarations import METRIC, Measure


class Chrf(PairwiseEvaluator, Metric):
    """It judges pairs in both orders, keyed by the rubric, as released stores hold them so."""

    traits = replace(
        METRIC,
        measures=(Measure("chrf", (0, 100), "mean sentence chrF", digits=None),),
        description="overlap with a reference text, sentence by sentence",
        needs_reference=True,
        rates_outputs=False,
    )
    own_settings = ()

    @property
    def version(self) -> str:
        import sacrebleu

        return f"sacrebleu {sacrebleu.__version__}"

    def checksum(self) -> None:
        return None

    def question(self, case: Case, request: Request) -> Question:
        rubric = rubric_for(case.stratum.definition, case.item)
        question = super().question(case, request)
        reference, *more = map(canonical, case.item.references)
        # The key is over normalised texts, so no score that hung on their Unicode form is reused.
        return replace(
            question,
            rubric=rubric,
            language=case.item.variety,
            a=canonical(question.a),
            b=question.b and canonical(question.b),
            reference=reference,
            extra={"more_references": more} if more else None,
        )

    def answer(self, questions: Sequence[Question]) -> list[Member | Missing]:
        return list(map(self._answer, questions))

    def _answer(self, question: Question) -> Member:
        references = (question.reference or "", *(question.extra or {}).get("more_references", ()))
        a = self._chrf(question.a, references)
        if question.b is None:
            return Member(f"chrF {a:.1f}", scores={"chrf": a})
        b = self._chrf(question.b, references)
        return Member(f"chrF {a:.1f} against {b:.1f}", "A" if a > b else "B" if b > a else "tie")

    @cached_property
    def _chrf(self) -> Callable[[str, tuple[str, ...]], float]:
        import sacrebleu

        metric = sacrebleu.CHRF()
        # Each output is scored in both orders, and the anchor's against every other model.
        return lru_cache(maxsize=4096)(
            lambda output, references: metric.sentence_score(output, references).score
        )
