"""What `quorum tune` prints, and the file that it writes."""

from collections.abc import Sequence

import yaml

from quorum.analysis.tune import Advice
from quorum.core.languages import spellings, split_direction


def strata_file(advice: Sequence[Advice], run_id: str) -> str:
    """YAML for `quorum run stop.strata=FILE`, with the evidence for each cap in comments."""
    lines = [
        f"# Caps tuned on the run {run_id}. Use them with: quorum run stop.strata=THIS_FILE",
        "# Forecasts are for a fresh seed under stop=precision, and leave out pointwise scoring.",
        f"# In all: {_expense(advice)}.",
        "strata:",
    ]
    # A language alone would also match the other directions into it.
    several_sources = len({split_direction(one.stratum.language)[0] for one in advice}) > 1
    for one in advice:
        entry = {
            "task": one.stratum.task,
            "language": spellings(one.stratum.language)[0]
            if several_sources
            else one.stratum.language,
            "cap": one.forecast.cap,
            "half_width": one.half_width,
        }
        narrowing = ", ".join(f"{n}: {width:.3f}" for n, width in one.narrowing.items())
        flow = yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=10_000)
        lines += [
            f"  # Median half-width by items: {narrowing}",
            f"  # {_forecast(one)}",
            f"  - {flow.strip()}",
        ]
    return "\n".join(lines) + "\n"


def _forecast(one: Advice) -> str:
    short = " The cap is all of the data." if one.forecast.cap == one.stratum.n_items else ""
    return (
        f"{one.reached:.0%} of {len(one.forecast.items)} comparisons reached {one.half_width:g}. "
        f"Expect {one.forecast.resolved:.0%} at this cap, for {_expense([one])}.{short}"
    )


def _expense(advice: Sequence[Advice]) -> str:
    judgments = f"{sum(one.judgments for one in advice):,.0f} judgments"
    known = [one.usd for one in advice if one.usd is not None]
    if len(known) < len(advice):
        return f"{judgments} at an unknown price"
    return f"{judgments} and ${sum(known):,.2f}"
