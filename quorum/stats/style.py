"""Style control: win rates with the effect of length and Markdown taken out.

One logistic regression over all games against an anchor, with a term for each model and a shared
one for each feature of style, as in Chatbot Arena and Arena-Hard (Li et al., 2024).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from quorum.stats import logistic
from quorum.stats.arrays import Codes, Floats, sums
from quorum.stats.jackknife import Series, effective_count, mean, student
from quorum.stats.logistic import Features
from quorum.stats.wilson import Z_95

_CODE_BLOCK = re.compile(r"```[^`]*```")
_MARKDOWN = (
    re.compile(r"^#{1,6}\s", re.MULTILINE),
    re.compile(r"^[ \t]*(?:\d+\.|[-*+])\s", re.MULTILINE),
    re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
)


def style_counts(text: str) -> tuple[int, ...]:
    """Characters, then headers, list items and bold passages outside code blocks."""
    # Most translations are one plain line, and are spared the patterns.
    if text[:1].isalpha() and not ("\n" in text or "*" in text or "_" in text or "`" in text):
        return len(text), 0, 0, 0
    prose = _CODE_BLOCK.sub("", text)
    return len(text), *(len(pattern.findall(prose)) for pattern in _MARKDOWN)


@dataclass(frozen=True)
class StyleGames:
    """An entry for each game between a model and the anchor."""

    # Numbered from 0.
    models: Codes
    clusters: Codes
    # 1 a win, 0 a loss, 0.5 a tie.
    outcomes: Floats
    weights: Floats
    # A row of counts for the model's output, and one for the anchor's.
    counts: Floats
    anchor_counts: Floats


@dataclass(frozen=True)
class StyleFit:
    # For each feature, in log odds per standard deviation.
    coefficients: Sequence[float]
    # By model: its win rate at the games' mean difference in style, which Arena-Hard reports.
    at_mean_style: Sequence[float]
    # By model: its win rate at no difference in style, with its 95% interval.
    at_equal_style: Sequence[tuple[float, float, float]]


def fit_style(games: StyleGames, ridge: float = 0) -> StyleFit:
    """Maximum likelihood. `ridge` is a normal prior's precision, which keeps a sweep's fit finite.

    An interval takes the larger of the model's variance and the jackknife's.
    """
    weights, n_models = games.weights, int(games.models.max()) + 1
    ours, theirs = games.counts, games.anchor_counts
    features = (ours - theirs) / (ours + theirs + 1)
    means = np.average(features, axis=0, weights=weights)
    spreads = np.sqrt(np.average((features - means) ** 2, axis=0, weights=weights))
    # A feature in which every game differs alike cannot be told from the models themselves.
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-9)
    design = np.hstack([np.eye(n_models)[games.models], features * scales])

    fitted, covariance, _ = logistic.fit(
        Features(design), weights * games.outcomes, weights, prior_precision=max(ridge, 1e-9)
    )
    expected = expit(design @ fitted)
    # By game and model: the game's part in the error of the model's level.
    parts = (weights * (games.outcomes - expected))[:, None] * (design @ covariance[:, :n_models])
    levels, slopes, equal = fitted[:n_models], fitted[n_models:], []
    for model, level in enumerate(levels):
        own = sums(games.clusters, weights * (games.models == model))
        error = mean([Series(len(parts) * parts[:, model], games.clusters)])
        variance = max(covariance[model, model], error.variance if error else 0)
        half = student(Z_95, effective_count(own)) * np.sqrt(variance)
        rate, low, high = expit([level, level - half, level + half]).tolist()
        equal.append((rate, low, high))
    return StyleFit(slopes.tolist(), expit(levels + slopes @ (means * scales)).tolist(), equal)
