"""A model's files: which of them are needed, and what identifies them."""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from quorum.config.model import ModelConfig
from quorum.core.errors import QuorumError
from quorum.core.keys import digest
from quorum.io.hashes import file_hash

# Weights, settings and the tokenizer: no pickle, and no code.
WANTED = [
    "*.safetensors",
    "*.json",
    "*.model",
    "*.model.v*",
    "*.spm",
    "*.tiktoken",
    "*.txt",
    "*.jinja",
]
_ADAPTER_WEIGHTS = "adapter_model.safetensors"
_READERS = 8
# Where in each tensor, as a share of its length.
_PROBE_PLACES = (0, 0.25, 0.5, 0.75, 1)
_PROBE_BYTES = 4096


class Adapter(ModelConfig):
    """A LoRA adapter's files, which are pinned and fetched as a model's are."""


def is_folder(model: ModelConfig) -> bool:
    """Whether a resolved model is in a folder, whose path is then absolute, and not on the hub."""
    return Path(model.path or "").is_absolute()


def is_mistral_format(model: ModelConfig, names: Iterable[str]) -> bool:
    """Whether the weights to load are Mistral's `consolidated` ones: if asked for, or if alone."""
    weights = [name for name in names if name.endswith(".safetensors") and "/" not in name]
    is_alone = bool(weights) and all(name.startswith("consolidated") for name in weights)
    return is_alone or model.options.get("load_format") == "mistral"


def unwanted(model: ModelConfig, names: Iterable[str]) -> list[str]:
    # Mistral often publishes its weights twice: as `consolidated`, and in transformers' layout.
    spare = "model" if is_mistral_format(model, names) else "consolidated"
    return ["*/*", f"{spare}*.safetensors*", "trainer_state.json", "*_results.json"]


def needed_files(model: ModelConfig, names: Collection[str]) -> list[str]:
    def matches(name: str, patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    spare = unwanted(model, names)
    return sorted(name for name in names if matches(name, WANTED) and not matches(name, spare))


def require_safetensors(model: ModelConfig, names: Collection[str]) -> None:
    weights = [name for name in needed_files(model, names) if name.endswith(".safetensors")]
    if not weights:
        raise QuorumError(
            f"{model.path} holds no weights in safetensors format, the only one that Quorum loads. "
            "Name the folder that `save_pretrained` wrote, or convert the weights."
        )
    if isinstance(model, Adapter):
        if _ADAPTER_WEIGHTS not in weights:
            raise QuorumError(f"{model.path} holds no {_ADAPTER_WEIGHTS}. Give a model as `path`.")
    elif weights == [_ADAPTER_WEIGHTS]:
        raise QuorumError(
            f"{model.path} holds only an adapter. Give it as `adapter`, and its base as `path`."
        )


def folder_fingerprint(model: ModelConfig) -> str:
    """A hash of every byte of its files and of nothing else, so a copy has the same."""
    return _fingerprint(model, file_hash)


def tokenizer_fingerprint(model: ModelConfig) -> str:
    """A hash of the folder that the option `tokenizer` names. Empty where it names none."""
    folder = str(model.options.get("tokenizer", ""))
    try:
        names = needed_files(model, os.listdir(folder))
        return digest({n: file_hash(Path(folder, n)) for n in names if ".safetensors" not in n})
    except OSError:
        return ""


def holds(model: ModelConfig) -> bool:
    """Whether its folder is as a run pinned it. Release 0.1.0 only probed large weights."""
    return model.weights == folder_fingerprint(model) or (
        model.origin is None and model.weights == _fingerprint(model, _probed_hash)
    )


def _fingerprint(model: ModelConfig, hashed: Callable[[Path], str]) -> str:
    folder = Path(str(model.path))
    try:
        names = needed_files(model, [path.name for path in folder.iterdir() if path.is_file()])
        require_safetensors(model, names)
        paths = [folder / name for name in names]
        sizes = {path.name: path.stat().st_size for path in paths}
        with ThreadPoolExecutor(_READERS) as pool:
            return digest(sizes, list(pool.map(hashed, paths)))
    except OSError as error:
        raise QuorumError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None


def _probed_hash(path: Path) -> str:
    if path.suffix != ".safetensors":
        return file_hash(path)
    hasher = hashlib.sha256()
    # What is no safetensors file matches no stored hash.
    with path.open("rb") as file, suppress(ValueError, KeyError, TypeError, AttributeError):
        for piece in _probes(file, path.stat().st_size):
            hasher.update(piece)
    return hasher.hexdigest()


def _probes(file: BinaryIO, size: int) -> Iterator[bytes]:
    header = file.read(min(int.from_bytes(file.read(8), "little"), size, 100_000_000))
    yield header
    tensors = (entry for name, entry in json.loads(header).items() if name != "__metadata__")
    for start, end in sorted(tensor["data_offsets"] for tensor in tensors):
        span = max(0, end - start - _PROBE_BYTES)
        for offset in sorted({int(span * place) for place in _PROBE_PLACES}):
            file.seek(8 + len(header) + start + offset)
            yield file.read(_PROBE_BYTES)
