"""An audit as a table and a few sentences."""

from quorum.audit.audit import Audit
from quorum.audit.perturbations import PERTURBATIONS
from quorum.audit.results import ProbeResult
from quorum.core.wording import counted, dollars, percent, percent_span
from quorum.reporting.document import Bullets, Section, Table

_FAULTS = {
    "packing": "gives other verdicts in a pack than alone",
    "place": "errs more at some places in a pack than at others",
    **{perturbation.name: perturbation.fault for perturbation in PERTURBATIONS},
}
_SAVINGS = {
    "one_order": ("Swapping the sides", "so orders=one needs more items to name a winner"),
    "short_reasons": ("Shortening its reasons", "so keep reasons=full, or check it against people"),
}
_STATUSES = {"found": "FOUND", "clear": "clear", "unsure": "unsure", "not_run": "not run"}
_HEADER = ["Probe", "Finding", "Pack", "Items", "Missing", "Wrong", "95% interval", "Noise"]


def describe(audit: Audit) -> Section:
    cost = f"{counted(audit.calls, 'new call')}, cost {dollars(audit.usd)}"
    table = Table(_HEADER, [_row(result) for result in (*audit.findings, *audit.savings)])
    advice = [*_conclusions(audit), _pack_advice(audit), *filter(None, map(_saving, audit.savings))]
    return Section(f"{audit.provider} ({audit.judge_model}): {cost}", [table, Bullets(advice)])


def _row(result: ProbeResult) -> list[str]:
    figures = [
        *map(str, (result.pack, result.n, result.n_missing)),
        percent(result.rate),
        percent_span(result.ci_low, result.ci_high),
        percent(result.expected),
    ]
    shown = [""] * len(figures) if result.status == "not_run" else figures
    return [result.probe, _STATUSES[result.status], *shown]


def _conclusions(audit: Audit) -> list[str]:
    def probes(status: str) -> list[str]:
        return list(dict.fromkeys(f.probe for f in audit.findings if f.status == status))

    lines = [f"The judge {_FAULTS[probe]}." for probe in probes("found")]
    if audit.stopped:
        lines.append("The audit ended early. Running it again carries on where it stopped.")
    elif unsure := probes("unsure"):
        lines.append(f"Not settled: {', '.join(unsure)}. More items (--items) may settle it.")
    if lines or not probes("clear"):
        return lines
    return ["No fault was found."]


def _saving(result: ProbeResult) -> str | None:
    change, effect = _SAVINGS[result.probe]
    return {
        "found": f"{change} changes {percent(result.rate)} of its verdicts, {effect}.",
        "clear": f"{change} changes no more of its verdicts than asking again does.",
        "unsure": f"{change} may change its verdicts. More items (--items) may settle it.",
    }.get(result.status)


def _pack_advice(audit: Audit) -> str:
    if audit.recommended_pack is None:
        return "No pack size can be recommended on this evidence."
    if audit.recommended_pack == audit.pack:
        return f"Recommended: keep pack={audit.pack}."
    advice = f"Recommended: judge.{audit.provider}.pack={audit.recommended_pack}"
    is_limited = (
        audit.recommended_pack < audit.pack and audit.findings[0].pack == audit.recommended_pack
    )
    why = "too few items to try more" if is_limited else f"now {audit.pack}"
    return f"{advice} ({why})."
