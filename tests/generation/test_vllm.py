"""The slow tests run wherever vLLM is installed and QUORUM_TEST_VLLM is `gpu` or `cpu`."""

import json
import os
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from quorum.config.model import ModelConfig
from quorum.config.task import Sampling
from quorum.generation.engines.base import Prompt
from quorum.generation.engines.chat import ChatFormat
from quorum.generation.engines.registry import load_engine
from quorum.generation.engines.vllm import llm_arguments
from quorum.generation.requests import ModelWork, request_for
from quorum.generation.weights import resolve
from quorum.records.outputs import EngineUse, Generation
from quorum.store import Store
from tests.support.commands import report_of, start_quorum, wait_until, write_outputs
from tests.support.engines import generate, item, smollm2, task
from tests.support.processes import actor_under

DEVICE = os.environ.get("QUORUM_TEST_VLLM")
MISTRAL = "mistralai/Mistral-Small-3.2-24B-Instruct-2506"
needs_vllm = pytest.mark.skipif(not DEVICE, reason="set QUORUM_TEST_VLLM to gpu or cpu")


def test_several_gpus_mean_tensor_parallelism_inside_the_worker(tmp_path):
    arguments = llm_arguments(
        ModelConfig(name="m", gpus=4, options={"quantization": "fp8"}), tmp_path
    )
    assert arguments["tensor_parallel_size"] == 4
    assert arguments["distributed_executor_backend"] == "mp"
    assert arguments["quantization"] == "fp8"


@pytest.mark.parametrize(
    ("weights", "options", "formats"),
    [
        (["consolidated"], {}, ["mistral", "mistral"]),
        (["consolidated", "model"], {}, ["safetensors", "hf"]),
        (["consolidated", "model"], {"load_format": "mistral"}, ["mistral", "mistral"]),
    ],
)
def test_settings_are_read_in_the_format_of_the_weights(tmp_path, weights, options, formats):
    for stem in weights:
        (tmp_path / f"{stem}.safetensors").write_text("weights")
    model = resolve(ModelConfig(name="m", path=str(tmp_path), options=options))
    arguments = llm_arguments(model, tmp_path)
    assert [arguments["load_format"], arguments["config_format"]] == formats


@pytest.mark.slow
@needs_vllm
def test_the_shipped_mistral_settings_load_a_checkpoint_on_the_thread_that_steps_it(
    tmp_path, monkeypatch
):
    import mistral_common
    import torch
    from safetensors.torch import save_file
    from transformers import MistralCommonBackend
    from vllm.v1.engine.llm_engine import LLMEngine

    shutil.copy(
        Path(mistral_common.__path__[0], "data/tekken_240911.json"), tmp_path / "tekken.json"
    )
    shape = {"dim": 128, "hidden_dim": 128, "head_dim": 64, "n_heads": 2, "n_kv_heads": 2}
    shape |= {"n_layers": 1, "vocab_size": 2**17, "norm_eps": 1e-5, "max_position_embeddings": 64}
    (tmp_path / "params.json").write_text(json.dumps(shape))
    square = [*(f"attention.w{x}" for x in "qkvo"), *(f"feed_forward.w{x}" for x in "123")]
    sizes = {f"layers.0.{name}": (128, 128) for name in square}
    sizes |= dict.fromkeys(("norm", "layers.0.attention_norm", "layers.0.ffn_norm"), (128,))
    sizes |= dict.fromkeys(("tok_embeddings", "output"), (2**17, 128))
    torch.manual_seed(0)
    weights = {f"{name}.weight": torch.randn(size) for name, size in sizes.items()}
    save_file(weights, tmp_path / "consolidated.safetensors")

    threads = {}
    for name in ("__init__", "step"):

        def noted(*arguments, name=name, method=getattr(LLMEngine, name), **keywords):  # noqa: B008
            threads[name] = threading.get_ident()
            return method(*arguments, **keywords)

        monkeypatch.setattr(LLMEngine, name, noted)
    options = ModelConfig(name=MISTRAL, path=MISTRAL).options | {"enforce_eager": True}
    model = ModelConfig(name="m", path=str(tmp_path), engine="vllm", options=options)
    engine = load_engine(resolve(model))
    prompt = Prompt("Be brief.", (("user", "Hello"),), Sampling(max_tokens=4), None)
    [completion] = engine.complete([prompt])
    assert completion.text and completion.output_tokens == 4
    assert threads["__init__"] == threads["step"]

    # Where mistral_common is installed, the transformers engine gets this tokenizer.
    other = ChatFormat(MistralCommonBackend.from_pretrained(tmp_path), model)
    assert other.encode(prompt) == engine.format.encode(prompt)


