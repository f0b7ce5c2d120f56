"""`stop=gate`, on outcomes. benchmarks/nightly.py has the long simulations."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest
from statsmodels.stats.proportion import proportion_confint

from quorum.analysis import pooling
from quorum.compose import compose
from quorum.core.errors import QuorumError
from quorum.stats.noninferiority import score_interval, score_statistic, sure_rises
from quorum.stopping.rule import warning_of
from tests.support.simulation import Trial, counted, draw, stratum


@pytest.mark.parametrize(("wins", "losses", "n"), [(30, 20, 80), (3, 9, 60), (0, 0, 40), (9, 0, 9)])
def test_the_statistic_uses_the_likeliest_model_at_the_bar(wins, losses, n):
    def misfit(loss):
        chances = loss - 0.2, loss, 1.2 - 2 * loss
        return -np.dot((wins, losses, n - wins - losses), np.log(chances))

    loss = minimize_scalar(misfit, bounds=(0.2, 0.6), options={"xatol": 1e-9}).x
    expected = (wins - losses + 0.2 * n) / math.sqrt(n * (2 * loss - 0.2 - 0.04))
    assert score_statistic(wins, losses, n, 0.4) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("wins", [0, 17, 40])
def test_without_ties_the_interval_is_wilsons(wins):
    wilson = proportion_confint(wins, 40, method="wilson")
    assert score_interval(wins, 40 - wins, 40, 1.959964) == pytest.approx(wilson, abs=1e-5)


def test_a_rise_is_tested_by_cluster():
    new, old = np.array([1.0] * 12 + [0] * 3 + [1] * 5), np.array([0.0] * 12 + [1] * 8)
    expected = binomtest(12, 15, alternative="greater").pvalue
    apart, together = (new - old, np.arange(20)), (new - old, np.zeros(20, int))
    # One cluster could show nothing, so its test takes no share of the error rate.
    assert sure_rises([apart, together], expected * 1.001) == [True, False]
    assert sure_rises([apart, apart], expected * 1.001) == [False, False]
    assert sure_rises([apart], expected * 0.999) == [False]


@pytest.mark.parametrize(
    ("outcomes", "finding", "items"),
    [
        (counted(0, 0, 600), "no_worse", 40),
        (counted(195, 195, 210), "no_worse", 100),
        (counted(0, 600), "worse_than_margin", 20),
        (counted(135, 255, 210), "margin_open", 600),
        # Equal on what was judged, but the missing items may all be losses.
        (counted(160, 160, 160, 120), "margin_open", 600),
        (counted(0, 100, 0, 500), "margin_open", 600),
    ],
)
def test_where_it_stops(outcomes, finding, items):
    found = Trial(stratum(1000, rule="gate", harm=None)).one(outcomes)
    assert (found.conclusion.margin_finding, len(found.outcomes)) == (finding, items)
    low, high = found.conclusion.gate.ci_low, found.conclusion.gate.ci_high
    assert (low >= 0.4, high < 0.4) == (finding == "no_worse", finding == "worse_than_margin")


def test_one_document_is_no_evidence():
    items = {"german": [(str(i), i, "one") for i in range(200)]}
    found = Trial(stratum(200, rule="gate"), items=items).one(counted(70, 60, 70))
    assert found.conclusion.margin_finding == "margin_open"


@pytest.mark.slow
def test_early_passes_do_not_make_an_equal_model_look_better():
    rng = np.random.default_rng(0)
    trial = Trial(*(stratum(600, language=f"l{i}", rule="gate") for i in range(26)))
    nights = [trial.run(draw(rng, (26, 600), 0.5, 0.35)) for _ in range(20)]
    raw = [sample.counts.win_rate for night in nights for sample in night]
    assert np.mean(raw) > 0.53
    pooled = [pooling.overall(night).rate.rate for night in nights]
    assert np.mean(pooled) == pytest.approx(0.5, abs=0.012)


@pytest.mark.parametrize(
    ("overrides", "margin", "cap"),
    [
        ([], 0.1, 1200),
        (["stop.harm=null"], 0.1, 600),
        (["stop.harm=0.025"], 0.1, 4800),
        (["stop.margin=0.05"], 0.05, 2400),
        (["stop.cap=90"], 0.1, 90),
    ],
)
def test_the_cap_follows_from_both_tests(overrides, margin, cap):
    [job] = compose(["stop=gate", *overrides])
    assert (job.stop.margin, job.stop.cap) == (margin, cap)


@pytest.mark.parametrize("override", ["stop.margin=0", "stop.scope=pooled"])
def test_settings_that_could_not_decide_are_refused(override):
    with pytest.raises(QuorumError, match="stop=gate"):
        compose(["stop=gate", override])


def test_short_data_is_warned_of():
    def warning(*strata, harm=False, items=None):
        frames = Trial(*strata, items=items).frames.values()
        return warning_of(replace(frame, tests_harm=harm) for frame in frames)

    many = [stratum(1012, language=f"l{i}", rule="gate") for i in range(26)]
    assert warning(*many, harm=True) is None
    assert "Add items" in warning(stratum(100, rule="gate"))
    assert "Raise stop.cap" in warning(stratum(1000, rule="gate", cap=100))
    assert warning(stratum(220, rule="gate")) is None
    assert "widen stop.harm" in warning(stratum(220, rule="gate", harm=0.02), harm=True)
    items = {"german": [(str(i), i, f"d{i % 20}") for i in range(1000)]}
    assert "has 20 documents" in warning(stratum(1000, rule="gate"), harm=True, items=items)
    assert warning(stratum(100)) is None
