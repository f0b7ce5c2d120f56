"""Pinning a model's weights, and finding out early whether it can run. Imports no Ray or torch."""

import json
import os
import re
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from huggingface_hub.utils.tqdm import disable_progress_bars

from quorum.config.judge import JudgeConfig
from quorum.config.model import ModelConfig, judge_model
from quorum.core.errors import QuorumError
from quorum.generation import hub
from quorum.generation.engines.registry import engine_spec, is_installed, require_installed
from quorum.generation.files import Adapter, folder_fingerprint, holds, is_folder

_REWRITES_BASE = re.compile("pissa|olora|corda|loftq", re.I)


def resolve(model: ModelConfig) -> ModelConfig:
    """The model with `weights` filled in, and a folder's `path` made absolute."""
    if model.endpoint:
        return model.model_copy(update={"weights": model.endpoint.model})
    if model.engine == "provided":
        return model
    # Only Quorum's own engines are known to need weights.
    needs_weights = model.engine == "auto" or engine_spec(model.engine).extra
    if not model.path:
        if not needs_weights:
            return model
        raise QuorumError(f"The model {model.name} needs a `path`: a hub id or a folder.")
    path = os.path.expanduser(model.path)
    if os.path.isdir(path):
        model = model.model_copy(update={"path": os.path.abspath(path)})
        return model.model_copy(update={"weights": folder_fingerprint(model)})
    if os.path.exists(path) or path.startswith(("/", ".")) or "://" in path:
        raise QuorumError(
            f"There is no folder {model.path}. Name a checkpoint's folder or a hub id."
        )
    return model.model_copy(update={"weights": hub.commit_of(model)})


def with_pinned_adapter(model: ModelConfig) -> ModelConfig:
    """The model with `adapter_weights` filled in, and an adapter's folder made absolute."""
    if not model.adapter or model.endpoint:
        return model.model_copy(update={"adapter_weights": model.adapter})
    adapter = resolve(Adapter(name=model.name, path=model.adapter))
    config = checkpoint_config(adapter, "adapter_config.json")
    # These change the base weights, which other variants share.
    is_apart = config.get("bias", "none") == "none" and not _REWRITES_BASE.match(
        str(config.get("init_lora_weights"))
    )
    if config.get("peft_type") != "LORA" or not is_apart:
        raise QuorumError(
            f"The adapter_config.json of {model.adapter} describes no plain LoRA adapter. "
            "Merge it into its base model, and give that as `path`."
        )
    return model.model_copy(update={"adapter": adapter.path, "adapter_weights": adapter.weights})


def adapter_folders(model: ModelConfig) -> dict[str, str]:
    """The `weights_folder` of each of the model's adapters."""
    return {
        path: weights_folder(Adapter(name=model.name, path=path, weights=weights))
        for path, weights in model.adapters.items()
    }


def pinned_judge(
    judge: JudgeConfig, pin: Callable[[ModelConfig], ModelConfig] = resolve
) -> JudgeConfig:
    """The judge with its engine's model pinned, and that model's fingerprint as `checksum`."""
    if not judge.engine_model:
        return judge
    model = pin(judge_model(judge))
    if model.has_language_tokens:
        raise QuorumError(
            f"{judge.model} only translates. Set judge.{judge.name}.model to a chat model."
        )
    pinned = {"engine_model": model.model_dump(mode="json"), "checksum": model.fingerprint}
    return judge.model_copy(update=pinned)


def check_runnable(model: ModelConfig, in_process: bool = False) -> None:
    """Refuses a model that this machine cannot run, unless a cluster's workers are to run it."""
    is_joined = not in_process and os.environ.get("RAY_ADDRESS", "local") != "local"
    if is_joined or model.engine in ("endpoint", "provided"):
        return
    engine = model.engine
    if engine == "auto":
        engine = (
            "vllm"
            if model.gpus != 0 and not in_process and is_installed("vllm")
            else "transformers"
        )
        needed = model.gpus
    else:
        needed = engine_spec(engine).gpus if model.gpus is None else model.gpus
    if needed and not _has_gpu():
        raise QuorumError(
            f"{model.name} needs {needed} GPU{'s' * (needed > 1)}, and this machine has none. "
            "Submit the run to a Ray cluster that has them, serve the model as an endpoint, "
            "or choose a model for the CPU, such as smollm2-360m."
        )
    if in_process and (needed or model.resources or engine == "vllm"):
        raise QuorumError(
            f"{model.name} needs a Ray worker, which holds its GPUs, resources or vLLM engine and "
            "frees them when it ends. Use executor=auto, or serve the model as an endpoint."
        )
    require_installed(engine)
    package = engine.split(":")[0].split(".")[0]
    if ":" in engine and not (package and find_spec(package)):
        raise QuorumError(f"The engine of {model.name} is in {package}, which is not installed.")


def weights_folder(model: ModelConfig) -> str:
    """The folder that holds the pinned weights on this machine, downloaded if need be."""
    if not is_folder(model):
        return hub.download(model)
    if not os.path.isdir(str(model.path)):
        raise QuorumError(f"A worker has no folder {model.path}. Use a path that all nodes share.")
    if model.weights and not holds(model):
        raise QuorumError(f"{model.path} has changed since the run began. Start a new run.")
    return str(model.path)


def small_files(model: ModelConfig, patterns: list[str]) -> str:
    """A folder that holds these of the model's files. The weights are not downloaded."""
    with disable_progress_bars():
        return str(model.path) if is_folder(model) else hub.download(model, patterns)


def checkpoint_config(model: ModelConfig, name: str = "config.json") -> dict[str, Any]:
    """What one of its JSON files holds."""
    path = Path(small_files(model, [name]), name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        # The engine has the better words for what is wrong with it.
        return {}


def _has_gpu() -> bool:
    """Whether a GPU driver is present. How many GPUs there are is for Ray to count."""
    return any(shutil.which(tool) for tool in ("nvidia-smi", "rocm-smi", "amd-smi"))