@pytest.mark.slow
@needs_vllm
def test_vllm_generates_inside_map_batches(ray_session):
    from quorum.execution.ray_executor import RayExecutor

    on_cpu = {"gpus": 0, "dtype": "float32", "options": {"enforce_eager": True}}
    model = ModelConfig(
        name="smollm2",
        path=smollm2(),
        engine="vllm",
        max_model_len=512,
        batch_size=2,
        **(on_cpu if DEVICE == "cpu" else {}),
    )
    model, greedy, sampled = resolve(model), task(max_tokens=24), task(max_tokens=12, temperature=1)
    story, turns = item("Tell a long story."), ["My name is Ines.", "What is my name?"]
    requests = [
        request_for(model, greedy, item("What is the capital of France?"), 0, 0),
        request_for(model, greedy, item("word " * 600), 0, 0),
        request_for(model, greedy, item("", turns=turns), 0, 0),
        request_for(model, sampled, story, 0, 0),
        request_for(model, sampled, story, 1, 0),
    ]

    results = list(generate(RayExecutor(), [ModelWork(model, requests)]))

    by_key = {each.key: each for each in results if isinstance(each, Generation)}
    assert len(by_key) == len(requests), results
    capital, too_long, dialogue, first, second = (by_key[each.key] for each in requests)
    assert (capital.text, capital.finish_reason) == ("The capital of France is Paris.", "stop")
    assert (too_long.text, too_long.finish_reason) == ("", "prompt_too_long")
    assert len(dialogue.replies) == 2 and all(dialogue.replies)
    assert (first.finish_reason, first.output_tokens) == ("length", 12)
    assert first.text != second.text
    assert len({each.key for each in results if isinstance(each, EngineUse)}) == 1


@pytest.mark.slow
@needs_vllm
def test_smollm2_judges_on_vllm_and_a_killed_replica_loses_nothing(tmp_path):
    settings = f"path: {smollm2()}, engine: vllm, max_model_len: 2048"
    settings += ", gpus: 0, dtype: float32, options: {enforce_eager: true}" * (DEVICE == "cpu")
    store = Store(str(tmp_path / "store")).for_run("run")
    process = start_quorum(
        *("run", *write_outputs(tmp_path / "outputs.csv", 4, ("german", "french"))),
        *("judges=[engine]", "judge.engine.model=smollm2-135m", "judge.engine.max_tokens=120"),
        *(f"model.smollm2-135m={{{settings}}}", "stop.look=2", "stages=[pairwise]"),
        *(f"store={store.location}", "run_id=run"),
    )
    try:
        wait_until(lambda: process.poll() is not None or any(tmp_path.rglob("judgments/*")), 900)
        assert process.poll() is None, process.stdout.read()
        actor_under(process.pid, "ReplicaActor").kill()
        printed, _ = process.communicate(timeout=900)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, printed

    report = report_of(store.location)
    assert [(row["n_sampled"], row["n_missing"]) for row in report["comparisons"]] == [(4, 0)] * 2
    [cost], [engine] = report["cost"], report["engines"]
    assert (cost["calls"], cost["failed_calls"], engine["loads"]) == (16, 0, 2)
    assert cost["cached_tokens"] > 0
