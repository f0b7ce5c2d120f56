"""`quorum plan`: what a run would still generate and cost."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from quorum.config.judge import JudgeConfig
from quorum.config.model import judge_model
from quorum.config.sweeps import not_compared
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.wording import counted, dollars
from quorum.evaluators.registry import evaluator_for
from quorum.execution.capacity import Capacity, for_cluster, replicas_for
from quorum.identity import paid_again
from quorum.pipeline.command import key_of
from quorum.pipeline.dry_run import Cost
from quorum.pipeline.forecast import forecast
from quorum.pipeline.prepare import Prepared, prepare
from quorum.reporting.document import Table
from quorum.reporting.terminal import print_table, say
from quorum.sequential.item_forecast import ASSUMED_TIES, ASSUMED_WIN_RATE
from quorum.stopping.registry import rule_of


def plan_summary(arguments: Sequence[str]) -> dict[str, Any]:
    """Plain data, which `--json` prints as it is."""
    prepared = prepare(arguments)
    cheaper = _under_economy(prepared)
    economy = cheaper and forecast(cheaper, with_average=True).total
    left, strata = forecast(prepared, with_average=True), prepared.workload.strata.values()
    lacking: Counter[str] = Counter()
    needed: Counter[str] = Counter()
    for entry in prepared.outputs.entries:
        needed[entry.model] += len({key for keys in entry.keys for key in keys})
        lacking[entry.model] += len(entry.requests())
    models = {name: m for s in strata for name, m in s.models.items() if lacking[name]}
    unaided = [judge for judge, cost in left.judges if not cost.stored]
    return {
        "languages": len({stratum.language for stratum in strata}),
        "directions": prepared.workload.directions,
        "comparisons": sum(len(s.pairs) * len(s.judges) for s in strata if "pairwise" in s.stages),
        "models": [
            {"model": model, "stored": count - lacking[model], "to_generate": lacking[model]}
            for model, count in needed.items()
        ],
        "gpus": _gpus(prepared, [judge for judge, cost in left.judges if cost.most.calls]),
        "providers": [
            *(_row(judge.name, cost) for judge, cost in left.judges),
            *(_row(name, cost) for name, cost in left.hosted.items()),
        ],
        "total": _row("total", left.total),
        "economy": economy and _row("with preset=economy", economy),
        "paid_again": list(dict.fromkeys(paid_again(models, unaided))),
        "spent_usd": left.spent_usd,
        "budget_usd": left.budget_usd,
        "fits_budget": left.fits_budget,
        "shortfall": left.shortfall,
        "too_short": left.too_short,
        "not_compared": not_compared(stratum.task for stratum in strata) or None,
        "problems": list(prepared.plan.problems),
    }


def _under_economy(prepared: Prepared) -> Prepared | None:
    """The same question as a new run under `preset=economy`. None where that would save nothing."""
    strata, arguments = prepared.workload.strata.values(), prepared.command.arguments
    stops, keys = [stratum.stop for stratum in strata], prepared.command.keys
    is_paid = any(evaluator_for(judge).traits.needs_provider for judge in prepared.judges)
    compares = any(stratum.pairs and "pairwise" in stratum.stages for stratum in strata)
    is_gate = any(rule_of(stop).tests_margin for stop in stops)
    if "preset" in keys or is_gate or not (is_paid and compares):
        return None
    replaced = {"run_id", "orders", "panel", "reasons", "stages", "pointwise_items"}
    # These ask another question than the preset's rule does, so they stay.
    own_rule = [f"stop={s.rule}" for s in stops if rule_of(s).samples_all_pairs][:1]
    replaced |= set() if own_rule else {"stop"}
    kept = [given for given in arguments if key_of(given).partition(".")[0] not in replaced]
    rule = [] if keys & {"stop", "stop.rule"} else own_rule
    try:
        return prepare([*kept, *rule, "preset=economy", "run_id=null"])
    except QuorumError:
        # The user's own settings are sound, and only do not go with the preset.
        return None


def _gpus(prepared: Prepared, judges: Sequence[JudgeConfig]) -> list[dict[str, Any]]:
    """For each engine that loads on GPUs: its models, one replica's GPUs, and the most replicas."""
    if prepared.executor == "local":
        return []
    anywhere, rows = Capacity([], is_open=True), []
    on_engines = (work for work in prepared.outputs.work() if not work.model.endpoint)
    placed = ((for_cluster(work.model, anywhere), len(work.requests)) for work in on_engines)
    for group in grouped(placed, lambda pair: pair[0].engine_key).values():
        models, counts = zip(*group, strict=True)
        rows.append(([m.name for m in models], models[0], replicas_for(models[0], sum(counts))))
    for judge in judges:
        if judge.engine_model:
            model = for_cluster(judge_model(judge), anywhere)
            rows.append(([judge.name], model, model.max_replicas))
    return [{"models": names, "gpus": m.gpus, "replicas": n} for names, m, n in rows if m.gpus]


