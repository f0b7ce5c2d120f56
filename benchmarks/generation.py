"""Output tokens a second through Quorum, against the bare engine on the same prompts, once loaded.

    python benchmarks/generation.py
    python benchmarks/generation.py --model smollm2-135m --engine vllm

The bare engine is the library's own call in a plain process: transformers' `generate` on the same
length-sorted batches, or vLLM's `LLM.generate` on all prompts at once. "No Ray" is Quorum's engine
class in such a process, which shows what Ray Data itself costs. Further arguments are overrides,
such as model.smollm2-135m.gpus=0. Quorum's way is the one turn on Ray Data that a run takes.

The CPU seconds are those of the process that holds the engine. They suit a busy machine, but do not
show a wait for the next batch.
"""

import argparse
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from statistics import median

import psutil

from quorum.compose import compose
from quorum.datasets.load import load_dataset
from quorum.execution.cluster import ray_cluster
from quorum.execution.scheduler import schedule
from quorum.generation.backlog import Backlog
from quorum.generation.conversation import Conversation, answer_batch
from quorum.generation.engines.chat import ChatFormat
from quorum.generation.engines.registry import engine_spec, load_engine
from quorum.generation.engines.vllm import llm_arguments
from quorum.generation.requests import ModelFailure, ModelWork, by_length, request_for
from quorum.generation.weights import resolve, weights_folder
from quorum.records.outputs import EngineUse


def bare_transformers(engine, batches):
    import torch

    tokens, network = 0, engine.network
    is_seq2seq = network.config.is_encoder_decoder
    for batch in batches:
        prompts = [Conversation(request).prompt() for request in batch]
        inputs = engine.tokenizer.pad(
            {"input_ids": [engine.format.encode(prompt) for prompt in prompts]},
            padding_side="right" if is_seq2seq else "left",
            return_tensors="pt",
        ).to(network.device)
        made = network.generate(
            **inputs, max_new_tokens=prompts[0].sampling.max_tokens, do_sample=False, num_beams=1
        )[:, 1 if is_seq2seq else inputs["input_ids"].shape[1] :]
        engine.tokenizer.batch_decode(made, skip_special_tokens=True)
        ends = torch.isin(made, torch.tensor(network.generation_config.eos_token_id).to(made))
        tokens += int((ends.cumsum(1) - ends.int() == 0).sum())
    return tokens


def bare_vllm(engine, batches):
    from vllm import SamplingParams

    llm, chat = engine
    prompts = [Conversation(request).prompt() for batch in batches for request in batch]
    results = llm.generate(
        [{"prompt_token_ids": chat.encode(prompt)} for prompt in prompts],
        SamplingParams(temperature=0, max_tokens=prompts[0].sampling.max_tokens),
        use_tqdm=False,
    )
    return sum(len(result.outputs[0].token_ids) for result in results)


def load_bare_vllm(model):
    """Quorum's engine keeps its LLM on a thread of its own."""
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    from vllm import LLM

    folder = weights_folder(model)
    llm = LLM(folder, **llm_arguments(model, folder))
    return llm, ChatFormat(llm.get_tokenizer(), model)


def without_ray(model, engine, batches):
    with ThreadPoolExecutor(engine_spec(model.engine).concurrent_batches) as threads:
        answers = threads.map(partial(answer_batch, engine, model.name), batches)
        return sum(generation.output_tokens for batch in answers for generation in batch)


def timed(way, model, batches):
    engine = (load_bare_vllm if way is bare_vllm else load_engine)(model)
    started, cpu = time.perf_counter(), time.process_time()
    return way(engine, batches), time.perf_counter() - started, time.process_time() - cpu


def in_fresh_process(way, model, batches):
    """So that no way inherits a warm cache, or a GPU's memory, from another."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(timed, way, model, batches).result()


def follow_worker(backlog, cpu_seconds):
    """Notes the CPU time of Ray Data's worker, from the end of its load for as long as it lives."""
    while backlog.waiting_for != "its weights to load":
        time.sleep(0.05)
    children = psutil.Process().children(recursive=True)
    [worker] = (child for child in children if "MapWorker" in " ".join(child.cmdline()))
    with suppress(psutil.Error):
        while True:
            if not backlog.waiting_for:
                cpu_seconds.append(sum(worker.cpu_times()[:2]))
            time.sleep(0.05)


def through_quorum(model, requests):
    from quorum.execution.ray_executor import RayExecutor

    backlog, cpu = Backlog.of(ModelWork(model, requests)), []
    threading.Thread(target=follow_worker, args=(backlog, cpu), daemon=True).start()
    with ray_cluster():
        for result in schedule([backlog], RayExecutor(), threading.Event()):
            if isinstance(result, ModelFailure):
                raise SystemExit(result.reason)
            if isinstance(result, EngineUse):
                use = result
    # From the end of loading to the last batch, with every wait for Ray Data in between.
    return use.output_tokens, use.held_seconds - use.load_seconds, cpu[-1] - cpu[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="t5-small")
    parser.add_argument("--engine", default="transformers", choices=["transformers", "vllm"])
    parser.add_argument("--prompts", type=int, default=300, help="at most the sample's size")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="compare in CPU seconds")
    options, overrides = parser.parse_known_args()

    [job] = compose([f"models=[{options.model}]", "anchor=null", *overrides])
    [model] = job.models.values()
    spec = engine_spec(options.engine)
    settled = {
        "engine": options.engine,
        "cpus": model.cpus or min(8, os.cpu_count()),
        "batch_size": model.batch_size or spec.batch_size,
        "max_replicas": 1,
    }
    model = resolve(model.model_copy(update=settled))
    sampling = job.task.sampling.model_copy(update={"max_tokens": options.max_tokens})
    task = job.task.model_copy(update={"sampling": sampling})
    items = [item for each in load_dataset(job.dataset, task).items.values() for item in each]
    requests = [request_for(model, task, item, 0, 0) for item in items[: options.prompts]]
    ordered, size = by_length(requests), model.batch_size
    grouped = [ordered[start : start + size] for start in range(0, len(ordered), size)]

    bare = bare_vllm if options.engine == "vllm" else bare_transformers
    ways = {
        "bare engine": partial(in_fresh_process, bare, model, grouped),
        "no Ray": partial(in_fresh_process, partial(without_ray, model), model, grouped),
        "Quorum": partial(through_quorum, model, requests),
    }
    if options.engine == "vllm":
        del ways["no Ray"]  # Quorum has no such way to run vLLM.
    rates = {name: [] for name in ways}
    for _ in range(options.rounds):
        for name, way in ways.items():
            tokens, seconds, cpu = way()
            rates[name].append(tokens / (cpu if options.cpu else seconds))
            print(f"{name:12} {tokens:7} tokens in {seconds:6.1f} s, {cpu:6.1f} CPU s", flush=True)

    print(f"\n{model.name} on {model.engine}, {len(requests)} prompts; medians of the rounds")
    for name, values in rates.items():
        print(f"{name:12} {median(values):8.1f} tokens/s")
    for name in list(ways)[:-1]:
        ratio = median(a / b for a, b in zip(rates["Quorum"], rates[name], strict=True))
        print(f"Quorum / {name}: {ratio:.2f}")


if __name__ == "__main__":
    main()
