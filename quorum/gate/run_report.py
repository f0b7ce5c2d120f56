"""The verdict on a stored run."""

from collections.abc import Iterable, Iterator, Sequence

from quorum.core.grouping import grouped
from quorum.core.wording import listed, rate
from quorum.gate import editions
from quorum.gate.findings import Finding, GateEntry, GateReport, Status, Summary
from quorum.gate.runs import policy
from quorum.gate.runs.rows import GatedPair, MeasuredRow, MeasuredRun


class RunReport(GateReport, MeasuredRun):
    def apply_policy(self) -> Iterable[Finding]:
        return editions.of_run(self.edition, policy.findings(self))

    def summary(self) -> Summary:
        pairs = [self._entry(pair, pair.name, _cells(pair)) for pair in self.matchups]
        checks = [self._entry(row, f"{row.name}, {row.check}") for row in self.checks]
        falls = [self._entry(r, f"{r.name}, {r.check} against {r.anchor}") for r in self.falls]
        faults = [self._entry(r, f"{r.name}, {r.fault} against {r.anchor}") for r in self.faults]
        collapses = [self._entry(row, f"{row.name}, {row.fault}") for row in self.collapses]
        return Summary(
            subject=f"run {self.run_id}",
            kind="Comparison",
            columns=("Win rate", "Serious errors"),
            entries=pairs + checks + falls + faults + collapses,
            signals=list(self._signal_lines(pairs, checks)),
            doubts=[*self._shared_doubts(), *(finding.text for finding in policy.gaps(self))],
        )

    def _entry(self, row: MeasuredRow, name: str, cells: Sequence[str] = ("-", "-")) -> GateEntry:
        defects = [text for _, text in policy.defects(row, self.margin)]
        doubts = [text for _, text in policy.doubts(row, self.margin)]
        decides = row.language not in self.advisory_languages
        required = row.required if isinstance(row, GatedPair) else decides
        status: Status = "warn" if doubts else "ok" if required else "info"
        if defects and decides:
            status = "FAIL"
        return GateEntry(name, status, cells, defects + doubts, examples=row.examples)

    def _shared_doubts(self) -> Iterator[str]:
        """One line for a doubt that several languages share."""
        found = ((p, text) for p in self.matchups for _, text in policy.doubts(p, self.margin))
        alike = grouped(found, lambda e: (e[0].model, e[0].anchor, e[0].task, e[1]))
        for (model, anchor, task, text), same in alike.items():
            languages = listed((pair.language for pair, _ in same), len(same))
            yield f"{model} against {anchor}, {task}, {languages}: {text}."

    def _signal_lines(
        self, pairs: list[GateEntry], checks: list[GateEntry]
    ) -> Iterator[tuple[str, str]]:
        if self.answer:
            yield "The run's answer", self.answer
        for margin in dict.fromkeys(pair.margin for pair in self.matchups) or [None]:
            size, ties = (self.margin, "") if margin is None else (margin, ", with ties as half")
            bar = policy.bar(size)
            yield "Margin", f"{size:g}: no worse means a win rate of at least {bar:g}{ties}"
        required = [pair for pair in self.matchups if pair.required]
        n_shown = sum(entry.status == "ok" for entry in pairs)
        yield "Comparisons", f"{n_shown} of {len(required)} shown to be no worse"
        if passed := [entry.status == "ok" for entry in checks if entry.status != "info"]:
            yield "Blocking checks", f"{sum(passed)} of {len(passed)} passed"
        unvoted = (p for p in required if not p.identical and not any(r.counts for r in p.readings))
        if metrics := [r.judge for p in unvoted for r in p.readings if not r.needs_calibration]:
            yield "Until there are labels", f"--trust {metrics[0]} lets that metric vote"


def _cells(pair: GatedPair) -> list[str]:
    rates = (f"{r.judge} {rate(r.win_rate, r.ci_low, r.ci_high)}" for r in pair.readings)
    harms = (r.serious.brief for r in pair.readings if r.serious)
    return [", ".join(rates) or "-", ", ".join(harms) or "-"]