def _row(name: str, cost: Cost) -> dict[str, Any]:
    least, average, most = cost.least, cost.average, cost.most
    return {
        "provider": name,
        "stored_judgments": cost.stored,
        "calls": [least.calls, most.calls],
        "input_tokens": [least.input_tokens, most.input_tokens],
        "output_tokens": [least.output_tokens, most.output_tokens],
        "usd": [least.usd, most.usd],
        "expected_usd": average.usd,
        "expected_tokens": round(average.input_tokens + average.output_tokens),
        "ceiling_usd": most.most_usd,
    }


def print_plan(summary: dict[str, Any]) -> None:
    languages = counted(summary["languages"], "language")
    say(f"{counted(summary['comparisons'], 'comparison')} in {languages}.")
    say(f"{', '.join(summary['directions'])}.")
    outputs = [[m["model"], f"{m['stored']:,}", f"{m['to_generate']:,}"] for m in summary["models"]]
    print_table(Table(["Model", "Outputs at hand", "To generate"], outputs))
    if summary["gpus"]:
        say(_gpus_in_words(summary["gpus"]))
    header = ["Provider", "Stored judgments", "Calls", "Tokens in", "Tokens out", "Cost"]
    rows = filter(None, (*summary["providers"], summary["total"], summary["economy"]))
    print_table(Table([*header, "Expected", "Ceiling"], list(map(_cells, rows))))
    say(
        "Ranges run from the earliest stop to the latest, at usual lengths and without retries. "
        f"The expected cost assumes {ASSUMED_TIES:.0%} ties and a win rate of "
        f"{ASSUMED_WIN_RATE:.0%}, or equal models for a gate. "
        "The ceiling is the latest stop with every reply at its token cap."
    )
    for sentence in summary["paid_again"]:
        say(sentence)
    if summary["shortfall"]:
        say(summary["shortfall"])
    elif summary["budget_usd"] is not None:
        verdict = "covers the ceiling" if summary["fits_budget"] else "may end the run early"
        budget, spent = dollars(summary["budget_usd"]), dollars(summary["spent_usd"])
        say(f"The budget of {budget}, with {spent} spent, {verdict}.")
    if summary["too_short"]:
        say(f"Warning: {summary['too_short']}", "yellow")
    if summary["not_compared"]:
        say(summary["not_compared"], "yellow")
    for problem in summary["problems"]:
        say(problem, "red")


def _gpus_in_words(rows: list[dict[str, Any]]) -> str:
    most, largest = sum(r["gpus"] * r["replicas"] for r in rows), max(r["gpus"] for r in rows)
    each = "; ".join(f"{', '.join(r['models'])}: {r['gpus'] * r['replicas']}" for r in rows)
    turns = f" With fewer the models take turns, and {largest} on one node will do."
    return f"The run asks for up to {counted(most, 'GPU')} ({each}).{turns * (most > largest)}"


def _cells(row: dict[str, Any]) -> list[str]:
    counts = (row[key] for key in ("calls", "input_tokens", "output_tokens"))
    return [
        row["provider"],
        f"{row['stored_judgments']:,}",
        *(_span(f"{end:,}" for end in ends) for ends in counts),
        _span(map(dollars, row["usd"])),
        dollars(row["expected_usd"]),
        dollars(row["ceiling_usd"]),
    ]


def _span(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))
