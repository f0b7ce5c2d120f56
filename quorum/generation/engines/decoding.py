"""The decoding loop of the transformers engine.

transformers' own `generate` computes a whole batch until its last row ends, so one output that
repeats itself to the token limit costs as much as if all did. It also draws all rows from one
random stream. Here a row leaves the batch when it ends, and has a stream of its own.
"""

import inspect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from quorum.config.task import Sampling

_ENCODER_ROWS = 16


@dataclass
class Row:
    prompt: list[int]
    # The most tokens that it may get.
    room: int
    sampling: Sampling
    seed: int | None
    output: list[int] = field(default_factory=list)


def decode(network: Any, rows: Sequence[Row], ends: Collection[int]) -> None:
    """Fills in each row's output, up to and including the token that ends it."""
    streams = [None if r.seed is None else torch.Generator().manual_seed(r.seed) for r in rows]
    active = list(zip(rows, streams, strict=True))
    with torch.inference_mode():
        kind = _Seq2SeqBatch if network.config.is_encoder_decoder else _CausalBatch
        batch = kind(network, [torch.tensor(row.prompt, device=network.device) for row in rows])
        while True:
            logits = batch.step()
            for place, likeliest in enumerate(logits.argmax(-1).tolist()):
                row, stream = active[place]
                greedy = stream is None
                row.output.append(
                    likeliest if greedy else draw(logits[place], row.sampling, stream)
                )
            going = [
                place
                for place, (row, _) in enumerate(active)
                if row.output[-1] not in ends and len(row.output) < row.room
            ]
            if not going:
                return
            if len(going) < len(active):
                batch.keep(torch.tensor(going, device=network.device))
                active = [active[place] for place in going]
            batch.feed(torch.tensor([row.output[-1:] for row, _ in active], device=network.device))


def draw(logits: Any, sampling: Sampling, stream: Any) -> int:
    logits = logits.cpu().double()
    chances = ((logits - logits.max()) / sampling.temperature).softmax(-1)
    if sampling.top_p < 1:
        # Tokens below this floor hold less than 1 - top_p in all, so they need no sorting.
        ranked = chances[chances >= (1 - sampling.top_p) / len(chances)]
        ranked = ranked.sort(descending=True).values
        least = ranked[ranked.cumsum(0) - ranked < sampling.top_p][-1]
        chances = chances.where(chances >= least, 0)
    running = chances.cumsum(0)
    point = torch.rand((), generator=stream, dtype=running.dtype) * running[-1]
    return int(torch.searchsorted(running, point, right=True))


def _padded(prompts: Sequence[Any], side: str) -> tuple[Any, Any]:
    """Tokens and their mask. Padding is masked, so any token will do for it."""
    ones = [torch.ones_like(prompt) for prompt in prompts]
    return (
        pad_sequence(prompts, batch_first=True, padding_side=side),
        pad_sequence(ones, batch_first=True, padding_side=side),
    )


def _cache_name(network: Any) -> str:
    """transformers is renaming this argument."""
    return (
        "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
    )


class _CausalBatch:
    def __init__(self, network: Any, prompts: Sequence[Any]) -> None:
        self._network = network
        self._accepted = inspect.signature(network.forward).parameters
        self._tokens, self._mask = _padded(prompts, "left")
        self._cache: Any = None
        self._cache_name = _cache_name(network)

    def step(self) -> Any:
        positions = (self._mask.cumsum(-1) - 1).clamp(min=0)[:, -self._tokens.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        result = self._network(
            input_ids=self._tokens,
            attention_mask=self._mask,
            use_cache=True,
            **{self._cache_name: self._cache},
            **{name: value for name, value in optional.items() if name in self._accepted},
        )
        self._cache = getattr(result, self._cache_name)
        return result.logits[:, -1]

    def keep(self, places: Any) -> None:
        self._cache.reorder_cache(places)
        self._mask = self._mask[places]

    def feed(self, tokens: Any) -> None:
        self._tokens = tokens
        self._mask = torch.cat([self._mask, torch.ones_like(tokens)], dim=1)


class _Seq2SeqBatch:
    def __init__(self, network: Any, prompts: Sequence[Any]) -> None:
        self._network = network
        # Neighbours are of like length, so a few at a time spend little on padding.
        encoded = []
        for first in range(0, len(prompts), _ENCODER_ROWS):
            tokens, mask = _padded(prompts[first : first + _ENCODER_ROWS], "right")
            encoded += list(network.get_encoder()(input_ids=tokens, attention_mask=mask)[0])
        self._encoded = pad_sequence(encoded, batch_first=True)
        _, self._mask = _padded(prompts, "right")
        settings = network.generation_config
        # Multilingual models are told their target language by a forced first token.
        start = [settings.decoder_start_token_id, settings.forced_bos_token_id]
        start = [token for token in start if token is not None]
        self._tokens = torch.tensor([start] * len(prompts), device=network.device)
        self._cache: Any = None
        self._cache_name = _cache_name(network)

    def step(self) -> Any:
        result = self._network(
            encoder_outputs=(self._encoded,),
            attention_mask=self._mask,
            decoder_input_ids=self._tokens,
            use_cache=True,
            **{self._cache_name: self._cache},
        )
        self._cache = getattr(result, self._cache_name)
        return result.logits[:, -1]

    def keep(self, places: Any) -> None:
        self._cache.reorder_cache(places)
        self._mask, self._encoded = self._mask[places], self._encoded[places]

    def feed(self, tokens: Any) -> None:
        self._tokens = tokens
