"""Simulated and recorded outcomes, fed through the real stop rules."""

from itertools import combinations, product

import numpy as np
from scipy.special import expit, ndtr

from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.plan import Stratum
from quorum.stats.clusters import Clusters
from quorum.stopping.comparisons import Comparison
from quorum.stopping.frame import SamplingFrame
from quorum.stopping.registry import rule_of, stop_settings
from quorum.stopping.rule import conclude_from, rules_over
from quorum.stopping.sample import Sample
from tests.support.runs import TASK


def stratum(n_items, *, language="german", pairs=(("x", "y"),), judges=("j",), weight=1, **stop):
    return Stratum(
        task=TASK.name,
        language=language,
        definition=TASK,
        dataset=DatasetConfig(name="sample"),
        models={},
        pairs=pairs,
        judges={name: JudgeConfig(name=name, provider="openai", model=name) for name in judges},
        stop=stop_settings(stop),
        weight=weight,
        n_items=n_items,
    )


class Trial:
    """A plan's samplers, to be run on any number of sets of outcomes.

    By language, `items` has each item's id, source and document, and `identical` whether its
    outputs are the same. By default, languages share their sentences and none is repeated.
    """

    def __init__(self, *strata, items=None, identical=None):
        plain = Clusters.of((str(i), i, None) for i in range(max(s.n_items for s in strata)))
        self.frames = {}
        for s in strata:
            clusters = Clusters.of(items[s.language]) if items else plain
            same = identical[s.language] if identical else np.zeros(s.n_items, bool)
            for pair, judge in product(s.pairs, s.judges):
                c = Comparison(s.task, s.language, *pair, judge)
                rule = rule_of(s.stop)
                self.frames[c] = SamplingFrame(s, rule, c, clusters, lambda n, same=same: same[:n])
        self.samplers = rules_over(self.frames.values())

    def run(self, outcomes, harms=None):
        """Takes a row of outcomes per comparison, by language, pair and judge; gives Samples."""
        available, found = dict(zip(self.frames, outcomes, strict=True)), {}
        harms = dict(zip(self.frames, harms or (), strict=False))
        for plain in self.samplers:
            sampler = plain.given([harms.get(c) for c in plain.comparisons])
            results = conclude_from(sampler, [available[c] for c in sampler.comparisons])
            for c, seen, conclusion in zip(sampler.comparisons, *results, strict=True):
                found[c] = Sample(self.frames[c], seen, conclusion, harms=harms.get(c))
        return [found[c] for c in self.frames]

    def one(self, outcomes, harms=None):
        (found,) = self.run([outcomes], [harms])
        return found


def counted(wins, losses, ties=0, missing=0):
    """These outcomes, each kind spread evenly over the order."""
    kinds = [(1, wins), (0, losses), (0.5, ties), (np.nan, missing)]
    spread = [((i + 0.5) / count, value) for value, count in kinds for i in range(count)]
    return np.array([value for _, value in sorted(spread, key=lambda pair: pair[0])], float)


def draw(rng, shape, rate, ties=0.0, shared=0.0):
    """Outcomes with this win rate among the decisive ones; items run along the last axis.

    `shared` is the share of the latent variance that all rows have in common on an item.
    """
    noise = rng.standard_normal(shape)
    luck = ndtr(shared**0.5 * rng.standard_normal(noise.shape[-1]) + (1 - shared) ** 0.5 * noise)
    wins = (1 - ties) * np.asarray(rate)[..., None]
    return np.where(luck < wins, 1.0, np.where(luck < wins + ties, 0.5, 0.0))


def clustered(rng, shape, rate, ties, clusters, correlation):
    """Outcomes whose wins and losses have this correlation within each of `clusters`."""
    chances, size = rate, 1 / max(correlation, 1e-9) - 1
    if correlation:
        chances = rng.beta(rate * size, (1 - rate) * size, clusters.max() + 1)[clusters]
    return np.where(rng.random(shape) < ties, 0.5, rng.random(shape) < chances)


def all_pairs(n_models):
    return tuple((f"m{a}", f"m{b}") for a, b in combinations(range(n_models), 2))


def tournament(rng, strengths, n_items, languages=1, shared=0.0):
    """Outcomes by language and pair, whose means, ties as half, follow Bradley-Terry.

    `shared` is the share of a model's luck on an item that is the same in all of its pairs and
    languages. Equal models tie on 35% of items, and unequal ones on fewer.
    """
    a, b = np.array(list(combinations(range(len(strengths)), 2))).T
    own = rng.standard_normal((len(strengths), n_items))
    noise = rng.standard_normal((languages, len(a), n_items))
    luck = ndtr((shared / 2) ** 0.5 * (own[a] - own[b]) + (1 - shared) ** 0.5 * noise)
    mean = expit(strengths[a] - strengths[b])[:, None]
    ties = 0.35 * 4 * mean * (1 - mean)
    outcomes = np.where(luck < mean - ties / 2, 1.0, np.where(luck < mean + ties / 2, 0.5, 0.0))
    return outcomes.reshape(-1, n_items)
