"""chrF as a keyless judge. It is a metric: character n-gram overlap with the reference."""

from collections.abc import Callable
from functools import lru_cache

from quorum.judging.answers import Answers
from quorum.judging.packing import Pack
from quorum.judging.replies import Member
from quorum.records.judgments import Missing


class ChrfSolver:
    def __init__(self, answers: Answers) -> None:
        import sacrebleu

        self._answers = answers
        self._version = f"sacrebleu {sacrebleu.__version__}"
        metric = sacrebleu.CHRF()
        # Each output is scored in both orders, and the anchor's against every other model.
        self._score: Callable[[str, str], float] = lru_cache(maxsize=4096)(
            lambda output, reference: metric.sentence_score(output, [reference]).score
        )

    async def solve(self, pack: Pack) -> None:
        for key, question in pack.items():
            if not question.reference or question.reference.isspace():
                self._answers.fail([key], Missing("no_reference"))
                continue
            a = self._score(question.a, question.reference)
            if question.b is None:
                member = Member(f"chrF {a:.1f}", scores={"chrf": a})
            else:
                b = self._score(question.b, question.reference)
                winner = "A" if a > b else "B" if b > a else "tie"
                member = Member(f"chrF {a:.1f} against {b:.1f}", winner)
            self._answers.accept(key, member, None, self._version)
