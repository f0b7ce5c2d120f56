"""Which of the top-level, stop and data set keys take effect."""

from collections.abc import Iterator

from quorum.core.languages import spellings
from quorum.pipeline.effects.base import Effect, Setup, not_default
from quorum.stopping.registry import RULES, rule_of, stop_settings

# The stop keys that only some rules read.
_OF_SOME_RULES = ("half_width", "mean_items", "look", "harm")
_HUB_KEYS = ("id", "subset", "split", "revision")
# The keys that each of Quorum's own data sets passes over. Its reader refuses the rest.
_UNREAD = {
    "sample": ("columns", "reference", "outputs", "options", *_HUB_KEYS),
    "file": ("options", *_HUB_KEYS),
    "hub": ("reference", "outputs", "options"),
    "arenahard_eu": ("reference", "outputs", "options"),
    "flores": ("columns", "reference", "outputs", "options"),
}


def of_run(setup: Setup) -> Iterator[Effect]:
    job, stratum, llms = setup.job, setup.stratum, setup.llms
    if job.samples > 1:
        why = "decoding is greedy. Set task.sampling.temperature above 0."
        why = why if setup.candidates else "the outputs come from a file. Leave it out."
        yield Effect("samples", stratum.samples > 1, why)
    if job.context:
        why = "no item has an earlier segment under its doc_id, or a context. Add such a column."
        yield Effect("context", any(item.context for item in setup.items), why)
    if job.pairs == "anchor":
        yield Effect("pairs=anchor", bool(job.anchors or stratum.anchors), "name an `anchor`.")
    # Whoever names the stages may be leaving one for later.
    if job.pointwise_items and "pointwise_items" in setup.typed and "stages" not in setup.typed:
        why = "the run has no pointwise stage. Add stages=all."
        yield Effect("pointwise_items", "pointwise" in stratum.stages, why)
    for name in job.weights:
        # A manifest's weights may be for more languages than this run, or its data, has.
        if job.language is None or "weights" in setup.typed:
            setting = f"weights.{name}" if "weights" in setup.typed else "weights"
            why = "the run has no such language. Leave it out, or correct it."
            yield Effect(setting, name in spellings(stratum.language), why)
    has_orders = any(not llm.traits.rates_outputs for llm in llms)
    savings = {
        "pack": (bool(llms), "no judge is an LLM"),
        "reasons": (any(llm.gives_reasons for llm in llms), "no judge writes reasons"),
        "orders": (has_orders, "no LLM is shown pairs"),
        "stop.skip_second_on_tie": (has_orders and job.orders == "both", "no order is second"),
        "panel": (len(llms) > 1, "there are no two LLM judges to take turns"),
        "generate": (bool(setup.candidates), "the outputs come from a file"),
    }
    for key, (is_effective, why) in savings.items():
        if setup.sweeps(key):
            yield Effect(f"Sweeping {key}", is_effective, f"{why}. Give it one value.")


def of_stop(setup: Setup) -> Iterator[Effect]:
    stop = setup.stratum.stop
    defaults = stop_settings({"rule": stop.rule})
    for key in not_default(stop, _OF_SOME_RULES):
        setting, value = f"stop.{key}", getattr(stop, key)
        # None sets no limit, which every rule keeps to.
        if value is None:
            continue
        # The rule's own default is no choice of the user's.
        if value == getattr(defaults, key):
            yield Effect(setting, True, "")
        elif key in rule_of(stop).settings:
            why = "only an LLM judge tells serious errors. Use stop.margin."
            yield Effect(setting, key != "harm" or bool(setup.llms), why)
        elif key == "half_width" and not setup.sweeps(setting):
            setup.notes.append(
                f"stop={stop.rule} does not stop on stop.half_width. It only sets the precision "
                "that `quorum tune` and the count of labels needed aim for."
            )
        else:
            other = next(name for name, rule in RULES.items() if key in rule.settings)
            why = f"stop={stop.rule} does not read it. Leave it out, or set stop={other}."
            yield Effect(setting, False, why)


def of_dataset(setup: Setup) -> Iterator[Effect]:
    dataset = setup.stratum.dataset
    unread = _UNREAD.get(dataset.name, ())
    for key in not_default(dataset, ("columns", "reference", "outputs", "options", *_HUB_KEYS)):
        if key == "columns" and dataset.source and unread:
            yield Effect("dataset.columns", False, "text files have none. Leave it out.")
        else:
            why = f"dataset={dataset.name} does not read it. Leave it out."
            yield Effect(f"dataset.{key}", key not in unread, why)
