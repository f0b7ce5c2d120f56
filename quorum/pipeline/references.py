"""Systems whose outputs are the references, as WMT lists its human translations among them."""

from collections.abc import Iterable, Iterator

from quorum.config.plan import Stratum
from quorum.core.languages import direction_label
from quorum.core.wording import listed
from quorum.datasets.load import Dataset
from quorum.evaluators.corpus import METRICS
from quorum.evaluators.registry import evaluator_for
from quorum.tables.results import identical

# A system may match one text, or a few short ones such as the labels of buttons, on its own.
_FEWEST_CHARACTERS = 100


def among(systems: Iterable[str], dataset: Dataset, language: str) -> tuple[str, ...]:
    """The systems that give a reference, word for word, on every item that has one."""
    items = [item for item in dataset.items[language] if (item.reference or "").strip()]
    texts = {item.references[0] for item in items}
    if not dataset.outputs or len(texts) < 2 or sum(map(len, texts)) < _FEWEST_CHARACTERS:
        return ()

    def is_reference(outputs: dict[str, str]) -> bool:
        return all(any(identical(outputs[i.key], text) for text in i.references) for i in items)

    return tuple(system for system in systems if is_reference(dataset.outputs[system]))


def notes(stratum: Stratum) -> Iterator[str]:
    for model in stratum.reference_models:
        readers = [METRICS[metric].label for metric in stratum.metrics] + [
            f"the judge {name}"
            for name, judge in stratum.judges.items()
            if evaluator_for(judge).reads_reference(stratum)
        ]
        left_out = f": it is left out of {listed(readers, len(readers))}" if readers else ""
        yield (
            f"The outputs of {model} are a reference in {direction_label(stratum.language)}, "
            f"so it is not scored against the references{left_out}."
        )
