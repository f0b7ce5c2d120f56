"""The resources that a model needs, and whether a cluster can provide them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from quorum.config.model import ModelConfig
from quorum.core.errors import QuorumError
from quorum.generation.engines.registry import engine_spec, is_installed
from quorum.generation.weights import checkpoint_config

Resources = Mapping[str, float]

# Decoding on a CPU is bound by memory bandwidth, and gains little from more threads.
_MOST_CPUS = 8
# A further replica costs a node's start and a load, which take about as long as these.
_BATCHES_PER_REPLICA = 40
_HEAD = "node:__internal_head__"


@dataclass(frozen=True)
class Capacity:
    # Every node that the cluster can have at once.
    nodes: Sequence[Resources]
    autoscales: bool = False
    # Nodes of unknown types may be added, so only the autoscaler can say what will not fit.
    is_open: bool = False
    # Cores that no other work holds now.
    free_cpus: float | None = None

    @classmethod
    def of_autoscaler(
        cls, live: Sequence[Resources], launchable: Sequence[Resources]
    ) -> "Capacity":
        # The head, and any node added by hand, is of no type that can be launched.
        others = [
            node
            for node in live
            if _HEAD in node or not any(_holds(kind, _countable(node)) for kind in launchable)
        ]
        return cls([*others, *launchable], autoscales=True)

    def fits(self, needs: Iterable[Resources]) -> bool:
        """Whether all of these can be held at once, each by one node."""
        if self.is_open:
            return True
        free = [dict(node) for node in self.nodes]
        for need in sorted(needs, key=lambda need: (-need.get("GPU", 0), -need["CPU"])):
            roomy = [node for node in free if _holds(node, need)]
            if not roomy:
                return False
            node = min(roomy, key=lambda node: node.get("GPU", 0))
            for name, amount in need.items():
                node[name] -= amount
        return True

    def most(self, resource: str) -> float:
        return max((node.get(resource, 0) for node in self.nodes), default=0)


def needs_of(model: ModelConfig) -> Resources:
    needs = {"GPU": model.gpus or 0, "CPU": model.cpus or 1, **model.resources}
    return {name: amount for name, amount in needs.items() if amount}


def replicas_for(model: ModelConfig, n_requests: int) -> int:
    """The most that are worth starting for one turn of a candidate."""
    worth = math.ceil(n_requests / (_BATCHES_PER_REPLICA * (model.batch_size or 1)))
    return min(model.max_replicas, worth)


def in_words(needs: Resources) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in needs.items())


def for_cluster(model: ModelConfig, capacity: Capacity) -> ModelConfig:
    """The model with its engine, resources and batch size decided for this cluster."""
    engine = _choose_engine(model, capacity) if model.engine == "auto" else model.engine
    spec = engine_spec(engine)
    gpus = spec.gpus if model.gpus is None else model.gpus
    placed = model.model_copy(
        update={
            "engine": engine,
            "gpus": gpus,
            "cpus": model.cpus or (1 if gpus else _cpu_share(capacity)),
            "batch_size": model.batch_size or spec.batch_size,
        }
    )
    needs = needs_of(placed)
    if not capacity.fits([needs]):
        nodes = "node type" if capacity.autoscales else "node"
        raise QuorumError(
            f"It needs {in_words(needs)} on one node, and no {nodes} of this cluster has that "
            f"(at most {in_words({name: capacity.most(name) for name in needs})}). "
            f"Add such a {nodes}, or lower the model's gpus, cpus or resources."
        )
    return placed


def _choose_engine(model: ModelConfig, capacity: Capacity) -> str:
    has_gpus = capacity.most("GPU") > 0 or (capacity.is_open and is_installed("vllm"))
    wants_gpu = has_gpus if model.gpus is None else model.gpus > 0
    # A head that lacks both engines says nothing about its workers.
    has_vllm = is_installed("vllm") or not is_installed("transformers")
    suits_vllm = wants_gpu and has_vllm and not model.follows_checkpoint
    return (
        "vllm"
        if suits_vllm and not checkpoint_config(model).get("is_encoder_decoder")
        else "transformers"
    )


def _cpu_share(capacity: Capacity) -> int:
    """A node's cores, so that models on one machine take turns and only one is in memory."""
    cheap = Capacity([node for node in capacity.nodes if not node.get("GPU")])
    cores = min(_MOST_CPUS, cheap.most("CPU") or capacity.most("CPU"))
    # Cores that other work holds now may never come free.
    return max(1, int(min(cores, capacity.free_cpus or cores)))


def _holds(node: Resources, need: Resources) -> bool:
    return all(node.get(name, 0) >= amount for name, amount in need.items())


def _countable(node: Resources) -> Resources:
    return {name: amount for name, amount in node.items() if name in ("CPU", "GPU")}
